"""Each object of a catalogue as one row of numbers, so that compiled code takes one argument."""

from typing import Any

import jax
import numpy as np

from skyprior.lazy import Array
from skyprior.target import Target


class Objects:
    """A target's arrays, which have an entry for each object or one for them all."""

    def __init__(self, target: Target) -> None:
        count = target.problem.data.size
        leaves, self._structure = jax.tree.flatten(target.arrays)
        leaves = [np.full(count, leaf) if np.ndim(leaf) == 0 else leaf for leaf in leaves]
        self._kinds = [(leaf.shape[1:], leaf.dtype) for leaf in leaves]
        columns = [leaf.reshape(count, -1) for leaf in leaves]
        self._ends = np.cumsum([column.shape[1] for column in columns])
        self._rows = np.concatenate(columns, axis=1, dtype=float)

    def row(self, index: int | Array) -> Array:
        """All of one object's numbers, or a row for each of several."""
        return self._rows[index]

    def unpack(self, row: Array) -> Any:
        """One object's arrays, from its row."""
        starts = [0, *self._ends[:-1]]
        leaves = [
            row[start:end].reshape(shape).astype(dtype)
            for start, end, (shape, dtype) in zip(starts, self._ends, self._kinds, strict=True)
        ]
        return jax.tree.unflatten(self._structure, leaves)
