"""Random mixtures to time and test on. Nothing in grbmix is tuned to them."""

import numpy as np

import grbmix


def random_mixture(model: str, columns: int, separated: bool, seed: int) -> grbmix.Mixture:
    """Neighbouring components lie about six widths apart, or about two."""
    rng = np.random.default_rng([seed, columns, separated])
    k, family = int(model.rstrip("NST")), model.lstrip("0123456789")
    locations = np.zeros((k, columns))
    gap = 6.0 if separated else 2.0
    for i in range(1, k):
        while True:
            step = rng.standard_normal(columns)
            locations[i] = locations[rng.integers(i)] + gap * step / np.linalg.norm(step)
            if np.linalg.norm(locations[:i] - locations[i], axis=1).min() > 0.99 * gap:
                break
    roots = rng.standard_normal((k, columns, 2 * columns + 4))
    return grbmix.Mixture(
        rng.dirichlet(np.full(k, 5.0)),
        locations,
        roots @ roots.mT / roots.shape[-1],
        rng.normal(0, 3 / np.sqrt(columns), (k, columns)) if family.startswith("S") else None,
        rng.uniform(4, 12) if family.endswith("T") else None,
    )


CASES = [
    ("2N", 100, 1, True),
    ("3N", 1000, 2, False),
    ("3N", 10_000, 2, True),
    ("5N", 10_000, 6, False),
    ("10N", 20_000, 12, True),
    ("10N", 5000, 2, False),
    ("3N", 1_000_000, 2, False),
    ("4N", 1_000_000, 6, True),
    ("2T", 100, 2, True),
    ("3T", 10_000, 1, False),
    ("4T", 100_000, 12, True),
    ("3SN", 1000, 6, True),
    ("2ST", 1000, 2, False),
]
"""Model, rows, columns, and whether the components are well separated."""


def describe(model: str, rows: int, columns: int, separated: bool) -> str:
    return f"{model}, {rows:,} × {columns}, {'apart' if separated else 'overlapping'}"
