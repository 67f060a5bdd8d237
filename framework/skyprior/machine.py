"""What this process runs on."""

import functools
import os
import platform
from importlib import import_module
from importlib.metadata import version


def cores() -> int:
    """The cores allotted to this process, which a batch system may keep below the node's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def versions() -> dict[str, str]:
    """The versions of everything that the draws depend on."""
    loaded = {
        name: import_module(name).__version__ for name in ("skyprior", "numpy", "jax", "jaxlib")
    }
    return {"python": platform.python_version(), **loaded, "blackjax": version("blackjax")}
