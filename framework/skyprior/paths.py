"""Paths in a run file are relative to it, wherever the command is run from."""

import contextlib
import contextvars
from collections.abc import Iterator
from pathlib import Path

_folder: contextvars.ContextVar[Path | None] = contextvars.ContextVar("folder", default=None)


def resolve_path(path: str) -> Path:
    """Where a path in an option points: from the run file being read, or else from here."""
    return (_folder.get() or Path()) / Path(path).expanduser()


@contextlib.contextmanager
def relative_to(folder: Path) -> Iterator[None]:
    """Resolve paths from this folder."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)
