"""Write a simulated Test Group A of Shetty et al. 2013: python simulate_group_a.py OUTPUT.csv"""

import sys
from pathlib import Path

import pandas as pd

from skyprior_plugins.regression.mocks import GROUP_A_SLOPES, simulate_group_a

output = Path(sys.argv[1])
output.parent.mkdir(parents=True, exist_ok=True)
pd.DataFrame(simulate_group_a(seed=2013)).to_csv(output, index=False)
print(f"Wrote {output}. The true slopes are {GROUP_A_SLOPES}, and every scatter is 0.1.")
