"""A line for each group, drawn from a population. Equation numbers are Shetty et al. 2013's."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs

from skyprior import POSITIVE, Column, Data, Finding, Parameter, Parameterisation, prior
from skyprior.lazy import Array, Arrays, jnp
from skyprior_plugins.regression import base
from skyprior_plugins.regression.likelihood import height, intercept, pivot_offset
from skyprior_plugins.regression.populations import (
    SPREADS,
    GammaPrecision,
    LogNormal,
    Population,
    column,
    log_normal_density,
)
from skyprior_plugins.regression.standardised import ManyLines

if TYPE_CHECKING:
    from xarray import DataTree

_FEWEST_GROUPS_FOR_A_POPULATION = 3
_GROUP = ("group",)
_BY_GROUP = {
    "intercept": Parameter(help="The line's y at the pivot.", dims=_GROUP, derived=True),
    "slope": Parameter(help="The line's slope.", dims=_GROUP),
    "scatter": Parameter(help="The intrinsic sd of y.", dims=_GROUP, support=POSITIVE),
    "height": Parameter(help="The line's y at x_centre, the mean of all observed x.", dims=_GROUP),
    "true_x_mean": Parameter(help="The mean of the true x.", dims=_GROUP),
    "true_x_sd": Parameter(help="The sd of the true x.", dims=_GROUP, support=POSITIVE),
}


def _mean(of: str) -> str:
    return f"The population's mean {of}."


def _sd(of: str) -> str:
    return f"The standard deviation of {of} between groups."


@attrs.frozen(kw_only=True)
class KsHierarchy(base.Regression):
    """A line for each group, and the population of those lines (Kennicutt-Schmidt fits).

    The preset is equations 6-28 exactly. The default differs in its priors: they follow the
    data's own scales, heights and slopes are independent at the centre of the data instead of
    at x = 0, and scatters vary log-normally between groups, by an amount that may be zero.
    """

    name = "ks-hierarchy"
    cacheable = True

    def columns(self) -> Sequence[Column]:
        return [
            Column("group", "The galaxy, or other group, of each row.", "label"),
            *super().columns(),
        ]

    def groups(self, data: Data) -> Array:
        return data["group"]

    @property
    def _population(self) -> Population:
        return GammaPrecision() if self.preset else LogNormal()

    def parameters(self, data: Data) -> Mapping[str, Parameter]:
        return _BY_GROUP | (self._paper_priors() if self.preset else self._default_priors(data))

    def _paper_priors(self) -> dict[str, Parameter]:
        parameters = {}
        for name in ("intercept", "slope", "true_x_mean"):  # Equations 15-20.
            parameters[f"{name}_mean"] = base.paper_location(_mean(name))
            parameters[f"{name}_sd"] = base.paper_sd(_sd(name))
        for name in SPREADS:  # Equations 23-24 and 27-28.
            help = f"One over the root of the population's mean of {name} ** -2."
            parameters[f"{name}_typical"] = base.paper_sd(help, shape=1)
            parameters[self._population.width(name)] = Parameter(
                prior("gamma", shape=1, rate=0.1), _sd(f"{name} ** -2"), support=POSITIVE
            )
        return parameters

    def _default_priors(self, data: Data) -> dict[str, Parameter]:
        scales = self.constants(data)
        x_unit, slope_unit = scales["x_unit"], scales["slope_unit"]
        height_unit = slope_unit * x_unit
        parameters = {
            "intercept_mean": Parameter(help=_mean("intercept"), replaces="height_mean"),
            "intercept_sd": Parameter(
                help=_sd("intercept"), support=POSITIVE, replaces="height_sd"
            ),
            "slope_mean": base.wide_normal(0.0, slope_unit, _mean("slope")),
            "slope_sd": base.half_normal(slope_unit, _sd("slope")),
            "height_mean": base.wide_normal(scales["y_centre"], height_unit, _mean("height")),
            "height_sd": base.half_normal(2 * height_unit, _sd("height")),
            "true_x_mean_mean": base.wide_normal(scales["x_centre"], x_unit, _mean("true_x_mean")),
            "true_x_mean_sd": base.half_normal(2 * x_unit, _sd("true_x_mean")),
        }
        for name, unit in zip(SPREADS, (scales["y_unit"], x_unit), strict=True):
            help = f"The population's median {name}."
            parameters[f"{name}_typical"] = base.half_normal(2 * unit, help)
            parameters[self._population.width(name)] = base.half_normal(1.0, _sd(f"ln {name}"))
        return parameters

    def log_population(self, params: Arrays, data: Arrays) -> Array:
        """Equations 10-14. A prior on `intercept_sd` asks for equation 10 at the pivot."""
        level, sd = (height, "height_sd") if "height_sd" in params else (intercept, "intercept_sd")
        lines = log_normal_density(
            jnp.stack([level(params, data), params["slope"], params["true_x_mean"]]),
            column(
                [level(params, data, "_mean"), params["slope_mean"], params["true_x_mean_mean"]]
            ),
            column([params[sd], params["slope_sd"], params["true_x_mean_sd"]]),
        )
        log_spreads = jnp.log(jnp.stack([params[name] for name in SPREADS]))
        spreads = self._population.log_density(
            log_spreads, *self._population.hyperparameters(params)
        )
        density = jnp.concatenate([lines, spreads - log_spreads])
        return jnp.where(data.get("is_group", True), density, 0.0)

    def derived(self, params: Arrays, data: Arrays) -> Arrays:
        from_slopes = pivot_offset(data) * params["slope_sd"]
        sampled, other = ("height_sd", "intercept_sd")[:: 1 if "height_sd" in params else -1]
        return {
            "intercept": intercept(params, data),
            "intercept_mean": intercept(params, data, "_mean"),
            "height_mean": height(params, data, "_mean"),
            other: jnp.hypot(params[sampled], from_slopes),
        }

    def parameterisation(
        self, data: Data, parameters: Mapping[str, Parameter]
    ) -> Parameterisation | None:
        return ManyLines(data, self.constants(data), parameters, self._population)

    def headline(self) -> Mapping[str, str]:
        return {"intercept": "intercept_mean", "slope": "slope_mean", "scatter": "scatter_typical"}

    def review(self, result: "DataTree") -> Sequence[Finding]:
        groups = result["posterior"].sizes["group"]
        if groups >= _FEWEST_GROUPS_FOR_A_POPULATION:
            return []
        message = "With fewer than three groups, the population's values mostly repeat its priors."
        return [Finding("warn", message, "Quote the groups' own lines, not the population's.")]
