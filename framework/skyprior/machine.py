"""What this process may use."""

import os


def cores() -> int:
    """The cores allotted to this process, which a batch system may keep below the node's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
