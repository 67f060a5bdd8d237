"""Warnings about single objects. Draws are shaped (object, draw), and sorted."""

import numpy as np

from skyprior import Prior
from skyprior.lazy import Array, Arrays
from skyprior_plugins.lines.measurements import Measurement

_BINS = 40
_DEEPEST_VALLEY, _LIGHTEST_BRANCH = 0.5, 0.03
_EDGE_HEIGHT = 1 / 3
_PRIOR_WIDTH = 2 / 3
_POOR_FIT_SIGMA = 2.75
_DETECTION = 3.0


def _quantile(draws: Array, probability: Array) -> Array:
    places = np.clip(np.asarray(probability) * draws.shape[1], 0, draws.shape[1] - 1).astype(int)
    return draws[np.arange(len(draws)), places]


def metallicity_flags(draws: Array, lower: float, upper: float) -> Arrays:
    """Two branches, with the weight and median of each; and pile-up at the calibration's edge."""
    edges = np.linspace(lower, upper, _BINS + 1)
    below = np.array([np.searchsorted(row, edges[1:-1]) for row in draws]) / draws.shape[1]
    mass = np.diff(below, prepend=0, append=1)
    padded = np.pad(mass, ((0, 0), (1, 1)), "edge")
    density = (padded[:, :-2] + 2 * mass + padded[:, 2:]) / 4
    lesser_peak = np.minimum(
        np.maximum.accumulate(density, axis=1),
        np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1],
    )
    weight = np.cumsum(mass, axis=1) - mass / 2
    splits = (density < _DEEPEST_VALLEY * lesser_peak) & (
        np.abs(weight - 0.5) < 0.5 - _LIGHTEST_BRANCH
    )
    two = splits.any(axis=1)
    weight = weight[np.arange(len(draws)), np.where(splits, density, np.inf).argmin(axis=1)]
    branches = {
        "lower_branch_weight": weight,
        "upper_branch_weight": 1 - weight,
        "lower_branch_metallicity": _quantile(draws, weight / 2),
        "upper_branch_metallicity": _quantile(draws, (1 + weight) / 2),
    }
    return {
        "two_branches": two,
        **{name: np.where(two, values, np.nan) for name, values in branches.items()},
        "at_calibration_edge": np.maximum(mass[:, 0], mass[:, -1])
        > _EDGE_HEIGHT * density.max(axis=1),
    }


def repeats_prior(draws: Array, prior: Prior) -> Array:
    """Whether the posterior is nearly as wide as the prior, and lies where the prior does."""
    if not prior.proper:
        return np.zeros(len(draws), bool)
    low, _, high = prior.quartiles()
    width = _quantile(draws, 0.75) - _quantile(draws, 0.25)
    distance = np.abs(_quantile(draws, 0.5) - (low + high) / 2)
    return (width > _PRIOR_WIDTH * (high - low)) & (distance < 1.5 * (high - low))


def poor_fit(chi_square: Array, freedom: Array) -> Array:
    """Whether the median chi-square is in the top 0.3% (Wilson and Hilferty's approximation)."""
    variance = 2 / (9 * freedom)
    return (
        np.cbrt(_quantile(chi_square, 0.5) / freedom)
        > 1 - variance + _POOR_FIT_SIGMA * variance**0.5
    )


def weak_lines(lines: dict[str, Measurement]) -> Array:
    """Whether the lines, even together, fall short of a detection."""
    return sum(np.maximum(each.significance, 0) ** 2 for each in lines.values()) < _DETECTION**2


def agn_like(lines: dict[str, Measurement]) -> Array:
    """Above the line of Kauffmann et al. 2003, or extreme in the one ratio that is detected."""
    missing = np.full(len(next(iter(lines.values())).flux), np.nan)
    logs = {
        name: np.log10(np.where(each.significance >= _DETECTION, each.flux, np.nan))
        for name, each in lines.items()
    }
    n2 = logs.get("nii6584", missing) - logs.get("halpha", missing)
    r3 = logs.get("oiii5007", missing) - logs.get("hbeta", missing)
    above = r3 > 0.61 / np.minimum(n2 - 0.05, -1e-9) + 1.3
    return np.where(np.isnan(n2 + r3), (n2 > -0.2) | (r3 > 1.0), above)
