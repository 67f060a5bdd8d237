"""The fast path of both models: the same posterior, in nearly standard normal coordinates."""

import math
from collections.abc import Mapping

import numpy as np

from skyprior import POSITIVE, Data, Parameter, Parameterisation, squeeze
from skyprior.lazy import Array, Arrays, jax, jnp
from skyprior_plugins.regression import locating, names
from skyprior_plugins.regression.blocks import Blocks, pack, padded_size, total_log_likelihood
from skyprior_plugins.regression.completing import completed
from skyprior_plugins.regression.conditionals import draw_coefficients, location_evidence
from skyprior_plugins.regression.estimates import Estimates, Groups, Spread, estimate
from skyprior_plugins.regression.likelihood import LOG_TWO_PI
from skyprior_plugins.regression.lines import (
    centred_line,
    centred_pairs,
    nodes_of,
    pivot_offsets,
    typical_shift,
)
from skyprior_plugins.regression.populations import Population
from skyprior_plugins.regression.shapes import locate_shapes
from skyprior_plugins.regression.shared import Block, SharedMap, Widths
from skyprior_plugins.regression.spreads import SpreadMap
from skyprior_plugins.regression.warping import trial_points

Parameters = Mapping[str, Parameter]
_TERMS_WORTH_VECTORISING = 256
_MANY_ROWS = 8000


class _Standardised(Parameterisation):
    """What the two models share: packed rows, and the map of the shared parameters.

    Lists of means hold each true x's, then the line's height or intercept, then each slope.
    """

    _means: list[str]

    def _prepare(
        self, data: Data, constants: Arrays, parameters: Parameters, groups: Groups
    ) -> Estimates:
        self._axes, self._spreads = names.axes(constants), names.spreads(parameters)
        self.size = sum(len(groups.rows) if p.dims else 1 for p in parameters.values())
        pairs, nodes = centred_pairs({**data, **constants}), nodes_of(constants)
        stand_ins, worth = completed(groups, pairs, nodes, constants.get("scatter_df"))
        units = [constants[f"{role}_unit"] for role in (*(axis.role for axis in self._axes), "y")]
        estimates = estimate(groups, stand_ins, worth, units)
        is_gaussian = nodes is None and names.component(2)[0] not in parameters
        packed = pack(groups.index, pairs, estimates.line(), is_gaussian)
        terms = sum(part.weight.size for part in packed if isinstance(part, Blocks))
        self.reassociate = (
            terms * (1 if nodes is None else len(nodes.log_weight)) >= _TERMS_WORTH_VECTORISING
        )
        shapes = locate_shapes(parameters, groups, stand_ins, estimates)
        self._shapes = list(shapes)
        # The map models neither the correlations that these bring, nor their own.
        self.correlated = (
            bool(shapes) or stand_ins is not pairs or len(self._axes) > 1 or "xy_corr" in data
        )
        # With many rows the map is all but exact, and each step is dear.
        self.nearly_normal = terms >= _MANY_ROWS and not self.correlated
        self.arrays = {name: np.asarray(value) for name, value in constants.items()}
        self.arrays |= {"packed": packed, "shapes": shapes}
        return estimates

    def _own_spreads(self, estimates: Estimates) -> Spread:
        """The rows of the estimates that belong to sampled parameters."""
        return Spread(*(part[-len(self._spreads) :] for part in estimates.spread))

    def _anchors(self, data: Arrays) -> list[Array]:
        """Where, from the centre of the data, the groups' heights and slopes are independent."""
        return [0.0] * len(self._axes)

    def _levers(self, data: Arrays) -> list[Array]:
        """From the anchor to where the mean line's handle is."""
        at_pivot = self._means[len(self._axes)].startswith("intercept")
        offsets = zip(pivot_offsets(data), self._anchors(data), strict=True)
        return [(pivot if at_pivot else 0.0) - anchor for pivot, anchor in offsets]

    def _mean_blocks(
        self,
        parameters: Parameters,
        estimates: Estimates,
        spreads: Array,
        sds: Array,
        parents: list[list[int]],
    ) -> list[Block]:
        """The means of each true x and of the line, at each trial of their `sds` and `spreads`."""
        count, blocks = len(self._axes), []
        evidence = location_evidence(estimates, spreads, self.arrays, self._anchors(self.arrays))
        parts = [*(slice(index, index + 1) for index in range(count)), slice(count, None)]
        for part, own, of in zip(parts, evidence, parents, strict=True):
            means = [parameters[name] for name in self._means[part]]
            levers = self._levers(self.arrays)[: len(means) - 1]
            blocks.append(
                Block(means, of, *locating.locate_means(means, own, sds[:, part], levers))
            )
        return blocks

    def _place_shapes(self, free: Array, data: Arrays) -> tuple[Arrays, Array]:
        params, log_jacobian, start = {}, jnp.zeros(()), 0
        for name in self._shapes:
            loc = data["shapes"][name].loc
            own = free[start : start + loc.size].reshape(loc.shape)
            params[name], slope = squeeze(own, *data["shapes"][name])
            log_jacobian, start = log_jacobian + jnp.sum(jnp.log(slope)), start + loc.size
        return params, log_jacobian

    def _place_means(
        self, data: Arrays, coordinates: Array, free: Array, shift: Array
    ) -> tuple[list[Array], Array]:
        """`shift` is how far a conversion factor moves x along the line."""

        def nudge(index: int, later: list[Array]) -> Array:
            return -shift * later[0] if index == len(self._axes) else 0.0

        return data["shared"].means_at(coordinates, free, nudge)

    def log_likelihood(self, params: Arrays, data: Arrays) -> Array:
        lines = jax.tree.map(lambda part: part.reshape(len(part), -1), centred_line(params, data))
        return total_log_likelihood(lines, data["packed"], nodes_of(data))


def _one(spread: Spread, index: int, groups: int) -> Spread:
    return Spread(*(part[index, :groups] for part in spread))


def _handle(parameters: Parameters, suffix: str = "") -> str:
    return f"height{suffix}" if f"height{suffix}" in parameters else f"intercept{suffix}"


class OneLine(_Standardised):
    """The parameterisation of `ensemble-regression`."""

    @np.errstate(all="ignore")
    def __init__(self, data: Data, constants: Arrays, parameters: Parameters) -> None:
        estimates = self._prepare(data, constants, parameters, Groups(np.zeros(data.size, int), 1))
        axes, own = self._axes, self._own_spreads(estimates)
        self._means = [
            *(axis.mean for axis in axes),
            _handle(parameters),
            *(axis.slope for axis in axes),
        ]
        widths = Widths.of(
            [
                locating.locate_spread(parameters[name], _one(own, i, 1))
                for i, name in enumerate(self._spreads)
            ]
        )
        spreads = widths.at_trials()[..., None]
        sds = np.zeros((len(spreads), len(self._means)))
        parents = [
            *([self._spreads.index(axis.sd)] for axis in axes),
            list(range(len(self._spreads))),
        ]
        blocks = self._mean_blocks(parameters, estimates, spreads, sds, parents)
        self.arrays["shared"] = SharedMap.fit(widths, [], blocks)

    def place(self, position: Array, data: Arrays) -> tuple[Arrays, Array]:
        for_widths, for_means, rest = jnp.split(
            position, np.cumsum([len(self._spreads), len(self._means)])
        )
        params, log_jacobian = self._place_shapes(rest, data)
        spreads, slopes, coordinates = data["shared"].widths.place(for_widths)
        means, mean_slopes = self._place_means(
            data, coordinates, for_means, typical_shift(params, data)
        )
        params |= dict(
            zip([*self._spreads, *self._means], [*jnp.unstack(spreads), *means], strict=True)
        )
        return params, log_jacobian + jnp.sum(jnp.log(jnp.concatenate([slopes, mean_slopes])))


class ManyLines(_Standardised):
    """The parameterisation of `ks-hierarchy`."""

    @np.errstate(all="ignore")
    def __init__(
        self, data: Data, constants: Arrays, parameters: Parameters, population: Population
    ) -> None:
        groups = len(data.labels["group"])
        count = padded_size(groups, 8)
        estimates = self._prepare(data, constants, parameters, Groups(data["group"], count))
        self._population = population
        self._locations = [
            *(axis.mean for axis in self._axes),
            "height",
            *(axis.slope for axis in self._axes),
        ]
        self._means, self._sds = (
            [
                _handle(parameters, suffix) if name == "height" else name + suffix
                for name in self._locations
            ]
            for suffix in ("_mean", "_sd")
        )
        self._widths = [population.width(name) for name in self._spreads]
        # A width is best sampled relative to its typical value, unless a prior bounds it.
        is_free = all(parameters[name].support == POSITIVE for name in self._widths)
        self._power = population.width_power if is_free else 0
        self.arrays["estimates"] = estimates
        self.arrays["is_group"] = np.arange(count) < groups
        self.arrays["shared"] = self._shared_map(parameters, estimates, groups)
        self.arrays["spreads"] = self._spread_map(
            self.arrays["shared"], self._own_spreads(estimates)
        )

    def _anchors(self, data: Arrays) -> list[Array]:
        return super()._anchors(data) if "height_sd" in self._sds else pivot_offsets(data)

    def _shared_map(self, parameters: Parameters, estimates: Estimates, groups: int) -> SharedMap:
        units = [self.arrays[f"{axis.slope}_unit"] for axis in self._axes]
        own = estimates.own_coefficients(self._anchors(self.arrays), units)
        located = [
            locating.locate_dispersion(parameters[name], values[:groups], variances[:groups])
            for name, (values, variances) in zip(self._sds, own, strict=True)
        ]
        spread = self._own_spreads(estimates)
        populations = [
            locating.locate_population(
                parameters[f"{name}_typical"],
                parameters[self._widths[index]],
                self._power,
                self._population,
                _one(spread, index, groups),
            )
            for index, name in enumerate(self._spreads)
        ]
        widths = Widths.of([*located, *(width for width, _ in populations)])
        sds, relative = np.split(widths.at_trials(), [len(self._sds)], axis=1)
        typicals = [given(width) for (_, given), width in zip(populations, relative.T, strict=True)]
        typical = np.array([each.knee * np.sinh(np.median(each.loc)) for each in typicals])
        share = spread.curvature / (spread.curvature + 4)
        logs = share * spread.log_guess + (1 - share) * np.log(typical)[:, None]
        count = len(self._axes)
        parents = [*([index] for index in range(count)), list(range(count, len(self._sds)))]
        blocks = self._mean_blocks(parameters, estimates, np.exp(logs)[None], sds, parents)
        return SharedMap.fit(widths, typicals, blocks)

    def _spread_map(self, shared: SharedMap, spread: Spread) -> SpreadMap:
        rows = len(self._spreads)
        free, weights = trial_points(len(shared.widths.loc) + rows)
        for_widths, for_typicals = free[:, :-rows], free[:, -rows:]
        widths, _, coordinates = shared.widths.place(for_widths)
        typical = shared.typicals_at(coordinates, for_typicals)[0]
        width = widths[:, -rows:] * typical**self._power
        return SpreadMap.fit(
            spread,
            self._population,
            np.array([for_typicals, coordinates[:, -rows:]]),
            weights[:, -rows:] * weights[:, -2 * rows : -rows],
            np.array([np.log(typical), width]),
        )

    def place(self, position: Array, data: Arrays) -> tuple[Arrays, Array]:
        is_group, shared, rows = data["is_group"], data["shared"], len(self._spreads)
        counts = [
            len(self._sds) + rows,
            rows,
            len(self._means),
            (rows + len(self._locations)) * len(is_group),
        ]
        for_widths, for_typicals, for_means, free, rest = jnp.split(position, np.cumsum(counts))
        params, log_jacobian = self._place_shapes(rest, data)
        shift = typical_shift(params, data)
        mean_shift = jnp.sum(shift * is_group) / jnp.sum(is_group) if jnp.ndim(shift) else shift

        widths, width_slopes, coordinates = shared.widths.place(for_widths)
        typicals, typical_slopes = shared.typicals_at(coordinates, for_typicals)
        means, mean_slopes = self._place_means(data, coordinates, for_means, mean_shift)
        log_jacobian += jnp.sum(
            jnp.log(jnp.concatenate([width_slopes, typical_slopes, mean_slopes]))
        )
        sds, widths = jnp.split(widths, [len(self._sds)])
        log_typicals = jnp.log(typicals)
        if self._power:
            widths *= jnp.exp(self._power * log_typicals)
            log_jacobian += self._power * jnp.sum(log_typicals)
        keys = [
            *self._sds,
            *self._widths,
            *(f"{name}_typical" for name in self._spreads),
            *self._means,
        ]
        values = [*jnp.unstack(sds), *jnp.unstack(widths), *jnp.unstack(typicals), *means]
        params |= dict(zip(keys, values, strict=True))

        free = free.reshape(-1, len(is_group))
        for_spreads, for_locations = jnp.split(jnp.where(is_group, free, 0.0), [rows])
        log_spreads, scale = data["spreads"].place(
            for_spreads,
            self._population,
            (for_typicals, coordinates[len(self._sds) :]),
            log_typicals,
            widths,
        )
        spreads = jnp.exp(log_spreads)
        locations, scales = self._place_locations(data, spreads, means, sds, for_locations, shift)
        params |= dict(
            zip(
                [*self._spreads, *self._locations], [*jnp.unstack(spreads), *locations], strict=True
            )
        )
        slope = math.prod([*jnp.unstack(scale * spreads), *scales])
        # Padding groups have no density of their own, so they are given a standard normal.
        padding = jnp.where(is_group, 0.0, -0.5 * (free**2 + LOG_TWO_PI))
        return params, log_jacobian + jnp.sum(jnp.log(slope) * is_group) + jnp.sum(padding)

    def _place_locations(
        self,
        data: Arrays,
        spreads: Array,
        means: list[Array],
        sds: Array,
        free: Array,
        shift: Array,
    ) -> tuple[list[Array], list[Array]]:
        """Each group's true-x means, height and slopes, with their conditional sds."""
        count, anchors = len(self._axes), self._anchors(data)

        def rise(slopes: list[Array], distances: list[Array]) -> Array:
            return sum(map(math.prod, zip(slopes, distances, strict=True)))

        means = [
            *means[:count],
            means[count] - rise(means[count + 1 :], self._levers(data)),
            *means[count + 1 :],
        ]
        precisions, normals = jnp.unstack((1 / sds) ** 2), jnp.unstack(free)
        values: list[Array] = []
        scales: list[Array] = []
        for evidence in location_evidence(data["estimates"], spreads, data, anchors, shift):
            part = slice(len(values), len(values) + len(evidence.pull))
            drawn, own_scales = draw_coefficients(
                evidence, means[part], precisions[part], normals[part]
            )
            values, scales = values + drawn, scales + own_scales
        values[count] -= rise(values[count + 1 :], anchors)
        return values, scales
