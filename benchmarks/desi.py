"""Estimate a calibration's scatter covariance from DESI galaxies, and cross-validate it.

The galaxies are those of Scholte et al. 2025 (MNRAS 540, 1800), which have direct abundances.
It prints the [covariance] table of a calibration's file. docs/lines.md gives the method.
"""

import argparse
from pathlib import Path

import attrs
import numpy as np
from astropy.table import Table

import skyprior
from skyprior_plugins.lines import Calibration, Relations
from skyprior_plugins.lines.calibration import Covariance
from skyprior_plugins.lines.spectrum import BASIS, LINES

FOLDS = 5


def read(folder: Path) -> dict[str, np.ndarray]:
    """Medians and half 68% widths. The two files match by row."""
    abundances = Table.read(folder / "scholte2025_desi.fits")
    ratios = Table.read(folder / "scholte2025_desi_ratios.fits")
    sample = {"galaxy": np.array(abundances["TARGETID"])}
    columns = {"OH": (abundances, "OH")} | {n: (ratios, f"log{n}") for n in (*BASIS, "O32")}
    for name, (table, column) in columns.items():
        low, median, high = (np.ma.filled(table[f"{column}_p{p}"], np.nan) for p in (16, 50, 84))
        sample[name] = np.where(np.minimum(low, median) > -90, median, np.nan).astype(float)
        sample[f"{name}_err"] = (high - low).astype(float) / 2
    return {name: np.array(values) for name, values in sample.items()}


def usable(sample: dict, relations: Relations) -> dict:
    """Galaxies inside the calibration's range that have R2, R3 and N2."""
    keep = (sample["OH"] >= relations.lower) & (sample["OH"] <= relations.upper)
    return subset(sample, keep & np.isfinite(sample["R2"] + sample["R3"] + sample["N2"]))


def subset(sample: dict, keep: np.ndarray) -> dict:
    return {name: values[keep] for name, values in sample.items()}


def covariance(sample: dict, relations: Relations) -> Covariance:
    """The residuals' second moments about the calibration, less what measurement adds to them."""
    names = [name for name in BASIS if name in relations.ratios]
    sample = subset(sample, np.isfinite(sum(sample[name] for name in names)))
    abundance, step = sample["OH"], sample["OH_err"]
    residuals = np.array([sample[name] - relations.log_ratio(name, abundance) for name in names])
    # How far each predicted ratio moves for one sigma in the direct abundance.
    moves = (
        np.array(
            [
                relations.log_ratio(n, abundance + step) - relations.log_ratio(n, abundance - step)
                for n in names
            ]
        )
        / 2
    )
    noise = np.diag([np.mean(sample[f"{name}_err"] ** 2) for name in names])
    # R2 and R3 share H beta, which cancels in O32.
    noise[0, 1] = noise[1, 0] = (noise[0, 0] + noise[1, 1] - np.mean(sample["O32_err"] ** 2)) / 2
    matrix = (residuals @ residuals.T - moves @ moves.T) / len(abundance) - noise
    return Covariance(ratios=tuple(names), matrix=tuple(map(tuple, matrix.round(5).tolist())))


def as_fluxes(sample: dict) -> dict:
    """Fluxes relative to an exact H beta, with each ratio's error on its first line."""
    table = {"hbeta": np.ones(len(sample["OH"])), "hbeta_err": 1e-3}
    for name in ("R2", "R3", "N2"):
        line, other = BASIS[name]
        table[line] = LINES[other].factor * 10 ** sample[name]
        table[f"{line}_err"] = table[line] * np.log(10) * sample[f"{name}_err"]
    return table


def cross_validate(sample: dict, relations: Relations) -> dict[str, float]:
    """Fit each fold with the covariance of the others. A galaxy seen twice stays in one fold."""
    fold = np.unique(sample["galaxy"], return_inverse=True)[1] % FOLDS
    offsets, inside = [], []
    for index in range(FOLDS):
        held = subset(sample, fold == index)
        trained = attrs.evolve(
            relations, covariance=covariance(subset(sample, fold != index), relations)
        )
        model = {"name": "line-emission", "calibration": trained, "dereddened": True}
        table = skyprior.summary(skyprior.fit(model, as_fluxes(held), seed=index, quiet=True))
        offset = table["metallicity_median"].to_numpy() - held["OH"]
        sigma = (table["metallicity_q84"] - table["metallicity_q16"]).to_numpy() / 2
        offsets += list(offset)
        inside += list(np.abs(offset) < np.hypot(sigma, held["OH_err"]))
    return {
        "galaxies": len(offsets),
        "bias": np.mean(offsets),
        "spread": np.std(offsets),
        "inside": np.mean(inside),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds scholte2025_desi.fits and its _ratios file"
    )
    parser.add_argument("calibrations", nargs="*", default=["curti2020", "maiolino2008"])
    options = parser.parse_args()
    for name in options.calibrations:
        relations = skyprior.build(Calibration, name).relations()
        sample = usable(read(options.folder), relations)
        found = covariance(sample, relations)
        rows = "".join(f"    {list(row)},\n" for row in found.matrix)
        print(f"# {name}\n[covariance]\nratios = {list(found.ratios)}\nmatrix = [\n{rows}]")
        print(
            "#", {key: round(float(x), 3) for key, x in cross_validate(sample, relations).items()}
        )


if __name__ == "__main__":
    main()
