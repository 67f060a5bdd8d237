"""Signs that a Hamiltonian sampler could not explore the posterior."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs
import numpy as np

from skyprior import Diagnostic, Finding, option
from skyprior.lazy import Array

if TYPE_CHECKING:
    from xarray import DataTree

_BETANCOURT = "Betancourt 2017, arXiv:1701.02434"


def _recorded(result: "DataTree", name: str) -> Array | None:
    stats = result["sample_stats"]
    return stats[name].values if name in stats else None


@attrs.frozen(kw_only=True)
class Divergences(Diagnostic):
    """Divergent steps, which mark a part of the posterior that the sampler cannot enter."""

    name = "divergences"
    citation = _BETANCOURT

    fail_above: float = option("The share of draws that fails; any warns.", 0.001, at_least=0)

    def examine(self, result: "DataTree") -> Iterator[Finding]:
        if (diverging := _recorded(result, "diverging")) is None:
            return
        count = np.count_nonzero(diverging)
        message = f"{count:,} of {diverging.size:,} draws diverged."
        remedy = "Raise sampler.target_accept to 0.95 or 0.99, or tighten the vaguest priors."
        if count == 0:
            yield Finding("pass", message)
        else:
            serious = count > self.fail_above * diverging.size
            yield Finding("fail" if serious else "warn", message, remedy)


@attrs.frozen(kw_only=True)
class TreeDepth(Diagnostic):
    """Draws cut short by the cap on tree depth, which slows a run but does not bias it."""

    name = "tree-depth"

    warn_above: float = option("The share of draws that earns a warning.", 0.01, at_least=0)

    def examine(self, result: "DataTree") -> Iterator[Finding]:
        if (reached := _recorded(result, "reached_max_treedepth")) is None:
            return
        share = np.mean(reached)
        message = f"{share:.1%} of draws reached the cap on tree depth."
        if share <= self.warn_above:
            yield Finding("pass", message)
        else:
            remedy = 'Raise sampler.max_tree_depth, or try sampler.mass_matrix = "dense".'
            yield Finding("warn", message, remedy)


@attrs.frozen(kw_only=True)
class Bfmi(Diagnostic):
    """Bayesian fraction of missing information: can each chain reach every energy level?"""

    name = "bfmi"
    citation = _BETANCOURT

    warn_below: float = option("The value that earns a warning.", 0.3, above=0)
    fail_below: float = option("The value that fails.", 0.1, at_least=0)

    def examine(self, result: "DataTree") -> Iterator[Finding]:
        if (energy := _recorded(result, "energy")) is None:
            return
        with np.errstate(all="ignore"):
            lowest = np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1, ddof=1))
        message = f"The lowest BFMI of any chain is {lowest:.2f}."
        if lowest >= self.warn_below:
            yield Finding("pass", message)
        else:
            remedy = "The tails may be poorly explored: tighten heavy-tailed or vague priors."
            yield Finding("warn" if lowest >= self.fail_below else "fail", message, remedy)
