"""How XLA is asked to compile a sampler for the CPU."""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata

from skyprior.model import Parameterisation

_OLDER_XLA = jax.__version_info__ < (0, 11)
_LARGEST_SINGLE_KERNEL = 100
_REASSOCIATE = {
    "xla_cpu_enable_fast_math": True,
    "xla_cpu_fast_math_honor_division": True,
    "xla_cpu_fast_math_honor_functions": True,
    "xla_cpu_fast_math_honor_infs": True,
    "xla_cpu_fast_math_honor_nans": True,
}


def compiler_options(parameterisation: Parameterisation, platform: str) -> dict[str, Any]:
    """The options for one program. Nothing is set for the process, which may be the user's."""
    if platform != "cpu":
        return {}
    # The older emitters compile twice as fast, and their code is no slower.
    options = {"xla_cpu_use_fusion_emitters": False} if _OLDER_XLA else {}
    return options | (_REASSOCIATE if parameterisation.reassociate else {})


def wants_single_kernel(parameterisation: Parameterisation, platform: str) -> bool:
    """Whether dispatching many tiny kernels would take longer than their arithmetic.

    Newer XLA joins them by itself.
    """
    is_small = parameterisation.size <= _LARGEST_SINGLE_KERNEL and not parameterisation.reassociate
    return _OLDER_XLA and platform == "cpu" and is_small


def as_single_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, marked to compile as one kernel. Not every operation allows that."""

    def marked(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(jax.jit(function)(*arguments))
        leaves[0] = set_xla_metadata(leaves[0], xla_cpu_small_call="true", inlineable="false")
        return jax.tree.unflatten(structure, leaves)

    return marked
