"""Pack rows into equal blocks that each belong to one group, and sum the likelihood over them.

Rows that share a group and errors collapse to their sufficient statistics. Either way, arrays
are padded to a few sizes, so that tables of similar size share their compiled code.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skyprior.lazy import Array, jax, jnp
from skyprior_plugins.regression.likelihood import (
    LOG_TWO_PI,
    Line,
    Pairs,
    determinant_and_distance,
    log_likelihood,
)

_WIDTHS = (2, 8, 32)
_BLOCK_COST = 6
"""What a block costs over and above its rows, in rows."""

_CELL_COST = 8
"""What a set of sufficient statistics costs, in rows."""


class Cells(NamedTuple):
    """Sets of rows that share a group and errors. Padding has a count of zero."""

    group: Array
    pairs: Pairs
    row_count: Array


class Blocks(NamedTuple):
    """Rows shaped (block, row). `weight` is zero for padding.

    Otherwise it is one over a typical determinant of the row, so that a whole block needs only
    one logarithm, of a product that stays near one. `constant` undoes the weights.
    """

    group: Array
    pairs: Pairs
    weight: Array
    constant: Array


def padded_size(size: int, smallest: int) -> int:
    """The next of a few sizes: powers of two while padding is cheap, then finer steps."""
    power = 2 ** max(size - 1, 1).bit_length()
    step = power // (1 if size <= 32 else 4 if size <= 64 else 8)
    return max(step * math.ceil(size / step), smallest)


def pack(group: Array, pairs: Pairs, typical: Line) -> Cells | Blocks:
    """The cheaper of the two layouts. `typical` is a rough line for each group."""
    order = np.lexsort((pairs.x_variance, pairs.y_variance, group))
    group, pairs = group[order], Pairs(*(values[order] for values in pairs[:4]))
    changes = [np.diff(key, prepend=-1) != 0 for key in (group, pairs.x_variance, pairs.y_variance)]
    starts = np.flatnonzero(np.any(changes, axis=0))
    if len(starts) * _CELL_COST <= len(group):
        return _cells(group, pairs, starts)
    return _blocks(group, pairs, typical)


def _cells(group: Array, pairs: Pairs, starts: Array) -> Cells:
    count = np.diff(starts, append=len(group))
    size = padded_size(len(starts), 8)

    def mean(values: Array) -> Array:
        return np.add.reduceat(values, starts) / count

    def pad(values: Array) -> Array:
        return np.pad(values, (0, size - len(starts)), "edge")

    x, y = mean(pairs.x), mean(pairs.y)
    dx, dy = pairs.x - np.repeat(x, count), pairs.y - np.repeat(y, count)
    spread = (pad(mean(dx * dx)), pad(mean(dx * dy)), pad(mean(dy * dy)))
    errors = (pad(pairs.x_variance[starts]), pad(pairs.y_variance[starts]))
    row_count = np.pad(count.astype(float), (0, size - len(starts)))
    return Cells(pad(group[starts]), Pairs(pad(x), pad(y), *errors, spread), row_count)


def _blocks(group: Array, pairs: Pairs, typical: Line) -> Blocks:
    sizes = np.bincount(group)
    width = min(_WIDTHS, key=lambda width: np.ceil(sizes / width).sum() * (width + _BLOCK_COST))
    per_group = -(-sizes // width)
    first_slot = width * (np.cumsum(per_group) - per_group)
    slots = np.arange(len(group)) + (first_slot - (np.cumsum(sizes) - sizes))[group]
    # Padding repeats the row before it, so that its terms are finite.
    source: Array = np.full(width * padded_size(int(per_group.sum()), 8), -1)
    source[slots] = np.arange(len(group))
    is_row = (source >= 0).reshape(-1, width)
    source = np.maximum.accumulate(source).reshape(-1, width)
    determinant, _ = determinant_and_distance(Line(*(part[group] for part in typical)), pairs)
    return Blocks(
        group[source[:, 0]],
        Pairs(*(values[source] for values in pairs[:4])),
        np.where(is_row, 1 / determinant[source], 0.0),
        np.asarray(-np.sum(LOG_TWO_PI + 0.5 * np.log(determinant))),
    )


def total_log_likelihood(lines: Line, packed: Cells | Blocks) -> Array:
    """The log likelihood of all rows, given each group's line."""
    by_group = jnp.stack(lines, axis=1)
    if isinstance(packed, Cells):
        line = Line(*_gather(by_group, packed.group).T)
        return jnp.sum(packed.row_count * log_likelihood(line, packed.pairs))

    def value_and_change(primals: Any, tangents: Any) -> tuple[Array, Array]:
        value, gradient = _value_and_gradient(*primals)
        return value, jnp.sum(gradient * tangents[0])

    total = jax.custom_jvp(lambda by_group, blocks: _value_and_gradient(by_group, blocks)[0])
    total.defjvp(value_and_change)
    return total(by_group, packed)


def _gather(by_group: Array, group: Array) -> Array:
    return by_group.at[group].get(indices_are_sorted=True, mode="promise_in_bounds")


def _value_and_gradient(by_group: Array, blocks: Blocks) -> tuple[Array, Array]:
    """Differentiate row by row, and reduce everything in one pass over the rows."""
    # Without the barrier, the compiler repeats the gather for every row.
    by_block = jax.lax.optimization_barrier(_gather(by_group, blocks.group))
    line = Line(*(jnp.broadcast_to(part[:, None], blocks.weight.shape) for part in by_block.T))
    (determinant, distance), pull_back = jax.vjp(
        lambda line: determinant_and_distance(line, blocks.pairs), line
    )
    is_row = jnp.where(blocks.weight > 0, 1.0, 0.0)
    (gradient,) = pull_back((is_row * (1 / determinant), is_row))
    product, *sums = jax.lax.reduce(
        (determinant * blocks.weight + (1 - is_row), distance * is_row, *gradient),
        (1.0, *[0.0] * (1 + len(gradient))),
        lambda a, b: (a[0] * b[0], *(x + y for x, y in zip(a[1:], b[1:], strict=True))),
        dimensions=(1,),
    )
    # A product that underflowed would make the worst of fits look infinitely good.
    log_product = jnp.log(jnp.maximum(product, np.finfo(float).tiny))
    by_group_gradient = (
        jnp.zeros_like(by_group)
        .at[blocks.group]
        .add(jnp.stack(sums[1:], axis=1), indices_are_sorted=True, mode="promise_in_bounds")
    )
    return blocks.constant - 0.5 * jnp.sum(log_product + sums[0]), -0.5 * by_group_gradient
