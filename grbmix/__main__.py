from grbmix.cli import main

raise SystemExit(main())
