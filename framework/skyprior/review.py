"""Run the diagnostics on a result."""

import json
from collections.abc import Callable, Iterable, Iterator

import attrs
from xarray import DataTree

from skyprior.diagnostic import Diagnostic, Finding
from skyprior.errors import listed
from skyprior.model import Model

_STOPS = {
    "warmup": (
        "Time ran out during warm-up, so these draws are not from the posterior.",
        "Raise sampler.max_seconds.",
    ),
    "max_seconds": (
        "Time ran out before every parameter met its targets.",
        "Raise sampler.max_seconds.",
    ),
    "max_draws": (
        "The cap on draws was reached before every parameter met its targets.",
        "Raise sampler.max_draws.",
    ),
    "memory": (
        "The limit on stored draws was reached before every parameter met its targets.",
        "Lower sampler.min_ess, or fit fewer groups at a time.",
    ),
}


def review(result: DataTree, model: Model, diagnostics: Iterable[Diagnostic]) -> Iterator[Finding]:
    """The framework's own findings, then the diagnostics', then the model's."""
    if (stop := result.attrs["stop_reason"]) in _STOPS:
        yield Finding("fail", *_STOPS[stop], check="stopping")
    if improper := json.loads(result.attrs["improper_priors"]):
        yield Finding(
            "warn",
            f"The prior is improper, as you allowed, for {listed(improper)}.",
            "Make sure that the posterior is proper: convergence does not show it.",
            check="priors",
        )
    for diagnostic in diagnostics:
        yield from _guarded(diagnostic.name, diagnostic.examine, result)
    yield from _guarded(model.name, model.review, result)


def _guarded(
    name: str, examine: Callable[[DataTree], Iterable[Finding]], result: DataTree
) -> list[Finding]:
    try:
        return [attrs.evolve(finding, check=name) for finding in examine(result)]
    except Exception as error:  # A faulty check must neither lose the draws nor pass them.
        remedy = "Report this to the plugin's author."
        return [Finding("fail", f"The check itself failed: {error!r}.", remedy, name)]
