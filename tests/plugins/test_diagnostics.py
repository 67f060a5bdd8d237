import json

import numpy as np
import pytest
import xarray as xr

from skyprior.convergence import STATISTICS, convergence
from skyprior_plugins import diagnostics
from skyprior_plugins.samplers import Nuts

NOISE = np.random.default_rng(0).normal(size=(4, 1000))
WANDERING = np.cumsum(NOISE, axis=1)
MIXING = [
    diagnostics.RHat,
    diagnostics.Ess,
    diagnostics.Autocorrelation,
    diagnostics.MonteCarloError,
]


def result(draws=NOISE, **stats):
    dims = ("chain", "draw")
    tree = {
        "/": xr.Dataset(attrs={"config": json.dumps({"sampler": Nuts().describe()})}),
        "posterior": xr.Dataset({"a": (dims, draws)}),
        "sample_stats": xr.Dataset({name: (dims, values) for name, values in stats.items()}),
        "convergence": xr.Dataset(
            {"a": ("statistic", convergence(draws[..., None])[:, 0])},
            {"statistic": list(STATISTICS)},
        ),
    }
    return xr.DataTree.from_dict(tree)


def statuses(diagnostic, tree):
    found = list(diagnostic().examine(tree))
    assert all(finding.remedy for finding in found if finding.status != "pass")
    return {finding.status for finding in found}


@pytest.mark.parametrize("diagnostic", MIXING)
def test_independent_draws_pass_and_a_random_walk_does_not(diagnostic):
    assert statuses(diagnostic, result()) == {"pass"}
    assert "pass" not in statuses(diagnostic, result(WANDERING))


@pytest.mark.parametrize("diagnostic", MIXING)
@pytest.mark.parametrize("fault", ["nan", "infinite", "one frozen", "all frozen"])
def test_nan_and_frozen_chains_fail(diagnostic, fault):
    draws = NOISE.copy()
    where = {"one frozen": 0, "all frozen": ...}.get(fault, (1, 5))
    draws[where] = {"nan": np.nan, "infinite": np.inf}.get(fault, 0.0)
    assert statuses(diagnostic, result(draws)) == {"fail"}


def test_a_chain_in_another_place_or_of_another_width_fails_r_hat():
    other = np.array([[1], [0], [0], [0]])
    assert statuses(diagnostics.RHat, result(NOISE + other)) == {"fail"}
    assert statuses(diagnostics.RHat, result(NOISE * (1 + 2 * other))) == {"fail"}


@pytest.mark.parametrize(("count", "status"), [(0, "pass"), (1, "warn"), (40, "fail")])
def test_divergences(count, status):
    diverging = (np.arange(4000) < count).reshape(4, -1)
    assert statuses(diagnostics.Divergences, result(diverging=diverging)) == {status}


@pytest.mark.parametrize(("reached", "status"), [(False, "pass"), (True, "warn"), (np.nan, "warn")])
def test_tree_depth(reached, status):
    assert statuses(
        diagnostics.TreeDepth, result(reached_max_treedepth=np.full((4, 1000), reached))
    ) == {status}


@pytest.mark.parametrize(
    ("energy", "status"), [(NOISE, "pass"), (WANDERING, "fail"), (NOISE * np.nan, "fail")]
)
def test_bfmi(energy, status):
    assert statuses(diagnostics.Bfmi, result(energy=energy)) == {status}


@pytest.mark.parametrize(
    "diagnostic", [diagnostics.Divergences, diagnostics.TreeDepth, diagnostics.Bfmi]
)
def test_hamiltonian_checks_say_nothing_about_other_samplers(diagnostic):
    assert statuses(diagnostic, result()) == set()
