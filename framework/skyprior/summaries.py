"""A result's estimates as data frames."""

import numpy as np
import pandas as pd
import xarray as xr

from skyprior.result import element_names, statistic
from skyprior.samples import QUANTILES
from skyprior.storage import PathLike, load


def opened(result: xr.DataTree | PathLike) -> xr.DataTree:
    return result if isinstance(result, xr.DataTree) else load(result)


def summary(result: xr.DataTree | PathLike) -> pd.DataFrame:
    """One row per parameter: mean, standard deviation, quantiles and convergence.

    For a catalogue, one row per object: quantiles, flags, and the reason for any missing fit.
    """
    result = opened(result)
    if "objects" in result.children:
        return _object_table(result)
    recorded = {
        str(name): statistic(result, name)
        for name in np.asarray(result["convergence"]["statistic"])
    }
    return (
        quantile_table(result.children["posterior"].to_dataset())
        .assign(**recorded)
        .rename_axis("parameter")
    )


def quantile_table(group: xr.Dataset) -> pd.DataFrame:
    blocks = []
    for variable in group.data_vars.values():
        draws = variable.values.reshape(variable.sizes["chain"] * variable.sizes["draw"], -1)
        with np.errstate(invalid="ignore"):
            quantiles = np.quantile(draws, list(QUANTILES.values()), axis=0)
            columns = [draws.mean(axis=0), draws.std(axis=0, ddof=1), *quantiles]
        names = element_names(variable.isel(chain=0, draw=0))
        blocks.append(pd.DataFrame(np.transpose(columns), names, ["mean", "sd", *QUANTILES]))
    return pd.concat(blocks)


def _object_table(result: xr.DataTree) -> pd.DataFrame:
    objects = result.children["objects"].to_dataset().to_dataframe()
    columns = {"fitted": objects.pop("fitted").to_numpy()}
    for name, variable in result["summary"].data_vars.items():
        for label, values in zip(QUANTILES, variable.values.T, strict=True):
            columns[f"{name}_{label.replace('.', 'p')}"] = values
    return pd.DataFrame(
        columns | {name: x.to_numpy() for name, x in objects.items()}, objects.index
    )
