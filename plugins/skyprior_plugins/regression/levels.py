"""The approximate conditionals of the two kinds of level: Gaussian means, and spreads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyprior.lazy import Array, jnp
from skyprior_plugins.regression.estimates import Spread
from skyprior_plugins.regression.placing import (
    Belief,
    Matrix,
    Placer,
    cholesky,
    conditional,
    solve_lower,
)
from skyprior_plugins.regression.populations import Population


class Evidence(NamedTuple):
    """What each group's rows say of its coefficients: a precision, and that times the mean."""

    precision: Matrix
    pull: list[Array]


class Frame(NamedTuple):
    """The arguments of `Placer.positive`."""

    knee: Array
    loc: Array
    scale: Array


def place_means(
    placer: Placer, names: Sequence[str], evidence: Evidence, lever: Array = 0.0
) -> list[Array]:
    """Place coefficients that all groups share, last first.

    The first is returned at x = 0, but its parameter is the line's y at x = `lever`.
    """
    size = len(names)
    precision = [[jnp.sum(entry) for entry in row] for row in evidence.precision]
    pull = [jnp.sum(entry) for entry in evidence.pull]
    for index, name in enumerate(names):
        belief = placer.beliefs[name]
        loadings = {index: 1.0} | ({1: lever} if index == 0 and size > 1 else {})
        for i, left in loadings.items():
            pull[i] += belief.precision * belief.centre * left
            for j, right in loadings.items():
                precision[i][j] += belief.precision * left * right
    factor = cholesky(precision)
    whitened = solve_lower(factor, pull)
    values: list[Array] = []
    for name in reversed(names):
        loc, scale = conditional(factor, whitened, values)
        shift = lever * values[0] if values and name == names[0] else 0.0
        values.insert(0, placer.real(name, loc + shift, scale) - shift)
    return values


def place_population(
    placer: Placer,
    names: Sequence[str],
    sds: Sequence[Array],
    evidence: Evidence,
    lever: Array = 0.0,
) -> list[Array]:
    """Place a Gaussian population's means with the groups integrated out, and then the groups.

    It moves smoothly from centred, where a group's own rows dominate, to non-centred.
    """
    indices = range(len(names))
    scaled = [[sds[i] * evidence.precision[i][j] for j in indices] for i in indices]
    factor = cholesky([[float(i == j) + scaled[i][j] * sds[j] for j in indices] for i in indices])
    # Whitened columns of sd * precision, and sd * pull. Woodbury's identity does the rest.
    columns = [solve_lower(factor, [row[j] for row in scaled]) for j in indices]
    pulled = solve_lower(factor, [sds[i] * evidence.pull[i] for i in indices])
    units = [solve_lower(factor, [(i == j) / sds[j] for i in indices]) for j in indices]

    def dot(left: Sequence[Array], right: Sequence[Array]) -> Array:
        return sum(a * b for a, b in zip(left, right, strict=True))

    marginal = Evidence(
        [[dot(units[i], columns[j]) for j in indices] for i in indices],
        [dot(units[i], pulled) for i in indices],
    )
    means = place_means(placer, names, marginal, lever)
    whitened = [pulled[i] - dot([column[i] for column in columns], means) for i in indices]
    values: list[Array] = []
    deviations: list[Array] = []
    for i in reversed(indices):
        loc, scale = conditional(factor, whitened, deviations)
        values.insert(0, placer.by_group(means[i] + sds[i] * loc, sds[i] * scale))
        deviations.insert(0, (values[0] - means[i]) / sds[i])
    return values


def log_evidence(spread: Spread, log_value: Array, numpy: Array = jnp) -> tuple[Array, Array]:
    """The slope and curvature of a group's log likelihood, in the log of its intrinsic sd."""
    variance = numpy.exp(2 * log_value)
    share = variance / (variance + spread.error)
    slope = spread.freedom * share * numpy.log(spread.total / (variance + spread.error))
    # Errors larger than the residuals press the sd towards zero, which adds curvature.
    excess = numpy.maximum(numpy.log(spread.error / spread.total), 0)
    return slope, 2 * spread.freedom * share * (share + (1 - share) * excess)


def own_logs(spread: Spread) -> tuple[Array, Array]:
    """Each group's own estimate of its log sd, and the precision of that."""
    log_value = 0.5 * np.log(spread.guess)
    return log_value, log_evidence(spread, log_value, np)[1]


def place_typical(
    placer: Placer, name: str, spread: Spread, own: tuple[Array, Array], width: Array
) -> Array:
    """Place the sd that groups share, or scatter about by `width` in the log."""
    belief = placer.beliefs[name]
    logs, precisions = own
    weights = precisions / (1 + precisions * width**2)
    precision = jnp.sum(weights) + belief.precision
    centre = jnp.exp((jnp.sum(weights * logs) + belief.precision * belief.centre) / precision)
    knee = jnp.sqrt(jnp.exp(jnp.mean(jnp.log(spread.error))))
    loc = jnp.arcsinh(centre / knee)
    return placer.positive(name, knee, loc, jnp.tanh(loc) / jnp.sqrt(precision))


def place_spreads(placer: Placer, population: Population, spread: Spread, start: Array) -> None:
    """Place each group's sd by two Gauss-Newton steps from its own estimate."""
    log_typical = jnp.log(placer.params[population.typical])
    loc = start
    for _ in range(2):
        pull, _ = population.pull(placer.params, loc)
        slope, curvature = log_evidence(spread, loc)
        scale = (pull + curvature) ** -0.5
        loc += (slope + pull * (log_typical - loc)) * scale**2
    # The likelihood steepens upwards, so take its curvature a little way up.
    _, curvature = log_evidence(spread, loc + 0.5 * scale)
    scale = (population.pull(placer.params, loc)[1] + curvature) ** -0.5
    placer.params[population.name] = placer.by_group(loc, scale, log=True)


def dispersion_frame(values: Array, precisions: Array, belief: Belief) -> Frame:
    """Where the sd of a Gaussian population lies, from a grid over its rough posterior."""
    prior_width = min(belief.precision**-0.5, 5.0)
    logs = belief.centre + prior_width * np.linspace(-12, 6, 400)
    logs = np.union1d(
        logs, np.log(np.ptp(values) + np.exp(belief.centre)) + np.linspace(-14, 2, 400)
    )
    # Half-normal and other weak priors fall off only exponentially towards zero.
    distance = (logs - belief.centre) / prior_width
    log_posterior = -np.where(distance < -1, -distance - 0.5, distance**2 / 2)
    knee = np.exp(belief.centre)
    if np.count_nonzero(precisions) > 1:
        values, precisions = values[precisions > 0], precisions[precisions > 0]
        weights = 1 / (np.exp(2 * logs)[:, None] + 1 / precisions)
        total = weights.sum(axis=1)
        residuals = values - (weights @ values / total)[:, None]
        log_posterior += 0.5 * (np.log(weights) - weights * residuals**2).sum(axis=1)
        log_posterior -= 0.5 * np.log(total)
        knee = min(knee, np.quantile(precisions, 0.75) ** -0.5)
    mass = np.cumsum(np.exp(log_posterior - log_posterior.max()) * np.gradient(logs))
    low, loc, high = np.arcsinh(np.exp(np.interp([0.16, 0.5, 0.84], mass / mass[-1], logs)) / knee)
    return Frame(*(np.asarray(x) for x in (knee, loc, (high - low) / 2)))
