import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from skyprior.convergence import STATISTICS, convergence


def autoregressive(memory, shape, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape), axis=1)


@given(
    st.floats(-0.6, 0.9),
    st.integers(2, 5),
    st.integers(200, 601),
    st.booleans(),
    st.integers(0, 99),
)
def test_statistics_match_arviz(memory, chains, length, with_ties, seed):
    draws = np.exp(autoregressive(memory, (chains, length), seed) / 3)
    draws = np.repeat(draws, 2, axis=1) if with_ties else draws
    ours = dict(zip(STATISTICS, convergence(draws[..., None])[:, 0], strict=True))
    assert ours["rhat"] == pytest.approx(array_stats.rhat(draws), abs=2e-4)
    assert ours["ess_bulk"] == pytest.approx(array_stats.ess(draws, method="bulk"), rel=0.01)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    assert ours["ess_tail"] == pytest.approx(tail, rel=0.01)
    assert ours["mcse_mean"] == pytest.approx(array_stats.mcse(draws, method="mean"), rel=0.01)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_autocorrelation_time_of_an_autoregressive_process(memory):
    times = convergence(autoregressive(memory, (4, 20_000, 3)))[STATISTICS.index("autocorr_time")]
    np.testing.assert_allclose(times, (1 + memory) / (1 - memory), rtol=0.15)


def test_parameters_are_judged_alone_whatever_the_batch():
    draws = autoregressive(0.3, (4, 500, 150))
    draws[0, 0, 70] = np.nan
    together = convergence(draws)
    assert np.flatnonzero(np.isnan(together).any(axis=0)).tolist() == [70]
    np.testing.assert_allclose(together[:, 71:72], convergence(draws[..., 71:72]))
