"""python -m benchmarks [PART ...]: run every part, or the named ones. Run it on an idle machine."""

import sys
import warnings
from importlib import import_module

PARTS = (
    "fitting",
    "loading",
    "posteriors",
    "evidence",
    "resampling",
    "errors",
    "features",
    "peers",
    "covariates",
    "gaps",
    "selection",
    "processors",
    "classifiers",
    "calibration",
    "goodness",
    "contenders",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"unknown part {unknown.pop()}: choose from {', '.join(PARTS)}")
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}\n", flush=True)
        import_module(f"benchmarks.{part}").main()
