"""The fast path of both models: the same posterior, in nearly standard normal coordinates."""

from collections.abc import Mapping, Sequence

import numpy as np

from skyprior import Data, Parameter, Parameterisation
from skyprior.lazy import Array, Arrays, jnp
from skyprior_plugins.regression import levels
from skyprior_plugins.regression.blocks import Blocks, pack, padded_size, total_log_likelihood
from skyprior_plugins.regression.estimates import Estimates, estimate
from skyprior_plugins.regression.levels import Evidence, Frame
from skyprior_plugins.regression.likelihood import (
    Line,
    centred_line,
    centred_pairs,
    pivot_offset,
)
from skyprior_plugins.regression.placing import Belief, Placer
from skyprior_plugins.regression.populations import GammaPrecision, Population

_ROWS_WORTH_VECTORISING = 256


class _Standardised(Parameterisation):
    """What the two models share: packed rows, rough estimates, and the priors' shapes."""

    def __init__(
        self,
        data: Data,
        constants: Arrays,
        parameters: Mapping[str, Parameter],
        group: Array,
        count: int,
    ) -> None:
        pairs = centred_pairs({**data, **constants})
        self.estimates = estimate(group, count, pairs, constants["x_unit"], constants["y_unit"])
        packed = pack(group, pairs, self.estimates.line)
        shared = {name: p for name, p in parameters.items() if not p.dims}
        self.beliefs = {
            name: Belief.of(
                p,
                not name.endswith(("mean", "height", "intercept", "slope")),
                _unit(name, constants),
            )
            for name, p in shared.items()
        }
        self._bounded = {
            name: (bool(np.isfinite(p.support.lower)), bool(np.isfinite(p.support.upper)))
            for name, p in shared.items()
        }
        self.size = len(shared) + count * (len(parameters) - len(shared))
        self.reassociate = (
            isinstance(packed, Blocks) and packed.weight.size >= _ROWS_WORTH_VECTORISING
        )
        self.own = {
            "scatter": levels.own_logs(self.estimates.y_spread),
            "true_x_sd": levels.own_logs(self.estimates.x_spread),
        }
        self.arrays = {
            **{name: np.asarray(value) for name, value in constants.items()},
            "packed": packed,
            "estimates": self.estimates,
            "own": self.own,
            "beliefs": self.beliefs,
            "is_group": np.arange(count) <= group.max(),
        }

    def log_likelihood(self, params: Arrays, data: Arrays) -> Array:
        lines = Line(*(jnp.atleast_1d(part) for part in centred_line(params, data)))
        return total_log_likelihood(lines, data["packed"])


def _unit(name: str, constants: Arrays) -> float:
    if name.endswith(("spread", "precision_sd")):
        return 1.0
    axis = "x" if name.startswith("true_x") else "slope" if name.startswith("slope") else "y"
    return float(constants[f"{axis}_unit"])


def _x_evidence(estimates: Estimates, true_x_sd: Array, x_centre: Array) -> Evidence:
    precision = estimates.rows / (true_x_sd**2 + estimates.x_spread.error)
    return Evidence([[precision]], [precision * (estimates.line.true_x_mean + x_centre)])


def _line_evidence(estimates: Estimates, params: Arrays, data: Arrays, anchor: Array) -> Evidence:
    """Weighted least squares of y on the expected true x, for the height at `anchor` and slope."""
    true_x_variance = params["true_x_sd"] ** 2
    reliability = true_x_variance / (true_x_variance + estimates.x_spread.error)
    true_x_mean = params["true_x_mean"] - data["x_centre"]
    lever = true_x_mean + reliability * (estimates.x_mean - true_x_mean) - anchor
    weight = estimates.rows / (params["scatter"] ** 2 + estimates.y_spread.error)
    return Evidence(
        [
            [weight, weight * lever],
            [weight * lever, weight * (lever**2 + reliability**2 * estimates.xx)],
        ],
        [
            weight * estimates.y_mean,
            weight * (lever * estimates.y_mean + reliability * estimates.xy),
        ],
    )


class OneLine(_Standardised):
    """The parameterisation of `ensemble-regression`."""

    def __init__(self, data: Data, constants: Arrays, parameters: Mapping[str, Parameter]) -> None:
        super().__init__(data, constants, parameters, np.zeros(data.size, int), 1)

    def place(self, position: Array, data: Arrays) -> tuple[Arrays, Array]:
        placer, estimates = Placer(position, data, self._bounded), data["estimates"]
        for name, spread in (("true_x_sd", estimates.x_spread), ("scatter", estimates.y_spread)):
            levels.place_typical(placer, name, spread, data["own"][name], 0.0)
        evidence = _x_evidence(estimates, placer.params["true_x_sd"], data["x_centre"])
        levels.place_means(placer, ["true_x_mean"], evidence)
        handle, lever = (
            ("height", 0.0) if "height" in self.beliefs else ("intercept", pivot_offset(data))
        )
        evidence = _line_evidence(estimates, placer.params, data, 0.0)
        levels.place_means(placer, [handle, "slope"], evidence, lever)
        return placer.params, placer.log_jacobian


class ManyLines(_Standardised):
    """The parameterisation of `ks-hierarchy`."""

    def __init__(
        self,
        data: Data,
        constants: Arrays,
        parameters: Mapping[str, Parameter],
        populations: Sequence[Population],
    ) -> None:
        count = padded_size(len(data.labels["group"]), 8)
        super().__init__(data, constants, parameters, data["group"], count)
        self._populations = populations
        self._mean_handle = "height_mean" if "height_mean" in parameters else "intercept_mean"
        self._sd_handle = "height_sd" if "height_sd" in parameters else "intercept_sd"
        self.arrays["frames"] = self._frames(constants)

    def _anchor(self, data: Arrays) -> Array:
        """Where, from the centre of the data, the groups' heights and slopes are independent."""
        return 0.0 if self._sd_handle == "height_sd" else pivot_offset(data)

    def _frames(self, constants: Arrays) -> dict[str, Frame]:
        estimates, line = self.estimates, self.estimates.line
        x_precision = estimates.rows / (line.true_x_variance + estimates.x_spread.error)
        weight = estimates.rows / (line.scatter_variance + estimates.y_spread.error)
        slope_precision = weight * estimates.xx
        lever = estimates.x_mean - self._anchor(constants)
        slope_variance = 1 / (slope_precision + (0.3 * constants["slope_unit"]) ** -2)
        height_precision = weight / (1 + weight * lever**2 * slope_variance)
        rough = {
            "true_x_mean_sd": (line.true_x_mean, x_precision),
            "slope_sd": (line.slope, slope_precision),
            self._sd_handle: (estimates.y_mean - line.slope * lever, height_precision),
        }
        frames = {name: levels.dispersion_frame(*rough[name], self.beliefs[name]) for name in rough}
        for population in self._populations:
            logs, precisions = self.own[population.name]
            if isinstance(population, GammaPrecision):
                logs, precisions = np.exp(-2 * logs), precisions * np.exp(4 * logs) / 4
            belief = self.beliefs[population.width]
            frames[population.width] = levels.dispersion_frame(logs, precisions, belief)
        return frames

    def place(self, position: Array, data: Arrays) -> tuple[Arrays, Array]:
        placer, estimates = Placer(position, data, self._bounded), data["estimates"]
        params = placer.params
        for name, frame in data["frames"].items():
            placer.positive(name, *frame)
        for population in self._populations:
            spread = estimates.y_spread if population.name == "scatter" else estimates.x_spread
            own = data["own"][population.name]
            width = 0.3 if isinstance(population, GammaPrecision) else params[population.width]
            levels.place_typical(placer, population.typical, spread, own, width)
            levels.place_spreads(placer, population, spread, own[0])
        (params["true_x_mean"],) = levels.place_population(
            placer,
            ["true_x_mean_mean"],
            [params["true_x_mean_sd"]],
            _x_evidence(estimates, params["true_x_sd"], data["x_centre"]),
        )
        anchor = self._anchor(data)
        at_anchor, params["slope"] = levels.place_population(
            placer,
            [self._mean_handle, "slope_mean"],
            [params[self._sd_handle], params["slope_sd"]],
            _line_evidence(estimates, params, data, anchor),
            (0.0 if self._mean_handle == "height_mean" else pivot_offset(data)) - anchor,
        )
        params["height"] = at_anchor - params["slope"] * anchor
        return params, placer.log_jacobian
