"""A progress bar on standard error, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from driftgauge.rendering.terminal import printable


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done. Nothing is shown until it is first called."""
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def advance(share: float) -> None:
        if sys.stderr and sys.stderr.isatty():
            if not bar.tasks:
                shown.enter_context(bar).add_task(escape(printable(title)), total=1)
            bar.update(bar.task_ids[0], completed=share)

    with ExitStack() as shown:
        yield advance
