"""The No-U-Turn sampler, from BlackJAX."""

import functools
from typing import Any, Literal, NamedTuple

import attrs

from skyprior import Draw, Sampler, Target, option
from skyprior.lazy import Array, jax, jnp

_FIRST_STEP_SIZE = 0.25
_LARGEST_DENSE = 20
_DEPTH = 10


class State(NamedTuple):
    """BlackJAX's states for the chain, the step size and the mass matrix."""

    chain: Any
    step_size: Any
    mass: Any
    steps: Array


def _two_stage(log_density: Any, kinetic_energy: Any) -> Any:
    """McLachlan's integrator: two gradients a step, for steps thrice as long on a Gaussian.

    BlackJAX's own unrolls the stages, which doubles the time to compile.
    """
    edge, gradient = 0.1931833275037836, jax.value_and_grad(log_density)

    def step(state: Any, step_size: Array) -> Any:
        def stage(state: Any, kick: Array) -> tuple[Any, None]:
            position = state.position + step_size / 2 * jax.grad(kinetic_energy)(state.momentum)
            value, slope = gradient(position)
            return type(state)(
                position, state.momentum + kick * step_size * slope, value, slope
            ), None

        state = state._replace(momentum=state.momentum + edge * step_size * state.logdensity_grad)
        return jax.lax.scan(stage, state, jnp.array([1 - 2 * edge, edge]))[0]

    return step


@attrs.frozen(kw_only=True)
class Nuts(Sampler):
    """The No-U-Turn sampler, for any model with a gradient.

    Warm-up has Stan's doubling windows. It runs inside `advance`, not through BlackJAX's driver,
    so that one compiled program serves both warm-up and sampling.
    """

    name = "nuts"
    cacheable = True
    citation = "Hoffman & Gelman 2014, JMLR 15, 1593; Cabezas et al. 2024, arXiv:2402.10797"

    target_accept: float = option(
        "The acceptance rate to tune for. Raise it to cure divergences.", 0.9, above=0, below=1
    )
    max_tree_depth: int | None = option(
        "At most 2 ** this steps a draw. By default 10; less for a nearly normal target.",
        None,
        at_least=1,
        at_most=15,
    )
    mass_matrix: Literal["auto", "diagonal", "dense"] = option(
        "Dense suits a few correlated parameters; auto asks the model.", "auto"
    )

    def _adapters(self, target: Target) -> tuple[Any, Any]:
        from blackjax.adaptation.metric_recipes import lookup_recipe
        from blackjax.adaptation.step_size import dual_averaging_adaptation

        advised = target.parameterisation.correlated and target.size <= _LARGEST_DENSE
        is_dense = advised if self.mass_matrix == "auto" else self.mass_matrix == "dense"
        # Using gradients as well as draws, the Fisher estimate settles within a few dozen steps.
        recipe = "welford_dense" if is_dense else "fisher_diag"
        return dual_averaging_adaptation(self.target_accept), lookup_recipe(recipe).build_core()

    def start(self, target: Target, position: Array, key: Array) -> State:
        import blackjax

        (start_step_size, _, _), (start_mass, _, _) = self._adapters(target)
        chain = blackjax.nuts.init(position, target.log_density)
        return State(chain, start_step_size(_FIRST_STEP_SIZE), start_mass(target.size), 0)

    def advance(self, target: Target, state: State, key: Array) -> tuple[State, Draw]:
        import blackjax

        warming = state.steps < self.warmup
        tuned = state.step_size
        step_size = jnp.exp(jnp.where(warming, tuned.log_step_size, tuned.log_step_size_avg))
        integrator, depth = blackjax.mcmc.integrators.velocity_verlet, self.max_tree_depth or _DEPTH
        is_short = target.parameterisation.nearly_normal and self.max_tree_depth is None
        if is_short:
            # Three such steps cross a standard normal. More would only swing back.
            integrator, depth = _two_stage, 2
        chain, info = blackjax.nuts.build_kernel(integrator)(
            key,
            state.chain,
            target.log_density,
            step_size,
            state.mass.inverse_mass_matrix,
            depth,
        )
        state = state._replace(chain=chain)
        if self.warmup:
            state = jax.lax.cond(
                warming,
                functools.partial(self._tune, target),
                lambda s, _: s,
                state,
                info.acceptance_rate,
            )
        stats = {
            "diverging": info.is_divergent,
            "energy": info.energy,
            "lp": chain.logdensity,
            "acceptance_rate": info.acceptance_rate,
            "step_size": step_size,
            "n_steps": info.num_integration_steps,
            "tree_depth": info.num_trajectory_expansions,
            "reached_max_treedepth": (info.num_trajectory_expansions >= depth) & (not is_short),
        }
        return state._replace(steps=state.steps + 1), Draw(chain.position, stats)

    def _tune(self, target: Target, state: State, acceptance_rate: Array) -> State:
        from blackjax.adaptation.window_adaptation import build_schedule

        (restart, update_step_size, settled), (_, update_mass, new_mass) = self._adapters(target)
        length = self.warmup
        first, last = length // 7, max(length // 6, min(2 * length // 5, 40))
        in_window, window_ends = build_schedule(length, first, last, first + 1)[state.steps]
        step_size = update_step_size(state.step_size, acceptance_rate)
        mass = jax.lax.cond(
            in_window,
            lambda: update_mass(state.mass, state.chain.position, state.chain.logdensity_grad),
            lambda: state.mass,
        )
        step_size, mass = jax.lax.cond(
            window_ends,
            lambda: (restart(settled(step_size)), new_mass(mass)),
            lambda: (step_size, mass),
        )
        return state._replace(step_size=step_size, mass=mass)
