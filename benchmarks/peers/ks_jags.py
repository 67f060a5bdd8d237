"""Shetty et al. 2013 as the paper ran it: equations 6-28, literally, in JAGS. One chain a core.

JAGS is too slow to wait for, so it runs STEPS steps and reports the time that sampling took.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import common
import numpy as np

MODEL = """model {
  for (i in 1:rows) {
    x[i] ~ dnorm(true_x[i], 1 / x_err[i]^2)
    true_x[i] ~ dnorm(centre[group[i]], x_precision[group[i]])
    y[i] ~ dnorm(true_y[i], 1 / y_err[i]^2)
    true_y[i] ~ dnorm(intercept[group[i]] + slope[group[i]] * true_x[i], y_precision[group[i]])
  }
  for (j in 1:groups) {
    intercept[j] ~ dnorm(mu[1], tau[1])
    slope[j] ~ dnorm(mu[2], tau[2])
    centre[j] ~ dnorm(mu[3], tau[3])
    x_precision[j] ~ dgamma(m[1]^2 / d[1]^2, m[1] / d[1]^2)
    y_precision[j] ~ dgamma(m[2]^2 / d[2]^2, m[2] / d[2]^2)
  }
  for (k in 1:3) { mu[k] ~ dnorm(0, 0.01); tau[k] ~ dgamma(0.1, 0.1) }
  for (k in 1:2) { m[k] ~ dgamma(1, 0.1); d[k] ~ dgamma(1, 0.1) }
}"""
MONITORED = ("intercept", "slope", "centre", "x_precision", "y_precision", "mu", "tau", "m", "d")
CHAINS, STEPS, BURN_IN, KEPT = len(os.sched_getaffinity(0)), int(os.environ["STEPS"]), 1000, 2500


def dump(values: dict) -> str:
    return "".join(f'"{k}" <- c({",".join(map(str, np.ravel(v)))})\n' for k, v in values.items())


def run(folder: Path, steps: int) -> float:
    monitors = "".join(f"monitor {name}, thin({STEPS // KEPT})\n" for name in MONITORED)
    began, processes = time.perf_counter(), []
    for chain in range(CHAINS):
        start = dump({"true_x": table["x"], "true_y": table["y"]})
        seed = int(os.environ["SEED"]) * CHAINS + chain + 1
        start += f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n'
        (folder / f"start{chain}.R").write_text(start)
        (folder / f"{chain}.cmd").write_text(
            'model in "model.bug"\ndata in "data.R"\ncompile\n'
            f'parameters in "start{chain}.R"\ninitialize\nupdate {BURN_IN}\n'
            + (f"{monitors}update {steps}\ncoda *, stem(out{chain})\n" if steps else "")
        )
        command = ["jags", f"{chain}.cmd"]
        processes.append(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL))
    if any(process.wait() for process in processes):
        raise SystemExit("JAGS failed")
    return time.perf_counter() - began


table, judge = common.table(), common.Judge()
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    sizes = {"rows": len(table["x"]), "groups": table["group"].max() + 1}
    (folder / "model.bug").write_text(MODEL)
    (folder / "data.R").write_text(dump(table | sizes | {"group": table["group"] + 1}))
    setting_up, whole = run(folder, 0), run(folder, STEPS)
    chains = [np.loadtxt(folder / f"out{chain}chain1.txt")[:, 1] for chain in range(CHAINS)]
judge.satisfied(np.array([chain.reshape(-1, KEPT).T for chain in chains]))
scaled = setting_up + (whole - setting_up) * judge.target / judge.ess
judge.report(scaled_seconds=scaled, draws=CHAINS * STEPS)
