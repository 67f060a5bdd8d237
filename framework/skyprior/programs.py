"""A sampler and a target, compiled into the two programs that the run loop calls."""

import contextlib
import copy
import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from skyprior import tuning
from skyprior.compilation import cached
from skyprior.errors import InputError
from skyprior.fingerprint import fingerprint
from skyprior.lazy import Array, Arrays
from skyprior.objects import Objects
from skyprior.sampler import Sampler, WeightedSampler
from skyprior.target import Target

CHUNK = 100
"""Steps in one call of compiled code. Stopping and progress happen between chunks."""

_STARTING_TRIES = 100
_STARTING_RANGE = 2.0


class Programs:
    """Start and advance chains. States are flat lists of arrays, so they need no sampler code."""

    def __init__(self, target: Target, sampler: Sampler) -> None:
        self.target, self.sampler = target, sampler
        try:
            self._device = jax.devices(sampler.device)[0]
        except RuntimeError:
            raise InputError(
                f"[sampler]: JAX finds no {sampler.device}. Install its GPU build, or remove "
                "'device'."
            ) from None
        self._objects = Objects(target) if target.problem.is_catalogue else None
        with self._scope():
            # Copies, because JAX remembers the precision that it last saw an array in.
            arrays = self._objects.row(0) if self._objects else target.arrays
            self._arrays = jax.device_put(jax.tree.map(np.array, arrays), self._device)
            self._compile()
        self._terms = jax.jit(lambda arrays, position: self._bound(arrays).terms(position))
        self._kept: dict[str, Any] = {
            name: (..., *map(slice, target.problem.shape(name))) for name in target.problem.declared
        }

    def for_object(self, index: int) -> "Programs":
        """The same programs, for one object of a catalogue."""
        assert self._objects is not None
        programs = copy.copy(self)
        programs._arrays = self._objects.row(index)
        return programs

    def _bound(self, arrays: Any) -> Target:
        return self.target.bound_to(self._objects.unpack(arrays) if self._objects else arrays)

    def start(self, rng: np.random.Generator) -> list[Array]:
        """A chain's state at a random position where the density and its gradient are finite."""
        for _ in range(_STARTING_TRIES):
            position = rng.uniform(-_STARTING_RANGE, _STARTING_RANGE, self.target.size)
            with self._scope():
                state, finite = self._start(self._arrays, position, _key(rng))
                if finite:
                    return list(state)
        raise self._nowhere_finite(position)

    def advance(
        self, state: list[Array], rng: np.random.Generator
    ) -> tuple[list[Array], Arrays, Arrays]:
        """The state after a chunk of steps, with each step's values and statistics."""
        with self._scope():
            state, values, stats = self._advance(self._arrays, state, _key(rng))
            return state, self._unpadded(values), {name: np.asarray(x) for name, x in stats.items()}

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        # Both settings are per thread, and leave the caller's own JAX code alone.
        with jax.enable_x64(True), jax.default_device(self._device):
            yield

    def _unpadded(self, values: Arrays) -> Arrays:
        return {
            name: np.asarray(values[name])[kept]
            for name, kept in self._kept.items()
            if name in values
        }

    def _compile(self) -> None:
        setting = (self.target.parameterisation, self._device.platform)
        options = tuning.compiler_options(*setting)
        arrays = self._objects.unpack(self._objects.row(0)) if self._objects else self._arrays
        identity = fingerprint(self.target, self.sampler, arrays)
        is_chain = not isinstance(self.sampler, WeightedSampler)
        # One kernel is slower to compile, which only pays for components that stay cached.
        single_kernel = identity is not None and is_chain and tuning.wants_single_kernel(*setting)
        lowered = functools.cache(self._lower)

        def compile_all(single_kernel: bool = single_kernel) -> Sequence[jax.stages.Compiled]:
            try:
                with ThreadPoolExecutor() as pool:
                    return list(
                        pool.map(lambda each: each.compile(options), lowered(single_kernel))
                    )
            except jax.errors.JaxRuntimeError:
                if not single_kernel:
                    raise
                return compile_all(single_kernel=False)

        identity = identity or [each.as_text() for each in lowered(single_kernel)]
        self._start, self._advance = cached([*identity, str(options)], self._device, compile_all)

    def _lower(self, single_kernel: bool) -> list[jax.stages.Lowered]:
        sampler, structures = self.sampler, []

        def start(arrays: Any, position: Array, key: Array) -> Any:
            target = self._bound(arrays)
            leaves, structure = jax.tree.flatten(sampler.start(target, position, _wrap(key)))
            structures.append(structure)
            leaves = [jnp.asarray(leaf, jnp.result_type(leaf)) for leaf in leaves]
            finite = jnp.isfinite(target.log_density(position))
            return leaves, finite & ~jnp.any(jnp.array([jnp.isnan(x).any() for x in leaves]))

        def steps(arrays: Any, state: Any, keys: Array) -> Any:
            target = self._bound(arrays)
            return jax.lax.scan(lambda state, key: sampler.advance(target, state, key), state, keys)

        def advance(arrays: Any, leaves: list[Array], key: Array) -> Any:
            state = jax.tree.unflatten(structures[0], leaves)
            if isinstance(sampler, WeightedSampler):
                state, draws = sampler.advance(self._bound(arrays), state, _wrap(key))
            else:
                chunk = tuning.as_single_kernel(steps) if single_kernel else steps
                state, draws = chunk(arrays, state, jax.random.split(_wrap(key), CHUNK))
            values = jax.vmap(self._bound(arrays).values)(draws.position)
            return jax.tree.leaves(state), values, draws.stats

        key = np.zeros(2, np.uint32)
        starting = jax.jit(start).lower(self._arrays, np.zeros(self.target.size), key)
        return [starting, jax.jit(advance).lower(self._arrays, starting.out_info[0], key)]

    def _nowhere_finite(self, position: Array) -> InputError:
        with self._scope():
            terms = self._terms(self._arrays, position)
        with np.printoptions(precision=4, threshold=8):
            params = self._unpadded(terms.params)
            where = ", ".join(f"{name} = {np.array2string(x)}" for name, x in params.items())
        return InputError(
            f"the density or its gradient is not finite at any of {_STARTING_TRIES} starting "
            f"points. At the last, the log prior is {terms.log_prior:g} and the log likelihood "
            f"is {terms.log_likelihood:g}, with {where}. Check that the priors allow the data, "
            "and keep each parameter in the range where the model is defined."
        )


def _key(rng: np.random.Generator) -> Array:
    return rng.integers(2**32, size=2, dtype=np.uint32)


def _wrap(key: Array) -> Array:
    return jax.random.wrap_key_data(key, impl="threefry2x32")
