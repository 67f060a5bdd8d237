"""Section 3 of Shetty et al. 2013: Bayesian and least-squares slopes against the truth."""

import numpy as np
import pandas as pd

import skyprior
from skyprior_plugins.regression.mocks import TEST_GROUPS, simulate_test_group

tables = {}
for name, truth in TEST_GROUPS.items():
    model = {"name": "ks-hierarchy", "preset": "shetty2013"}
    result = skyprior.fit(model, simulate_test_group(name, seed=2013), seed=1, quiet=True)
    posterior = result.posterior
    slopes = np.dstack([posterior.slope_mean, posterior.slope])
    low, median, high = np.quantile(slopes, [0.025, 0.5, 0.975], axis=(0, 1))
    table = {
        "true": [np.mean(truth.slopes), *truth.slopes],
        "Bayes": median,
        "2.5%": low,
        "97.5%": high,
    }
    # The first row of least squares pools all galaxies.
    table |= dict(zip(result["ols"].method.values, result["ols"].slope.values.T, strict=True))
    table["y|x error"] = result["ols"].slope_err.values[:, 0]
    tables[name] = pd.DataFrame(table, ["(population)", *posterior.group.values])
    print(f"Test Group {name}\n{tables[name].round(2)}\n")
