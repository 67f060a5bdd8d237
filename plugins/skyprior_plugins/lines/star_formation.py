"""Star formation rates, in solar masses a year, from intrinsic line fluxes."""

import math

import numpy as np

from skyprior.lazy import Array, Arrays, namespace
from skyprior_plugins.lines.spectrum import OIII_DOUBLET_RATIO

CM_PER_MPC = 3.0856775814913673e24
_LIGHT_KM_PER_S = 299_792.458
_ZARITSKY = (9.265, -0.33, -0.202, -0.207, -0.333)
_ZARITSKY_LOG_R23_RANGE = (-0.5, 1.2)

RATES = {
    "sfr_oii": "SFR from [O II] (Kewley et al. 2004; Salpeter IMF).",
    "sfr_oii_abundance": "SFR from [O II], corrected for abundance (Kewley et al. 2004; Salpeter).",
    "sfr_halpha": "SFR from H alpha (Kennicutt & Evans 2012; Kroupa IMF).",
}


def luminosity_distance(redshift: Array, hubble_constant: float, omega_matter: float) -> Array:
    """In Mpc, for flat Lambda-CDM. astropy.cosmology agrees, but takes a second to import."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    half_span = np.log1p(redshift) / 2
    expansion = np.exp(np.multiply.outer(half_span, 1 + nodes))
    integral = half_span * (expansion / np.sqrt(omega_matter * (expansion**3 - 1) + 1) @ weights)
    return (1 + redshift) * _LIGHT_KM_PER_S / hubble_constant * integral


def luminosity_per_flux(distance: Array, flux_unit: float) -> Array:
    """In erg/s for each unit of the table's flux."""
    return 4 * math.pi * (distance * CM_PER_MPC) ** 2 * flux_unit


def rates(fluxes: Arrays, per_flux: Array) -> Arrays:
    """Each rate that these lines allow.

    Kewley's correction is on the abundance scale of Zaritsky et al. 1994, which lies well above
    the direct-method scale. So it takes their abundance from R23, not the fitted metallicity.
    """
    xp, oii = namespace(fluxes["oii3727"]), fluxes["oii3727"]
    r23 = (oii + fluxes["oiii5007"] * (1 + 1 / OIII_DOUBLET_RATIO)) / fluxes["hbeta"]
    log_r23 = xp.clip(xp.log10(r23), *_ZARITSKY_LOG_R23_RANGE)
    abundance = sum(coefficient * log_r23**power for power, coefficient in enumerate(_ZARITSKY))
    found = {
        "sfr_oii": 6.58e-42 * per_flux * oii,
        "sfr_oii_abundance": 7.9e-42 * per_flux * oii / (16.73 - 1.75 * abundance),
    }
    if "halpha" in fluxes:
        found["sfr_halpha"] = 10**-41.27 * per_flux * fluxes["halpha"]
    return found
