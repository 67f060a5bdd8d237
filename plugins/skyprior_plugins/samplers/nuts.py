"""The No-U-Turn sampler, from BlackJAX."""

from typing import Any, Literal, NamedTuple

import attrs

from skyprior import Draw, Sampler, Target, option
from skyprior.lazy import Array, jax, jnp

_FIRST_STEP_SIZE = 0.25


class State(NamedTuple):
    """BlackJAX's states for the chain, the step size and the mass matrix."""

    chain: Any
    step_size: Any
    mass: Any
    steps: Array


@attrs.frozen(kw_only=True)
class Nuts(Sampler):
    """The No-U-Turn sampler, for any model with a gradient.

    Warm-up follows Stan's windows. It runs inside `advance`, not through BlackJAX's own driver,
    so that one compiled program serves both warm-up and sampling.
    """

    name = "nuts"
    cacheable = True
    citation = (
        "Hoffman & Gelman 2014, JMLR 15, 1593; BlackJAX: Cabezas et al. 2024, arXiv:2402.10797"
    )

    target_accept: float = option(
        "The acceptance rate to tune for. Raise it to cure divergences.", 0.9, above=0, below=1
    )
    max_tree_depth: int = option(
        "A draw takes at most 2 ** max_tree_depth steps.", 10, at_least=1, at_most=15
    )
    mass_matrix: Literal["diagonal", "dense"] = option(
        "Use dense for a few strongly correlated parameters.", "diagonal"
    )

    def _adapters(self) -> tuple[Any, Any]:
        from blackjax.adaptation.mass_matrix import mass_matrix_adaptation
        from blackjax.adaptation.step_size import dual_averaging_adaptation

        return (
            dual_averaging_adaptation(self.target_accept),
            mass_matrix_adaptation(self.mass_matrix == "diagonal"),
        )

    def start(self, target: Target, position: Array, key: Array) -> State:
        import blackjax

        (start_step_size, _, _), (start_mass, _, _) = self._adapters()
        chain = blackjax.nuts.init(position, target.log_density)
        return State(chain, start_step_size(_FIRST_STEP_SIZE), start_mass(target.size), 0)

    def advance(self, target: Target, state: State, key: Array) -> tuple[State, Draw]:
        import blackjax

        warming = state.steps < self.warmup
        tuned = state.step_size
        step_size = jnp.exp(jnp.where(warming, tuned.log_step_size, tuned.log_step_size_avg))
        chain, info = blackjax.nuts.build_kernel()(
            key,
            state.chain,
            target.log_density,
            step_size,
            state.mass.inverse_mass_matrix,
            self.max_tree_depth,
        )
        state = state._replace(chain=chain)
        if self.warmup:
            state = jax.lax.cond(warming, self._tune, lambda s, _: s, state, info.acceptance_rate)
        stats = {
            "diverging": info.is_divergent,
            "energy": info.energy,
            "lp": chain.logdensity,
            "acceptance_rate": info.acceptance_rate,
            "step_size": step_size,
            "n_steps": info.num_integration_steps,
            "tree_depth": info.num_trajectory_expansions,
        }
        return state._replace(steps=state.steps + 1), Draw(chain.position, stats)

    def _tune(self, state: State, acceptance_rate: Array) -> State:
        from blackjax.adaptation.window_adaptation import build_schedule

        (restart, update_step_size, settled), (_, update_mass, new_mass) = self._adapters()
        in_window, window_ends = build_schedule(self.warmup)[state.steps]
        step_size = update_step_size(state.step_size, acceptance_rate)
        mass = jax.lax.cond(
            in_window, update_mass, lambda mass, _: mass, state.mass, state.chain.position
        )
        step_size, mass = jax.lax.cond(
            window_ends,
            lambda: (restart(settled(step_size)), new_mass(mass)),
            lambda: (step_size, mass),
        )
        return state._replace(step_size=step_size, mass=mass)
