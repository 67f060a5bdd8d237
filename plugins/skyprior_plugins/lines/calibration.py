"""Strong-line calibrations: how line ratios follow metallicity, and how far they scatter."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from skyprior import Component, InputError, Interval, option, read_settings
from skyprior.lazy import Array, namespace
from skyprior_plugins.lines.spectrum import RATIOS


@attrs.frozen(kw_only=True)
class Ratio:
    """One ratio's relation."""

    coefficients: tuple[float, ...] = option("c0, c1, ... in log10 ratio = sum of cn x ** n.")
    scatter: tuple[float, ...] = option("In dex: one number, or one at each scatter_at.", above=0)


@attrs.frozen(kw_only=True)
class Covariance:
    """The scatter of several ratios together. The default model prefers it to each one's own."""

    ratios: tuple[str, ...] = option("The ratios, in the order of the rows.")
    matrix: tuple[tuple[float, ...], ...] = option("Their covariance, in dex squared.")

    def __attrs_post_init__(self) -> None:
        if [len(row) for row in self.matrix] != [len(self.ratios)] * len(self.ratios):
            raise InputError("'matrix' needs a row and a column for each of 'ratios'.")
        matrix = np.array(self.matrix)
        if not (
            matrix.size and np.allclose(matrix, matrix.T) and np.linalg.eigvalsh(matrix)[0] > 0
        ):
            raise InputError("'matrix' must be symmetric and positive definite.")


@attrs.frozen(kw_only=True)
class Relations:
    """A calibration's numbers, as its TOML file gives them."""

    citation: str = option("Where the numbers come from.", "")
    lower: float = option("The lowest valid 12 + log(O/H).")
    upper: float = option("The highest valid 12 + log(O/H).")
    origin: float = option("The polynomials are in x = 12 + log(O/H) - origin.")
    scatter_at: tuple[float, ...] = option("The metallicities of a varying scatter, rising.", ())
    ratios: dict[str, Ratio] = option(f"The relation of any of {', '.join(RATIOS)}.")
    covariance: Covariance | None = option("The ratios' joint scatter.", None)

    def __attrs_post_init__(self) -> None:
        Interval.between(self.lower, self.upper)
        if np.any(np.diff(self.scatter_at) <= 0):
            raise InputError("'scatter_at' must be in rising order.")
        for name, ratio in self.ratios.items():
            if name not in RATIOS:
                raise InputError(
                    f"there is no ratio {name!r}. The choices are {', '.join(RATIOS)}."
                )
            if not ratio.coefficients or len(ratio.scatter) not in (1, len(self.scatter_at) or 1):
                raise InputError(
                    f"[ratios.{name}] needs coefficients, and one scatter or one for each of "
                    "'scatter_at'."
                )

    @property
    def range(self) -> Interval:
        """Where the calibration is valid."""
        return Interval(self.lower, self.upper)

    def log_ratio(self, name: str, metallicity: Array) -> Array:
        """The log10 of a ratio."""
        value = 0 * metallicity
        for coefficient in reversed(self.ratios[name].coefficients):
            value = value * (metallicity - self.origin) + coefficient
        return value

    def scatter(self, name: str, metallicity: Array) -> Array:
        """A ratio's published scatter in dex: linear between the tabulated values, level beyond."""
        xp, values = namespace(metallicity), self.ratios[name].scatter
        scatter = values[0]
        for i in range(1, len(values)):
            start, end = self.scatter_at[i - 1 : i + 1]
            scatter += (values[i] - values[i - 1]) * xp.clip(
                (metallicity - start) / (end - start), 0, 1
            )
        return scatter

    def joint_scatter(self, names: Sequence[str]) -> Array:
        """The covariance of these ratios. Any that the matrix lacks scatter on their own."""
        joint = np.diag([np.mean(np.square(self.ratios[name].scatter)) for name in names])
        if self.covariance is not None:
            known = [i for i, name in enumerate(names) if name in self.covariance.ratios]
            rows = [self.covariance.ratios.index(names[i]) for i in known]
            joint[np.ix_(known, known)] = np.array(self.covariance.matrix)[np.ix_(rows, rows)]
        return joint


class Calibration(Component):
    """A named strong-line calibration."""

    kind = "calibration"

    @abstractmethod
    def relations(self) -> Relations:
        """Its numbers. `skyprior.read_settings(Relations, path)` reads them from a file."""


class _BuiltIn(Calibration):
    def relations(self) -> Relations:
        return read_settings(
            Relations, Path(__file__).parent / "calibrations" / f"{self.name}.toml"
        )


class Curti2020(_BuiltIn):
    """Direct-method abundances of SDSS stacks and galaxies; 12 + log(O/H) from 7.6 to 8.9."""

    name = "curti2020"
    citation = "Curti et al. 2020, MNRAS 491, 944"


class Maiolino2008(_BuiltIn):
    """Direct-method at low metallicity and photoionisation models at high; from 7.0 to 9.2."""

    name = "maiolino2008"
    citation = "Maiolino et al. 2008, A&A 488, 463"
