"""Write a simulated Test Group A of Shetty et al. 2013: python simulate_group_a.py OUTPUT.csv"""

import sys
from pathlib import Path

import pandas as pd

from skyprior_plugins.regression.mocks import TEST_GROUPS, simulate_test_group

output = Path(sys.argv[1])
output.parent.mkdir(parents=True, exist_ok=True)
pd.DataFrame(simulate_test_group("A", seed=2013)).to_csv(output, index=False)
print(f"Wrote {output}. The true slopes are {TEST_GROUPS['A'].slopes}, and every scatter is 0.1.")
