"""A progress bar on standard error, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done. Nothing is loaded or shown until it is first called."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    with ExitStack() as stack:
        shown: list[Callable[[float], None]] = []

        def advance(share: float) -> None:
            if not shown:
                shown.append(_show(title, stack))
            shown[0](share)

        yield advance


def _show(title: str, stack: ExitStack) -> Callable[[float], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from driftgauge.rendering.terminal import printable

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    task = bar.add_task(escape(printable(title)), total=1)
    return lambda share: bar.update(task, completed=share)
