"""How XLA is asked to compile a sampler for the CPU."""

from typing import Any

import jax

from skyprior.model import Parameterisation

_OLDER_XLA = jax.__version_info__ < (0, 11)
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
