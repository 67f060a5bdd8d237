"""The lines that the model knows, and how their intrinsic fluxes are tied to each other."""

from typing import NamedTuple

OIII_DOUBLET_RATIO = 2.98
"""5007 / 4959 (Storey & Zeippen 2000)."""


class Line(NamedTuple):
    """A line whose intrinsic flux is `factor` times that of `parent`.

    A doublet is fitted as its sum, and may be given as its `components`.
    """

    label: str
    wavelength: float
    parent: str
    factor: float = 1.0
    components: tuple[str, ...] = ()


# Wavelengths are in air, in angstroms. Balmer ratios are for case B at 10,000 K.
LINES = {
    "oii3727": Line("[O II] 3726 + 3729", 3727.0, "oii3727", components=("oii3726", "oii3729")),
    "neiii3869": Line("[Ne III] 3869", 3868.8, "neiii3869"),
    "hdelta": Line("H delta", 4101.7, "hbeta", 0.259),
    "hgamma": Line("H gamma", 4340.5, "hbeta", 0.468),
    "hbeta": Line("H beta", 4861.3, "hbeta"),
    "oiii4959": Line("[O III] 4959", 4958.9, "oiii5007", 1 / OIII_DOUBLET_RATIO),
    "oiii5007": Line("[O III] 5007", 5006.8, "oiii5007"),
    "halpha": Line("H alpha", 6562.8, "hbeta", 2.863),
    "nii6584": Line("[N II] 6584", 6583.5, "nii6584"),
    "sii6724": Line("[S II] 6717 + 6731", 6723.6, "sii6724", components=("sii6717", "sii6731")),
}

BASIS = {
    "R2": ("oii3727", "hbeta"),
    "R3": ("oiii5007", "hbeta"),
    "N2": ("nii6584", "halpha"),
    "S2": ("sii6724", "halpha"),
    "Ne3O2": ("neiii3869", "oii3727"),
}
"""The independent ratios of the default model: each sets its first line from its second."""

RATIOS = (*BASIS, "R23", "O32")
