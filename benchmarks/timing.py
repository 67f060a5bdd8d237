"""Time whole processes."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SKYPRIOR = str(Path(sys.executable).with_name("skyprior"))
LIBRARY = "import skyprior, sys; skyprior.run(sys.argv[1], overwrite=True, quiet=True)"
PEERS = Path(__file__).with_name("peers")
SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def timed(command: list, cache: Path, may_fail: bool = False, **environment: object) -> Timed:
    """Run a command with every tool's compile cache in `cache`. Memory is the peak resident."""
    variables = {
        key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"
    }
    variables |= {
        "SKYPRIOR_CACHE_DIR": cache / "skyprior",
        "NUMBA_CACHE_DIR": cache / "numba",
        "PYTENSOR_FLAGS": f"base_compiledir={cache / 'pytensor'}",
        **environment,
    }
    if str(PEERS) in str(command):
        variables["JAX_COMPILATION_CACHE_DIR"] = cache / "jax"
        variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = 0
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command],
            stdout=output,
            env={key: str(value) for key, value in variables.items()},
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status and not may_fail:
            raise SystemExit(f"{command} failed")
        output.seek(0)
        return Timed(seconds, usage.ru_maxrss / 1024, output.read())


def machine() -> str:
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores, {platform.machine()}, Python {platform.python_version()}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
