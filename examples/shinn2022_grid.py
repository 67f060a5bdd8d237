"""The mock-data tests of Shinn 2022: how the flux prior decides the dust, and so the SFR."""

import itertools

import numpy as np
import pandas as pd

import skyprior
from skyprior_plugins.lines import Calibration
from skyprior_plugins.lines.mocks import shinn_mock

PRIORS = {
    "flat": {"flux_prior": "flat"},
    "inverse gamma, shape 1": {"flux_prior": "inverse-gamma", "flux_prior_shape": 1},
    "inverse gamma, shape 2": {"flux_prior": "inverse-gamma", "flux_prior_shape": 2},
}
metallicity, ebv = np.array(list(itertools.product([8.0, 8.5], [0.1, 0.3, 0.5]))).T

blocks = []
for calibration, label in itertools.product(["maiolino2008", "curti2020"], PRIORS):
    mock = shinn_mock(skyprior.build(Calibration, calibration).relations(), metallicity, ebv)
    model = {"name": "line-emission", "preset": "shinn2022", "calibration": calibration}
    result = skyprior.fit(
        model | PRIORS[label], mock, sampler={"min_ess": 10_000}, seed=1, quiet=True
    )
    fitted = skyprior.summary(result)
    columns = {
        "calibration": calibration,
        "flux prior": label,
        "true Z": metallicity,
        "true E(B-V)": ebv,
        "Z": fitted["metallicity_median"],
        "E(B-V)": fitted["ebv_median"],
        # The SFR is proportional to the [O II] reddening factor, which is exponential in E(B-V).
        "SFR / true": fitted["reddening_oii3727_median"] ** (1 - ebv / fitted["ebv_median"]),
    }
    blocks.append(pd.DataFrame(columns))

table = pd.concat(blocks)
print(table.to_string(index=False, float_format="{:.2f}".format))
cases = table.set_index(["calibration", "true Z", "true E(B-V)", "flux prior"]).sort_index()
excess = cases.loc[("curti2020", 8.0, 0.1), "SFR / true"]
drop = excess["flat"] / excess["inverse gamma, shape 1"]
print(
    f"\nAt E(B-V) = 0.1, the inverse gamma cuts the flat prior's SFR overestimate {drop:.1f}-fold."
)
