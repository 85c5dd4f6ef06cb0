"""How hard the search tries. Every count follows from one number, `Settings.effort`."""

from dataclasses import dataclass

from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.models.spec import Model


@dataclass(frozen=True)
class Effort:
    settings: Settings

    @property
    def round(self) -> int:
        """Starts are planned so many at a time, and every mixture gets at least one round."""
        return self.settings.effort

    @property
    def screen_rows(self) -> int:
        """With over twice as many rows, the search runs on this many of them."""
        return max(1024 * self.round // 3, 2048)

    def affordable(self, problem: Problem, model: Model) -> int:
        """How many starts one model can have, for a cost that does not depend on the model."""
        return int(self.round * 1e7 / 6 / problem.cost(model))

    def most_starts(self, problem: Problem, model: Model) -> int:
        fixed = self.settings.starts
        if model.components == 1:  # Without a shape or a background there is one maximum.
            several = model.family.skewed or model.background
            most = 2 * self.round if several else 1 + model.family.heavy
            return min(fixed or most, most)
        return fixed or max(self.round, 3, min(self.affordable(problem, model), 30 * self.round))

    def is_enough(self, hits: int, since_improved: int) -> bool:
        """Whether enough starts have reached the best value, or failed in a row to beat it."""
        is_fixed = self.settings.starts is not None
        return not is_fixed and (hits >= self.round or since_improved >= 10 * self.round)
