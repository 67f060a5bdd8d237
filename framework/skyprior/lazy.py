"""JAX, imported on first use, so that a plugin can be listed and checked without it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

__all__ = ["Array", "Arrays", "Shape", "jax", "jnp", "namespace"]

Array: TypeAlias = Any
"""A NumPy array, a JAX array or a number."""

Arrays: TypeAlias = dict[str, Array]
Shape: TypeAlias = int | tuple[int, ...]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import jax
    import jax.numpy as jnp
else:
    jax = _LazyModule("jax")
    jnp = _LazyModule("jax.numpy")


def namespace(x: Array) -> Any:
    """`jax.numpy` for a JAX array, else `numpy`, which needs no compiling and is float64."""
    return np if isinstance(x, np.ndarray | np.generic | float | int) else jnp
