"""One line through all rows."""

from collections.abc import Mapping, Sequence

import attrs

from skyprior import Column, Data, Parameter, Parameterisation
from skyprior.lazy import Arrays
from skyprior_plugins.regression import base
from skyprior_plugins.regression.likelihood import height, intercept
from skyprior_plugins.regression.standardised import OneLine

_HELP = {
    "intercept": "The line's y at the pivot.",
    "slope": "The line's slope.",
    "scatter": "The intrinsic standard deviation of y about the line.",
    "height": "The line's y at x_centre, the mean of the observed x.",
    "true_x_mean": "The mean of the true x.",
    "true_x_sd": "The standard deviation of the true x.",
}


@attrs.frozen(kw_only=True)
class EnsembleRegression(base.Regression):
    """One line through all rows, with errors on both axes and intrinsic scatter.

    This is `ks-hierarchy` without its group level (Shetty et al. 2013, section 5.1). The paper
    says only that its priors are uninformed, so the preset uses those of equations 15-20.
    """

    name = "ensemble-regression"
    cacheable = True

    def columns(self) -> Sequence[Column]:
        help = "Stored with the result; all groups share the one line."
        return [*super().columns(), Column("group", help, "label", required=False)]

    def parameters(self, data: Data) -> Mapping[str, Parameter]:
        if self.preset:
            return {
                "intercept": base.paper_location(_HELP["intercept"]),
                "slope": base.paper_location(_HELP["slope"]),
                "scatter": base.paper_sd(_HELP["scatter"]),
                "height": Parameter(help=_HELP["height"], derived=True),
                "true_x_mean": base.paper_location(_HELP["true_x_mean"]),
                "true_x_sd": base.paper_sd(_HELP["true_x_sd"]),
            }
        scales = self.constants(data)
        x_unit, y_unit = scales["x_unit"], scales["y_unit"]
        return {
            "intercept": Parameter(help=_HELP["intercept"], replaces="height"),
            "slope": base.wide_normal(0.0, scales["slope_unit"], _HELP["slope"]),
            "scatter": base.half_normal(2 * y_unit, _HELP["scatter"]),
            "height": base.wide_normal(scales["y_centre"], y_unit, _HELP["height"]),
            "true_x_mean": base.wide_normal(scales["x_centre"], x_unit, _HELP["true_x_mean"]),
            "true_x_sd": base.half_normal(2 * x_unit, _HELP["true_x_sd"]),
        }

    def derived(self, params: Arrays, data: Arrays) -> Arrays:
        return {"intercept": intercept(params, data), "height": height(params, data)}

    def parameterisation(
        self, data: Data, parameters: Mapping[str, Parameter]
    ) -> Parameterisation | None:
        return OneLine(data, self.constants(data), parameters)
