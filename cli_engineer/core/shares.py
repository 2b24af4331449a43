"""Named parts of a size budget, such as how much of a prompt the project's rules may take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Share:
    """A fraction of a budget, with an optional ceiling. `Share(1, 4, at_most=100).of(1000)` is 100."""

    numerator: int
    denominator: int
    at_most: int | None = None

    def of(self, budget: int) -> int:
        part = budget * self.numerator // self.denominator
        if self.at_most is None:
            return part
        return min(part, self.at_most)
