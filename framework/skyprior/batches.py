"""The compiled programs of a WeightedSampler. One call serves a whole chunk of objects."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from skyprior.lazy import Array, Arrays
from skyprior.programs import Programs, random_key, wrap_key

OBJECTS_PER_CHUNK = 16


class BatchPrograms(Programs):
    """Arrays have one entry for each slot of a chunk. A slot with no generator is skipped.

    A model that is not a catalogue has one slot.
    """

    @property
    def _slots(self) -> int:
        return OBJECTS_PER_CHUNK if self._objects else 1

    def _inputs(
        self, indices: Array, rngs: Sequence[np.random.Generator | None]
    ) -> tuple[Any, ...]:
        rngs = [*rngs, *[None] * (self._slots - len(rngs))]
        keys = np.array(
            [np.zeros(2, np.uint32) if rng is None else random_key(rng) for rng in rngs]
        )
        arrays = (
            self._objects.row(np.resize(indices, self._slots)) if self._objects else self._arrays
        )
        return arrays, np.array([rng is not None for rng in rngs]), keys

    def start(self, indices: Array, rngs: Sequence[np.random.Generator]) -> list[Array]:
        """The tuned state of each of these objects."""
        positions = np.resize([*map(self._random_position, rngs)], (self._slots, self.target.size))
        with self._scope():
            return list(self._start(*self._inputs(indices, rngs), positions))

    def advance(
        self, indices: Array, rngs: Sequence[np.random.Generator | None], state: list[Array]
    ) -> tuple[list[Array], Arrays, Array]:
        """The next state, and a batch of values and log weights, shaped (slot, draw, ...)."""
        with self._scope():
            state, values, log_weights = self._advance(*self._inputs(indices, rngs), state)
            return state, self._unpadded(values), np.asarray(log_weights)

    def _over_slots(self, function: Callable[..., Any]) -> Any:
        def mapped(arrays: Any, is_used: Array, keys: Array, arguments: Any) -> Any:
            def one(slot: Any) -> Any:
                index, key, argument = slot
                work = jax.jit(
                    lambda: function(arrays[index] if self._objects else arrays, argument, key)
                )
                return jax.lax.cond(
                    is_used[index], work, lambda: jax.tree.map(jnp.zeros_like, work.eval_shape())
                )

            return jax.lax.map(one, (jnp.arange(self._slots), keys, arguments))

        return jax.jit(mapped)

    def _lower(self) -> list[jax.stages.Lowered]:
        def advance(arrays: Any, leaves: list[Array], key: Array) -> Any:
            target = self._bound(arrays)
            state, batch = self.sampler.advance(target, self._whole_state(leaves), wrap_key(key))
            return (
                jax.tree.leaves(state),
                jax.vmap(target.values)(batch.position),
                batch.stats["log_weight"],
            )

        inputs = self._inputs(np.zeros(1, int), [])
        positions = np.zeros((self._slots, self.target.size))
        starting = self._over_slots(self._first_state).lower(*inputs, positions)
        return [starting, self._over_slots(advance).lower(*inputs, starting.out_info)]
