"""Notices and the progress bar, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator


class Screen:
    """Says nothing if quiet. Draws a bar only where someone is watching."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet

    def say(self, text: str) -> None:
        """Print a notice."""
        if not self._quiet:
            print(text, file=sys.stderr)

    @contextlib.contextmanager
    def progress(self, stage: str) -> Iterator[Callable[[str, int, int], None]]:
        """Yield a function that takes the stage, the steps done and the steps planned."""
        if self._quiet or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            yield lambda stage, done, total: None
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(stage, total=None)
            yield lambda stage, done, total: bar.update(
                task, description=stage, completed=done, total=total
            )
