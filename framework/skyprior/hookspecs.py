"""The whole hook contract. Hooks register components and watch a run; they do no numerics."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from skyprior.component import Component

hookspec = pluggy.HookspecMarker("skyprior")
hookimpl = pluggy.HookimplMarker("skyprior")


@hookspec
def skyprior_components() -> Iterable[type["Component"]]:
    """Return the Model, Prior, Sampler and Diagnostic classes that this plugin offers."""
    return []
