"""What the two regression models share: their columns, their scales and their likelihood."""

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from skyprior import POSITIVE, Column, Data, InputError, Model, Parameter, Rescaled, option, prior
from skyprior.lazy import Array, Arrays, jnp
from skyprior_plugins.regression.likelihood import Line, centred_line, centred_pairs, log_likelihood

LARGEST_VALUE = 1e60
"""Past this size, or below its reciprocal, the fourth powers in the likelihood overflow."""


def wide_normal(centre: float, unit: float, help: str) -> Parameter:
    """A location, within about ten units of `centre` by default."""
    return Parameter(Rescaled(prior=prior("normal", mean=0, sd=10), loc=centre, scale=unit), help)


def half_normal(unit: float, help: str) -> Parameter:
    """A standard deviation, by default anything from zero to a few units."""
    return Parameter(Rescaled(prior=prior("half-normal", sd=1), scale=unit), help, support=POSITIVE)


def paper_location(help: str) -> Parameter:
    """Equations 15, 17 and 19: N(0, 100), where 100 is the variance."""
    return Parameter(prior("normal", mean=0, sd=10), help)


def paper_sd(help: str, shape: float = 0.1) -> Parameter:
    """One over its square is gamma: shape 0.1 in equations 16, 18 and 20, and 1 in 23 and 27."""
    on_precision = prior("gamma", shape=shape, rate=0.1)
    return Parameter(Rescaled(prior=on_precision, power=-2), help, support=POSITIVE)


@attrs.frozen(kw_only=True)
class Regression(Model):
    """y = intercept + slope * (x - pivot) + scatter, with Gaussian errors and Gaussian true x."""

    citation = "Shetty, Kelly & Bigiel 2013, MNRAS 430, 288"
    fewest_rows = 3

    preset: Literal["shetty2013"] | None = option(
        "Use the priors of Shetty et al. 2013, which suit only their units.", None
    )
    pivot: float = option("The x at which the intercept is given.", 0.0)

    def columns(self) -> Sequence[Column]:
        return [
            Column("x", "The predictor, such as log gas surface density."),
            Column("x_err", "Its 1-sigma error; none if absent.", "error", required=False, of="x"),
            Column("y", "The response, such as log star formation rate."),
            Column("y_err", "Its 1-sigma error.", "error", of="y"),
        ]

    def groups(self, data: Data) -> Array:
        """The index of the line that each row belongs to."""
        return np.zeros(data.size, int)

    def constants(self, data: Data) -> Arrays:
        """The data's own centre and scales, which make the default priors free of units."""
        group = self.groups(data)
        constants, within = {"pivot": self.pivot}, {}
        for axis in ("x", "y"):
            values, errors = data[axis], data.get(f"{axis}_err", 0.0)
            _check_scale(data, axis)
            # The median keeps one wild error bar from setting the scale.
            noise = float(np.median(errors))
            means = np.bincount(group, values) / np.bincount(group)
            constants[f"{axis}_centre"] = float(values.mean())
            constants[f"{axis}_unit"] = max(float(values.std()), noise)
            within[axis] = max(float((values - means[group]).std()), noise)
        # Lines within groups can be far steeper than the trend between the groups.
        constants["slope_unit"] = constants["y_unit"] / constants["x_unit"]
        if within["x"] > 1e-6 * constants["x_unit"]:
            constants["slope_unit"] = max(constants["slope_unit"], within["y"] / within["x"])
        return constants

    def log_likelihood(self, params: Arrays, data: Arrays) -> Array:
        line = centred_line(params, data)
        by_row = (part[data["group"]] if jnp.ndim(part) else part for part in line)
        return log_likelihood(Line(*by_row), centred_pairs(data))


def _check_scale(data: Data, axis: str) -> None:
    remedy = "Rescale the column, or take its logarithm."
    for role in {axis, f"{axis}_err"} & set(data):
        data.refuse(np.abs(data[role]) > LARGEST_VALUE, role, f"is too large to fit. {remedy}")
    where = f"{data.source.name}, column {data.name(axis)!r}"
    span = np.ptp(data[axis])
    if span == 0 and (axis == "x" or not np.median(data["y_err"])):
        raise InputError(
            f"{where}: every value is {data[axis][0]:g}, so there is no line to fit. Check that "
            f"it is the right column for {axis}."
        )
    if 0 < span < 1 / LARGEST_VALUE:
        raise InputError(f"{where}: the values span only {span:g}, too little to fit. {remedy}")
