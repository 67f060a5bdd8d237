"""Both emission-line models written by hand, for NumPy or JAX, with Curti 2020 and Calzetti.

Fluxes are sampled as logs after dust, which removes their correlation with E(B-V).
A position is (metallicity, ebv, log fluxes), along its last axis.
"""

import tomllib
from importlib.resources import files

import numpy as np

LINES = ("oii3727", "hbeta", "oiii5007", "halpha", "nii6584")
K = 0.4 * np.log(10) * np.array([5.858, 4.598, 4.464, 3.326, 3.313])
CURTI = tomllib.loads((files("skyprior_plugins") / "lines/calibrations/curti2020.toml").read_text())
PRECISION = np.linalg.inv(np.log(10) ** 2 * np.array(CURTI["covariance"]["matrix"])[:3, :3])
FREE_LINES = {"default": [0, 1, 2, 4], "preset": [2, 4]}
MOST_DUST = {"default": 5.0, "preset": 0.8}


def log_ratio(xp, name, metallicity):
    coefficients = xp.asarray(CURTI["ratios"][name]["coefficients"][::-1])
    return np.log(10) * xp.polyval(coefficients, metallicity - 8.69)


def default(xp, position, flux, error):
    z, ebv, oii, hbeta, oiii, nii = (position[..., i] for i in range(6))
    halpha = hbeta + np.log(2.863) + (K[1] - K[3]) * ebv
    observed = xp.stack([oii, hbeta, oiii, halpha, nii], axis=-1)
    intrinsic = observed + K * ebv[..., None]
    pairs = {"R2": (0, 1), "R3": (2, 1), "N2": (4, 3)}
    residuals = xp.stack(
        [
            intrinsic[..., a] - intrinsic[..., b] - log_ratio(xp, n, z)
            for n, (a, b) in pairs.items()
        ],
        axis=-1,
    )
    density = -0.5 * xp.sum(((xp.exp(observed) - flux) / error) ** 2, axis=-1)
    density -= 0.5 * xp.sum(residuals @ PRECISION * residuals, axis=-1)
    return density - 2.5 * xp.log1p(((ebv - 0.2) / 0.2) ** 2 / 4)


def preset(xp, position, flux, error):
    z, ebv = position[..., 0], position[..., 1]
    oiii, nii = xp.exp(position[..., 2] + K[2] * ebv), xp.exp(position[..., 3] + K[4] * ebv)
    oii = oiii * xp.exp(-log_ratio(xp, "O32", z))
    total = oii + oiii * (1 + 1 / 2.98)
    hbeta, halpha = total * xp.exp(-log_ratio(xp, "R23", z)), nii * xp.exp(-log_ratio(xp, "N2", z))
    model = xp.stack([oii, hbeta, oiii, halpha, nii], axis=-1) * xp.exp(-K * ebv[..., None])
    zero = 0 * z
    fractions = xp.stack(
        [zero + 0.15, xp.hypot(0.06, 0.15 * oii / total), zero, zero + 0.16, zero], axis=-1
    )
    variance = error**2 + (np.log(10) * fractions * model) ** 2
    density = -0.5 * xp.sum((model - flux) ** 2 / variance + xp.log(variance), axis=-1)
    return density - xp.log(oiii * nii) - 2 * flux[2] / oiii - 2 * flux[4] / nii


def catalogue(table: dict) -> tuple[np.ndarray, np.ndarray]:
    flux, error = (np.transpose([table[line + end] for line in LINES]) for end in ("", "_err"))
    return flux, error


def start(name: str, flux: np.ndarray, error: np.ndarray) -> np.ndarray:
    return np.concatenate([[8.3, 0.3], np.log(np.maximum(flux, error))[FREE_LINES[name]]])
