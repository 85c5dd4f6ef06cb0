"""The durations by which classes of bursts are named."""

from dataclasses import replace

from grbmix.inference.sample import Landmarks, Sample

DURATION = Landmarks(
    "t90", ("short", "intermediate", "long"), divide=2.0, reach=20.0, title="Duration", unit="s"
)
"""2 s is the usual divide between short and long; an intermediate class lies in the next decade."""


def landmarks_for(columns: tuple[str, ...]) -> Landmarks | None:
    """Those of the duration, whichever column it is."""
    return DURATION if DURATION.column in columns else None


def with_landmarks(sample: Sample) -> Sample:
    return replace(sample, landmarks=landmarks_for(sample.columns) or sample.landmarks)
