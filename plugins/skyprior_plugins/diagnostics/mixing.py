"""Whether the chains agree, and hold enough independent draws."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import attrs

import skyprior
from skyprior import Diagnostic, Finding, option

if TYPE_CHECKING:
    from pandas import Series
    from xarray import DataTree

_VEHTARI = "Vehtari et al. 2021, Bayesian Analysis 16, 667"
_STUCK = (
    "A chain never moved, or a draw is not finite. Raise sampler.warmup, and check that the "
    "priors suit the scale of the data."
)
_LONGER = "Sample for longer: raise sampler.min_ess, and any cap that was reached."


def _judge(
    what: str,
    values: "Series",
    bound: Literal["at most", "at least"],
    warn: float,
    fail: float,
    remedy: str,
    form: str = ".3g",
) -> Iterator[Finding]:
    """Judge the worst parameter against the limits for a warning and for a failure."""
    if values.empty:
        return
    if values.isna().any():
        yield Finding("fail", f"{what} is undefined for {values.isna().idxmax()}.", _STUCK)
        return
    sign = 1 if bound == "at most" else -1
    worst = (sign * values).idxmax()
    value = (sign * values).max()
    seen = f"{what} is {sign * value:{form}} for {worst}"
    if value > sign * fail:
        yield Finding("fail", f"{seen}; it must be {bound} {fail:g}.", remedy)
    elif value > sign * warn:
        yield Finding("warn", f"{seen}; it should be {bound} {warn:g}.", remedy)
    else:
        yield Finding("pass", f"{seen}, the worst parameter.")


@attrs.frozen(kw_only=True)
class RHat(Diagnostic):
    """Rank-normalised split R-hat: do the chains agree with each other?"""

    name = "r-hat"
    citation = _VEHTARI

    warn_above: float = option("The value that earns a warning.", 1.01, above=1)
    fail_above: float = option(
        "The value that fails, whatever the sampler's target.", 1.05, above=1
    )

    def examine(self, result: "DataTree") -> Iterator[Finding]:
        fail = min(self.fail_above, skyprior.settings(result)["sampler"].get("max_rhat", math.inf))
        remedy = "Sample for longer. If it persists, the posterior may have several modes."
        values = skyprior.statistic(result, "rhat")
        yield from _judge("R-hat", values, "at most", self.warn_above, fail, remedy, ".3f")


@attrs.frozen(kw_only=True)
class Ess(Diagnostic):
    """Effective sample size, in the bulk and in the tails, against the sampler's targets."""

    name = "ess"
    citation = _VEHTARI

    warn_below: float = option("The value that earns a warning.", 400, above=0)
    fail_below: float = option("The value that fails, whatever the sampler's target.", 50, above=0)

    def examine(self, result: "DataTree") -> Iterator[Finding]:
        sampler = skyprior.settings(result)["sampler"]
        for part, target in (
            ("bulk", sampler["min_ess"]),
            ("tail", sampler.get("min_tail_ess", 0)),
        ):
            values, fail = skyprior.statistic(result, f"ess_{part}"), max(self.fail_below, target)
            what = f"The {part} ESS"
            yield from _judge(what, values, "at least", self.warn_below, fail, _LONGER, ".0f")


@attrs.frozen(kw_only=True)
class Autocorrelation(Diagnostic):
    """Integrated autocorrelation time: is each chain many times longer than it?"""

    name = "autocorrelation"

    min_lengths: float = option("Autocorrelation times that a chain should span.", 50, above=0)

    def examine(self, result: "DataTree") -> Iterator[Finding]:
        draws = result["posterior"].sizes["draw"]
        values = skyprior.statistic(result, "autocorr_time")
        what = "The autocorrelation time, in draws,"
        yield from _judge(what, values, "at most", draws / self.min_lengths, draws / 5, _LONGER)


@attrs.frozen(kw_only=True)
class MonteCarloError(Diagnostic):
    """Monte Carlo error of each mean, as a share of the posterior's standard deviation."""

    name = "monte-carlo-error"

    warn_above: float = option("The share that earns a warning.", 0.05, above=0)

    def examine(self, result: "DataTree") -> Iterator[Finding]:
        sizes = result["posterior"].sizes
        share = (
            skyprior.statistic(result, "autocorr_time") / sizes["chain"] / sizes["draw"]
        ) ** 0.5
        what = "The Monte Carlo error, in posterior standard deviations,"
        yield from _judge(what, share, "at most", self.warn_above, math.inf, _LONGER, ".3f")
