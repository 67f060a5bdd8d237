"""The fast path of both models: the same posterior, in nearly standard normal coordinates."""

import math
from collections.abc import Mapping

import numpy as np

from skyprior import POSITIVE, Data, Parameter, Parameterisation
from skyprior.lazy import Array, Arrays, jnp
from skyprior_plugins.regression import locating
from skyprior_plugins.regression.blocks import Blocks, pack, padded_size, total_log_likelihood
from skyprior_plugins.regression.conditionals import (
    draw_coefficients,
    location_evidence,
)
from skyprior_plugins.regression.estimates import Estimates, Spread, estimate
from skyprior_plugins.regression.likelihood import (
    LOG_TWO_PI,
    Line,
    centred_line,
    centred_pairs,
    pivot_offset,
)
from skyprior_plugins.regression.populations import SPREADS, Population
from skyprior_plugins.regression.shared import Block, SharedMap, Widths
from skyprior_plugins.regression.spreads import SpreadMap
from skyprior_plugins.regression.warping import trial_points

Parameters = Mapping[str, Parameter]
_ROWS_WORTH_VECTORISING = 256
_MANY_ROWS = 8000


class _Standardised(Parameterisation):
    """What the two models share: packed rows, and the map of the shared parameters."""

    _means: list[str]

    def _prepare(self, data: Data, constants: Arrays, group: Array, count: int) -> Estimates:
        pairs = centred_pairs({**data, **constants})
        estimates = estimate(group, count, pairs, constants["x_unit"], constants["y_unit"])
        packed = pack(group, pairs, estimates.line)
        rows = packed.weight.size if isinstance(packed, Blocks) else 0
        # With many rows the map is all but exact, and each step is dear.
        self.nearly_normal = rows >= _MANY_ROWS
        self.reassociate = rows >= _ROWS_WORTH_VECTORISING
        self.arrays = {name: np.asarray(value) for name, value in constants.items()}
        self.arrays["packed"] = packed
        return estimates

    def _mean_blocks(
        self,
        parameters: Parameters,
        estimates: Estimates,
        spreads: Array,
        sds: Array,
        parents: tuple[list[int], list[int]],
    ) -> list[Block]:
        """The means of the true x and of the line, at each trial of their `sds` and `spreads`."""
        anchor = self._anchor(self.arrays)
        true_x, line = location_evidence(estimates, spreads, self.arrays["x_centre"], anchor)
        at_pivot = self._means[1].startswith("intercept")
        lever = (pivot_offset(self.arrays) if at_pivot else 0.0) - anchor
        means = [parameters[name] for name in self._means]
        return [
            Block(
                means[part], of, *locating.locate_means(means[part], evidence, sds[:, part], lever)
            )
            for part, evidence, of in zip(
                (slice(1), slice(1, None)), (true_x, line), parents, strict=True
            )
        ]

    def _anchor(self, data: Arrays) -> Array:
        """Where, from the centre of the data, the groups' heights and slopes are independent."""
        return 0.0

    def log_likelihood(self, params: Arrays, data: Arrays) -> Array:
        lines = Line(*(jnp.atleast_1d(part) for part in centred_line(params, data)))
        return total_log_likelihood(lines, data["packed"])


def _spread(estimates: Estimates, index: int, groups: int) -> Spread:
    return Spread(*(part[index, :groups] for part in estimates.spread))


class OneLine(_Standardised):
    """The parameterisation of `ensemble-regression`."""

    @np.errstate(all="ignore")
    def __init__(self, data: Data, constants: Arrays, parameters: Parameters) -> None:
        estimates = self._prepare(data, constants, np.zeros(data.size, int), 1)
        self._means = ["true_x_mean", "height" if "height" in parameters else "intercept", "slope"]
        self.size = len(parameters)
        widths = Widths.of(
            [
                locating.locate_spread(parameters[name], _spread(estimates, index, 1))
                for index, name in enumerate(SPREADS)
            ]
        )
        spreads = widths.at_trials()[..., None]
        sds = np.zeros((len(spreads), len(self._means)))
        blocks = self._mean_blocks(parameters, estimates, spreads, sds, ([1], [0, 1]))
        self.arrays["shared"] = SharedMap.fit(widths, [], blocks)

    def place(self, position: Array, data: Arrays) -> tuple[Arrays, Array]:
        for_widths, for_means = jnp.split(position, [len(SPREADS)])
        spreads, slopes, coordinates = data["shared"].widths.place(for_widths)
        means, mean_slopes = data["shared"].means_at(coordinates, for_means)
        log_jacobian = jnp.sum(jnp.log(jnp.concatenate([slopes, mean_slopes])))
        names = [*SPREADS, *self._means]
        return dict(zip(names, [*jnp.unstack(spreads), *means], strict=True)), log_jacobian


class ManyLines(_Standardised):
    """The parameterisation of `ks-hierarchy`."""

    @np.errstate(all="ignore")
    def __init__(
        self, data: Data, constants: Arrays, parameters: Parameters, population: Population
    ) -> None:
        groups = len(data.labels["group"])
        count = padded_size(groups, 8)
        estimates = self._prepare(data, constants, data["group"], count)
        self._population = population
        self._means = ["true_x_mean_mean", _handle(parameters, "mean"), "slope_mean"]
        self._sds = ["true_x_mean_sd", _handle(parameters, "sd"), "slope_sd"]
        self._widths = [population.width(name) for name in SPREADS]
        # A width is best sampled relative to its typical value, unless a prior bounds it.
        is_free = all(parameters[name].support == POSITIVE for name in self._widths)
        self._power = population.width_power if is_free else 0
        self.size = sum(count if parameter.dims else 1 for parameter in parameters.values())
        self.arrays["estimates"] = estimates
        self.arrays["is_group"] = np.arange(count) < groups
        self.arrays["shared"] = self._shared_map(parameters, estimates, groups)
        self.arrays["spreads"] = self._spread_map(self.arrays["shared"], estimates)

    def _anchor(self, data: Arrays) -> Array:
        return 0.0 if "height_sd" in self._sds else pivot_offset(data)

    def _shared_map(self, parameters: Parameters, estimates: Estimates, groups: int) -> SharedMap:
        anchor = self._anchor(self.arrays)
        own = estimates.own_coefficients(anchor, self.arrays["slope_unit"])
        located = [
            locating.locate_dispersion(parameters[name], values[:groups], variances[:groups])
            for name, (values, variances) in zip(self._sds, own, strict=True)
        ]
        populations = [
            locating.locate_population(
                parameters[f"{name}_typical"],
                parameters[self._widths[index]],
                self._power,
                self._population,
                _spread(estimates, index, groups),
            )
            for index, name in enumerate(SPREADS)
        ]
        widths = Widths.of([*located, *(width for width, _ in populations)])
        sds, relative = np.split(widths.at_trials(), [len(self._sds)], axis=1)
        typicals = [given(width) for (_, given), width in zip(populations, relative.T, strict=True)]
        typical = np.array([each.knee * np.sinh(np.median(each.loc)) for each in typicals])
        own = estimates.spread.curvature / (estimates.spread.curvature + 4)
        logs = own * estimates.spread.log_guess + (1 - own) * np.log(typical)[:, None]
        blocks = self._mean_blocks(parameters, estimates, np.exp(logs)[None], sds, ([0], [1, 2]))
        return SharedMap.fit(widths, typicals, blocks)

    def _spread_map(self, shared: SharedMap, estimates: Estimates) -> SpreadMap:
        rows = len(SPREADS)
        free, weights = trial_points(len(shared.widths.loc) + rows)
        for_widths, for_typicals = free[:, :-rows], free[:, -rows:]
        widths, _, coordinates = shared.widths.place(for_widths)
        typical = shared.typicals_at(coordinates, for_typicals)[0]
        width = widths[:, -rows:] * typical**self._power
        return SpreadMap.fit(
            estimates.spread,
            self._population,
            np.array([for_typicals, coordinates[:, -rows:]]),
            weights[:, -rows:] * weights[:, -2 * rows : -rows],
            np.array([np.log(typical), width]),
        )

    def place(self, position: Array, data: Arrays) -> tuple[Arrays, Array]:
        counts = [len(self._sds) + len(self._widths), len(SPREADS), len(self._means)]
        for_widths, for_typicals, for_means, free = jnp.split(position, np.cumsum(counts))
        shared = data["shared"]
        widths, width_slopes, coordinates = shared.widths.place(for_widths)
        typicals, typical_slopes = shared.typicals_at(coordinates, for_typicals)
        means, mean_slopes = shared.means_at(coordinates, for_means)
        log_jacobian = jnp.sum(
            jnp.log(jnp.concatenate([width_slopes, typical_slopes, mean_slopes]))
        )
        sds, widths = jnp.split(widths, [len(self._sds)])
        log_typicals = jnp.log(typicals)
        if self._power:
            widths *= jnp.exp(self._power * log_typicals)
            log_jacobian += self._power * jnp.sum(log_typicals)
        names = [*self._sds, *self._widths, *(f"{name}_typical" for name in SPREADS), *self._means]
        values = [*jnp.unstack(sds), *jnp.unstack(widths), *jnp.unstack(typicals), *means]
        params = dict(zip(names, values, strict=True))

        estimates, is_group, anchor = data["estimates"], data["is_group"], self._anchor(data)
        free = free.reshape(-1, len(is_group))
        for_spreads, for_locations = jnp.split(jnp.where(is_group, free, 0.0), [len(SPREADS)])
        coordinates = (for_typicals, coordinates[len(self._sds) :])
        log_spreads, scale = data["spreads"].place(
            for_spreads, self._population, coordinates, log_typicals, widths
        )
        spreads = jnp.exp(log_spreads)
        true_x, line = location_evidence(estimates, spreads, data["x_centre"], anchor)
        lever = (pivot_offset(data) if "intercept_mean" in params else 0.0) - anchor
        means[1] -= lever * means[2]
        precisions, normals = jnp.unstack((1 / sds) ** 2), jnp.unstack(for_locations)
        (params["true_x_mean"],), x_scale = draw_coefficients(
            true_x, means[:1], precisions, normals
        )
        (at_anchor, params["slope"]), line_scales = draw_coefficients(
            line, means[1:], precisions[1:], normals[1:]
        )
        params["height"] = at_anchor - params["slope"] * anchor
        params |= dict(zip(SPREADS, jnp.unstack(spreads), strict=True))

        slope = math.prod([*jnp.unstack(scale * spreads), *x_scale, *line_scales])
        # Padding groups have no density of their own, so they are given a standard normal.
        padding = jnp.where(is_group, 0.0, -0.5 * (free**2 + LOG_TWO_PI))
        return params, log_jacobian + jnp.sum(jnp.log(slope) * is_group) + jnp.sum(padding)


def _handle(parameters: Parameters, suffix: str) -> str:
    return f"height_{suffix}" if f"height_{suffix}" in parameters else f"intercept_{suffix}"
