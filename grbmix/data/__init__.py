"""Bundled measurements and fitted models; `README.md` beside this file gives their origin."""
