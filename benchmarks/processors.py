"""The kernels with Numba limited to AVX2, and to a generic processor."""

import json

import grbmix
from benchmarks.fitting import iteration
from benchmarks.timing import header, python, row, seconds
from grbmix.models.kernel.lanes import WIDTH

TARGETS = {
    "this processor": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"},
    "generic": {"NUMBA_CPU_NAME": "generic"},
}
MODELS = ("3N", "3T", "3SN", "3ST")


def measure() -> None:
    loglik = grbmix.fit("batse", "2ST", method="em").loglik
    print(json.dumps([WIDTH, loglik, *map(iteration, MODELS)]))


def main() -> None:
    header("Target", "Lanes", "BATSE 2ST, ln L", *(f"{name} iteration" for name in MODELS))
    for title, environment in TARGETS.items():
        done = python("-c", "from benchmarks.processors import measure; measure()", **environment)
        width, loglik, *times = json.loads(done.output)
        row(title, width, f"{loglik:.6f}", *map(seconds, times))
