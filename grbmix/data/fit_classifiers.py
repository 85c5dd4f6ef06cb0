"""Fit the bundled classifiers again.

python -m grbmix.data.fit_classifiers [SWIFT_SOURCE FERMI_SOURCE]

The classes are skew-normal, since a heavy tail claims bursts from the far side of the other class.
There is no background, which would take Fermi's soft short bursts, such as 150101B, for outliers.
"""

import sys
from dataclasses import replace
from pathlib import Path

from grbmix.api.bayesian import posterior
from grbmix.api.burst_classifier import Classifier
from grbmix.catalogs.loading import load

MODEL = "2SN"
DRAWS = {"batse": None, "swift": None, "fermi": 4000}
"""Fermi's long class may lean either way in hardness, and chains are slow to pass between those."""


def refit(name: str, source: str) -> None:
    result = posterior(load(source, incomplete="keep"), MODEL, errors=True, draws=DRAWS[name])
    description = (
        f"{MODEL} posterior with measurement errors of {len(result.sample):,} bursts of the "
        f"{name} catalogue"
    )
    classifier = replace(Classifier.of(result), description=description)
    classifier.save(Path(__file__).with_name(f"{name}_classifier.json"))
    print(result, classifier, sep="\n\n")


def main(swift: str = "swift", fermi: str = "fermi") -> None:
    for name, source in ("batse", "batse"), ("swift", swift), ("fermi", fermi):
        refit(name, source)


if __name__ == "__main__":
    main(*sys.argv[1:])
