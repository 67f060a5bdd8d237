"""What the peer scripts share: reading the table, and judging when to stop.

A peer is called as `script TABLE ESS` and prints one line of JSON. The time that it spends
working out its ESS is reported, so that the driver can take it off the peer's clock.
"""

import json
import sys
import time

import numpy as np


def table() -> dict[str, np.ndarray]:
    """The same file that skyprior reads."""
    if sys.argv[1].endswith(".csv"):
        import pandas as pd

        columns = {name: values.to_numpy() for name, values in pd.read_csv(sys.argv[1]).items()}
    else:
        from astropy.table import Table

        rows = Table.read(sys.argv[1], format="ascii.mrt")
        rows = rows[~(rows["logHI"].mask | rows["logH2"].mask | rows["logSFR"].mask)]
        names = {
            "group": "Name",
            "x": "logH2",
            "x_err": "e_logH2",
            "y": "logSFR",
            "y_err": "elogSFR",
        }
        columns = {role: np.array(rows[name]) for role, name in names.items()}
    if "group" in columns:
        columns["group"] = np.unique(columns["group"], return_inverse=True)[1]
    return columns


class Judge:
    def __init__(self) -> None:
        self.target, self.ess, self.seconds = float(sys.argv[2]), 0.0, 0.0

    def satisfied(self, draws: np.ndarray) -> bool:
        """Whether draws shaped (chain, draw, parameter) reach the bulk ESS."""
        began = time.perf_counter()
        from skyprior.convergence import STATISTICS, convergence

        self.ess = float(np.nan_to_num(convergence(draws)[STATISTICS.index("ess_bulk")]).min())
        self.seconds += time.perf_counter() - began
        return self.ess >= self.target

    def report(self, **more: float) -> None:
        print(json.dumps({"ess": self.ess, "off_clock": self.seconds, **more}))


def side_by_side(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.reshape(a, (*a.shape[:2], -1)) for a in arrays], axis=2)
