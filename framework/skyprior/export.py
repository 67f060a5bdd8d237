"""Write a result's summary as a table."""

from pathlib import Path

import pandas as pd
from xarray import DataTree

from skyprior.errors import located, unknown
from skyprior.storage import PathLike, check_writable, write_whole
from skyprior.summaries import summary

_ASTROPY_FORMATS = {".ecsv": "ascii.ecsv", ".fits": "fits"}
_FORMULA = r"^(?=[=@\t\r]|[-+](?![\d.]+$))"


def write_table(result: DataTree | PathLike, path: PathLike, *, overwrite: bool = False) -> None:
    """Write `summary(result)` as CSV, ECSV or FITS, by the path's ending."""
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix != ".csv" and suffix not in _ASTROPY_FORMATS:
        with located(path):
            raise unknown("table format", suffix, [".csv", *_ASTROPY_FORMATS])
    check_writable(path, overwrite)
    table = summary(result).reset_index()
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]

    def writer(aside: Path) -> None:
        if suffix == ".csv":
            # A leading apostrophe keeps a spreadsheet from running a name as a formula.
            safe = {
                name: table[name].astype(object).replace(_FORMULA, "'", regex=True) for name in text
            }
            table.assign(**safe).to_csv(aside, index=False, na_rep="nan")
            return
        from astropy.table import Table

        columns = {name: table[name].to_numpy(str if name in text else None) for name in table}
        if suffix == ".fits":
            columns |= {
                name: [cell.encode("ascii", "backslashreplace") for cell in columns[name]]
                for name in text
            }
        Table(columns).write(str(aside), format=_ASTROPY_FORMATS[suffix])

    write_whole(writer, path, overwrite)
