"""The names that go with each predictor: `x` has `slope`, `x2` has `slope2`, and so on."""

from collections.abc import Container
from typing import NamedTuple


class Axis(NamedTuple):
    """A predictor, by its role."""

    role: str

    @property
    def slope(self) -> str:
        """Its coefficient in the line."""
        return f"slope{self.role[1:]}"

    @property
    def pivot(self) -> str:
        """The constant at which the intercept is given."""
        return f"pivot{self.role[1:]}"

    @property
    def centre(self) -> str:
        """The constant that holds its observed mean."""
        return f"{self.role}_centre"

    @property
    def mean(self) -> str:
        """The mean of its true values."""
        return f"true_{self.role}_mean"

    @property
    def sd(self) -> str:
        """The standard deviation of its true values."""
        return f"true_{self.role}_sd"

    def correlation(self, earlier: "Axis") -> str:
        """Its true values' correlation with an earlier predictor's, given any before that."""
        return f"true_{self.role}_{earlier.role}_correlation"


AXES = tuple(map(Axis, ("x", "x2", "x3", "x4")))


def axes(data: Container[str]) -> list[Axis]:
    """The predictors in a table, or in a model's constants."""
    return [axis for axis in AXES if axis.role in data or axis.centre in data]


def spreads(params: Container[str]) -> list[str]:
    """The standard deviations that each group has: its scatter, if any, and its true x's."""
    return [name for name in ("scatter", *(axis.sd for axis in AXES)) if name in params]


def component(number: int) -> tuple[str, ...]:
    """A mixture component's weight, place and width, each relative to the first component's."""
    return tuple(f"mixture{number}_{part}" for part in ("log_odds", "offset", "log_width"))
