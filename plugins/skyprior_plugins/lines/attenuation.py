"""Attenuation curves: k = A(wavelength) / E(B-V)."""

from abc import abstractmethod

import attrs
import numpy as np

from skyprior import Component, InputError, option
from skyprior.lazy import Array


class Attenuation(Component):
    """A named attenuation curve."""

    kind = "attenuation curve"

    @abstractmethod
    def k(self, wavelengths: Array) -> Array:
        """Magnitudes per unit E(B-V), at rest wavelengths in angstroms; NaN where unknown."""


@attrs.frozen(kw_only=True)
class Calzetti(Attenuation):
    """The starburst attenuation curve."""

    name = "calzetti2000"
    citation = "Calzetti et al. 2000, ApJ 533, 682"

    r_v: float = option("A(V) / E(B-V).", 4.05, above=0)

    def k(self, wavelengths: Array) -> Array:
        import extinction

        return extinction.calzetti00(wavelengths, self.r_v, self.r_v)


@attrs.frozen(kw_only=True)
class Cardelli(Attenuation):
    """The Milky Way extinction curve."""

    name = "cardelli1989"
    citation = "Cardelli, Clayton & Mathis 1989, ApJ 345, 245"

    r_v: float = option("A(V) / E(B-V).", 3.1, above=0)

    def k(self, wavelengths: Array) -> Array:
        import extinction

        return extinction.ccm89(wavelengths, self.r_v, self.r_v)


@attrs.frozen(kw_only=True)
class Tabulated(Attenuation):
    """A curve from a TOML file, interpolated linearly in one over the wavelength."""

    wavelengths: tuple[float, ...] = option("In angstroms, rising.", above=0)
    values: tuple[float, ...] = option("k at each wavelength.")

    def __attrs_post_init__(self) -> None:
        if (
            not 2 <= len(self.wavelengths) == len(self.values)
            or min(np.diff(self.wavelengths)) <= 0
        ):
            raise InputError("give two or more rising 'wavelengths', and as many 'values'.")

    def k(self, wavelengths: Array) -> Array:
        return np.interp(
            -1 / wavelengths, -1 / np.array(self.wavelengths), self.values, np.nan, np.nan
        )
