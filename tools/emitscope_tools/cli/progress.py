"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from emitscope.text import printable


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar. Without a total, it only shows that work goes on."""
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # Lines for the same terminal go above the bar; redirected ones stay on standard output.
    console = Console(stderr=True, soft_wrap=True, highlight=False)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task(escape(printable(title)), total=total)
        yield lambda steps: progress.advance(task, steps)
