"""What the peer scripts share: reading the table, and judging when to stop.

A peer is called as `script TABLE.npz ESS` and prints one line of JSON. The time that it spends
working out its ESS is reported, so that the driver can take it off the peer's clock.
"""

import json
import sys
import time

import numpy as np


def table() -> dict[str, np.ndarray]:
    return dict(np.load(sys.argv[1]))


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
