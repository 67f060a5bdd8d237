"""Tables of a result, for people and for programs."""

import json
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from skyprior.errors import counted
from skyprior.lazy import Array
from skyprior.result import element_names, findings, settings, statistic
from skyprior.samples import QUANTILES
from skyprior.storage import PathLike, load

_MOST_OBJECTS_SHOWN = 20
_VERDICTS = {
    "pass": "TRUSTED: every check passed.",
    "warn": "TRUSTED, WITH WARNINGS.",
    "fail": "NOT TRUSTED: a check failed. Do not publish these numbers.",
}


def _opened(result: xr.DataTree | PathLike) -> xr.DataTree:
    return result if isinstance(result, xr.DataTree) else load(result)


def summary(result: xr.DataTree | PathLike) -> pd.DataFrame:
    """One row per parameter: mean, standard deviation, quantiles and convergence.

    For a catalogue, one row per object: quantiles, flags, and the reason for any missing fit.
    """
    result = _opened(result)
    if "objects" in result.children:
        return _object_table(result)
    blocks = []
    for variable in result["posterior"].data_vars.values():
        draws = variable.values.reshape(variable.sizes["chain"] * variable.sizes["draw"], -1)
        with np.errstate(invalid="ignore"):
            quantiles = np.quantile(draws, list(QUANTILES.values()), axis=0)
            columns = [draws.mean(axis=0), draws.std(axis=0, ddof=1), *quantiles]
        names = element_names(variable.isel(chain=0, draw=0))
        blocks.append(pd.DataFrame(np.transpose(columns), names, ["mean", "sd", *QUANTILES]))
    recorded = {
        str(name): statistic(result, name).values
        for name in np.asarray(result["convergence"]["statistic"])
    }
    return pd.concat(blocks).assign(**recorded).rename_axis("parameter")


def _object_table(result: xr.DataTree) -> pd.DataFrame:
    objects = result.children["objects"].to_dataset().to_dataframe()
    columns = {"fitted": objects.pop("fitted").to_numpy()}
    for name, variable in result["summary"].data_vars.items():
        for label, values in zip(QUANTILES, variable.values.T, strict=True):
            columns[f"{name}_{label.replace('.', 'p')}"] = values
    return pd.DataFrame(
        columns | {name: x.to_numpy() for name, x in objects.items()}, objects.index
    )


def _catalogue_text(result: xr.DataTree, everything: bool) -> list[str]:
    quantiles, objects = (result.children[name].to_dataset() for name in ("summary", "objects"))
    flags = [name for name, x in objects.data_vars.items() if x.dtype == bool and name != "fitted"]
    total = objects.sizes["object"]

    def estimate(name: str, index: int) -> tuple[str, str]:
        return _estimate(dict(zip(QUANTILES, quantiles[name].values[index], strict=True)))

    def remarks(index: int) -> str:
        raised = [str(flag) for flag in flags if objects[flag].values[index]]
        return ", ".join(filter(None, [*raised, str(objects["note"].values[index])]))

    if total == 1:
        rows = [[str(name), *estimate(str(name), 0)] for name in quantiles.data_vars]
        table = _aligned([["parameter", "median", "95% interval"], *rows])
        extras = [
            f"{name} = {x.item():.4g}"
            for name, x in objects.data_vars.items()
            if x.dtype == float
            and np.isfinite(x.item())
            and not str(name).endswith(("_mean", "_sd"))
        ]
        return [table, "\n".join([f"Flags: {remarks(0) or 'none'}", *extras])]
    names = [*map(str, json.loads(result.attrs["headline"]) or quantiles.data_vars)]
    fitted_first = np.argsort(~objects["fitted"].values, kind="stable")
    shown = np.arange(total) if everything else np.sort(fitted_first[:_MOST_OBJECTS_SHOWN])
    labels = objects["object"].values
    rows = [
        [str(labels[i]), *(cell for name in names for cell in estimate(name, i))] for i in shown
    ]
    header = ["object", *(cell for name in names for cell in (name, "95% interval"))]
    lines = _aligned([header, *rows]).split("\n")
    endings = ["flags", "", *map(remarks, shown)]
    table = "\n".join(f"{line}  {end}".rstrip() for line, end in zip(lines, endings, strict=True))
    counts = [[str(flag), f"{int(objects[flag].sum()):,}"] for flag in flags]
    more = f"{counted(total - len(shown), 'more object')}: use --all, or --output TABLE.csv."
    return [
        table,
        more if total > len(shown) else "",
        _aligned([["flag", "objects"], *counts]) if flags else "",
    ]


def summary_text(result: xr.DataTree | PathLike, *, everything: bool = False) -> str:
    """What `skyprior summary` prints: the verdict, the main table, and the other parameters."""
    result = _opened(result)
    if "objects" in result.children:
        parts = _catalogue_text(result, everything)
    else:
        parts = _posterior_text(result, everything)
    return "\n\n".join(part for part in [_heading(result), verdict_text(result), *parts] if part)


def _posterior_text(result: xr.DataTree, everything: bool) -> list[str]:
    table = summary(result)
    posterior = result.children["posterior"].to_dataset()
    headline = json.loads(result.attrs["headline"])
    others = [
        element
        for name, variable in posterior.data_vars.items()
        if everything or name not in headline
        if everything or variable.ndim == 2 or not headline
        for element in element_names(variable.isel(chain=0, draw=0))
    ]
    rows = [
        [name, *_estimate(row), f"{row.ess_bulk:.0f}", f"{row.rhat:.3f}" if "rhat" in row else "-"]
        for name, row in table.loc[others].iterrows()
    ]
    return [
        _headline_table(posterior, table, headline) if headline else "",
        _aligned([["parameter", "median", "95% interval", "ESS", "R-hat"], *rows]),
    ]


def verdict_text(result: xr.DataTree) -> str:
    """The verdict, and each finding that is not a pass with its remedy."""
    lines = [
        f"  {finding.status.upper()} {finding.check}: {finding.message} {finding.remedy}"
        for finding in findings(result)
        if finding.status != "pass"
    ]
    return "\n".join([_VERDICTS[result.attrs["verdict"]], *lines])


def _heading(result: xr.DataTree) -> str:
    record, sizes = result.attrs, result["posterior"].sizes
    preset = settings(result)["model"].get("preset")
    model = record["model"] + (f" (preset {preset})" if preset else "")
    rows = f"{record['rows_used']:,} of {counted(record['rows_read'], 'row')}"
    draws = f"{counted(sizes['chain'], 'chain')} of {sizes['draw']:,} draws"
    if "objects" in result.children:
        draws = f"sampler {settings(result)['sampler']['name']}"
    return f"{model}: {rows}, {draws}, seed {record['seed']}"


def _headline_table(posterior: xr.Dataset, table: pd.DataFrame, headline: dict[str, str]) -> str:
    first = posterior[next(iter(headline))]
    dim = first.dims[2]
    rows = [[str(dim), *(cell for name in headline for cell in (name, "95% interval"))]]
    for label in first[dim].values:
        cells = [_estimate(table.loc[f"{name}[{label}]"]) for name in headline]
        rows.append([str(label), *(cell for pair in cells for cell in pair)])
    cells = [_estimate(table.loc[name]) for name in headline.values()]
    rows.append(["(population)", *(cell for pair in cells for cell in pair)])
    return _aligned(rows)


def _estimate(row: Mapping[str, float]) -> tuple[str, str]:
    """The median and the 95% interval, to two significant figures of the 68% half-width."""
    median, low, high = rounded(
        [row["median"], row["q2.5"], row["q97.5"]], (row["q84"] - row["q16"]) / 2
    )
    return median, f"[{low}, {high}]"


def rounded(values: Array, uncertainty: float) -> list[str]:
    """Format numbers to two significant figures of their uncertainty."""
    largest = max(abs(value) for value in values)
    if not (0 < uncertainty < math.inf and 0 < largest < math.inf):
        return [f"{value:.6g}" for value in values]
    last_digit = math.floor(math.log10(uncertainty)) - 1
    if largest < 1e-3 or largest >= 1e6:
        digits = min(max(math.floor(math.log10(largest)) - last_digit, 1), 15)
        return [f"{value:.{digits}e}" for value in values]
    return [f"{value:z.{max(-last_digit, 0)}f}" for value in values]


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    from rich.cells import cell_len

    # A label's control characters would be acted on by the terminal.
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(cell_len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for label, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        lines.append("  ".join([label + " " * (widths[0] - cell_len(label)), *padded]))
    return "\n".join([lines[0], "-" * cell_len(lines[0]), *lines[1:]])
