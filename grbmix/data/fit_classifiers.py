"""Fit the bundled classifiers again.

python -m grbmix.data.fit_classifiers [SWIFT_SOURCE FERMI_SOURCE]
"""

import sys
from dataclasses import replace
from pathlib import Path

from grbmix.api.bayesian import posterior
from grbmix.inference.results.classifier import Classifier

MODEL = "2ST"


def main(swift: str = "swift", fermi: str = "fermi") -> None:
    for name, source in ("batse", "batse"), ("swift", swift), ("fermi", fermi):
        result = posterior(source, MODEL)
        description = f"{MODEL} posterior of {len(result.sample):,} bursts of the {name} catalogue"
        classifier = replace(Classifier.of(result), description=description)
        classifier.save(Path(__file__).with_name(f"{name}_classifier.json"))
        print(result, classifier, sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
