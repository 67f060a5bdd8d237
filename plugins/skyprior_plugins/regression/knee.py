"""A coordinate for standard deviations that may be zero. Works in NumPy and in JAX."""

from typing import NamedTuple

import numpy as np

from skyprior import Bounds
from skyprior.lazy import Array, namespace


class Knee(NamedTuple):
    """Standard deviations, as angles: asinh(value / knee).

    Data can tell one from zero only above about its knee. In its log, the likelihood would rise
    there as a wall, which makes NUTS diverge.
    """

    knee: Array
    bounds: Bounds

    @classmethod
    def of(cls, knee: Array, lower: Array, upper: Array) -> "Knee":
        """From the range of the values themselves."""
        return cls(np.asarray(knee), Bounds.of(*np.arcsinh(np.divide([lower, upper], knee))))

    def values(self, angle: Array) -> tuple[Array, Array]:
        """The values at these angles, and their slopes in the angle."""
        grown = namespace(angle).expm1(angle)
        shrunk = 1 / (1 + grown)
        sinh = 0.5 * grown * (1 + shrunk)
        return self.knee * sinh, self.knee * (sinh + shrunk)
