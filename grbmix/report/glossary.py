"""What a reader who has never used grbmix needs to be told."""

import re

from grbmix.inference.results.naming import CAVEAT, NO_CLASS
from grbmix.inference.sample import Sample

_FAMILIES = {
    "N": "normal (Gaussian) components",
    "SN": "skew-normal components, which may lean to one side",
    "T": "Student-t components, which have heavier tails than a normal",
    "ST": "skew-t components, which may lean and have heavy tails",
}
_TERMS = [  # What to look for on the page, the term, and its meaning.
    (
        r"(?i)\bt90\b",
        "T90",
        "A burst's duration: the seconds in which the middle 90% of its counts or fluence arrive.",
    ),
    (
        r"hardness",
        "Hardness ratio (hr)",
        "A burst's fluence in a higher energy band over that in a lower one.",
    ),
    (r"\blong\b", "Short, long", CAVEAT),
    (
        NO_CLASS,
        "Resembles none",
        "Said of a row that lies far out in the tail of even its likeliest class. Its "
        "probabilities then only compare the classes' tails.",
    ),
    (
        r"\+bg",
        "Background (+bg)",
        "A flat component over the range of the data, which takes the outliers. It is not a class.",
    ),
    (r"\d[A-Z]+-tied", "-tied", "All components have the same matrix of widths."),
    (r"\d[A-Z]+-diagonal", "-diagonal", "The columns are uncorrelated within a component."),
    (r"\d[A-Z]+-spherical", "-spherical", "A component is equally wide in every direction."),
    (r"T(-\w+)?-nu", "-nu", "Each component has its own ν."),
    (
        r"(weights|locations) on ",
        "Covariate",
        "A column that is not fitted, but on which the classes' weights or locations depend.",
    ),
    (
        r"BIC",
        "BIC",
        "The Bayesian information criterion, p ln n − 2 ln L, for p parameters, n rows and the "
        "greatest likelihood L. It rewards a good fit and charges for each parameter. Lower is "
        "better.",
    ),
    (r"ΔBIC", "ΔBIC", "A model's BIC less the best model's."),
    (r"contender", "Contender", "A model that these data cannot tell from the best one."),
    (r"AIC", "AIC", "Akaike's criterion, 2p − 2 ln L. It charges less for parameters than BIC."),
    (
        r"ICL",
        "ICL",
        "The integrated completed likelihood: BIC plus a charge for rows whose class is unclear. "
        "It favours classes that lie well apart. Lower is better.",
    ),
    (
        r"\b(EM|MAP)\b",
        "EM, MAP",
        "Two ways to find the greatest likelihood, which check each other: expectation-"
        "maximisation, and a climb of the PyMC model with flat priors.",
    ),
    (
        r"\bnu\b|ν",
        "nu (ν)",
        "The degrees of freedom of t components. Small means heavy tails; infinite is normal.",
    ),
    (
        r"\blocation\b",
        "Weight, location, scale, shape",
        "A component's share of the rows, its position, its matrix of widths (for a normal, the "
        "covariance) and its skew, all for the columns as fitted.",
    ),
    (
        r"shape limit",
        "Shape limit",
        "The most skew allowed. A fit that reaches it would prefer a still sharper edge.",
    ),
    (
        r"LOO|elpd",
        "LOO, elpd",
        "Leave-one-out cross-validation, and its score: how well a model predicts each row from "
        "the others. Higher is better.",
    ),
    (
        r"R-hat",
        "R-hat, ESS",
        "Checks of the sampler. R-hat is near 1 when its chains agree; ESS is the number of "
        "independent draws that they are worth.",
    ),
    (r"(?i)bootstrap", "Bootstrap", "Fitting again to rows drawn at random, with replacement."),
    (r"(?i)\bmocks?\b", "Mock", "A sample simulated from a fitted model."),
]


def introduction(samples: list[Sample], text: str) -> str:
    """What was fitted, and how to read the name of a mixture in `text`."""
    bursts = any(sample.is_bursts for sample in samples) or re.search(r"(?i)\bt90\b", text)
    rows = "gamma-ray bursts" if bursts else "the rows of a table"
    said = f"This report describes {rows} as a mixture of classes, each with its own distribution."
    if model := re.search(r"\b([2-9]|\d\d)(SN|ST|N|T)\b", text):
        family = _FAMILIES[model[2]].partition(",")[0]
        said += f" A model's name gives their number and kind: {model[0]} has {model[1]} {family}."
    return said


def terms_in(text: str) -> dict[str, str]:
    """The terms that `text` uses, with their meanings."""
    used = set(re.findall(r"\b\d+(SN|ST|N|T)\b", text))
    families = {
        f"1{family}, 2{family}, 3{family} …": f"Mixtures of so many {meaning}."
        for family, meaning in _FAMILIES.items()
        if family in used
    }
    return families | {term: meaning for mark, term, meaning in _TERMS if re.search(mark, text)}
