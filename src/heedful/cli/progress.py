"""The progress bar, on standard error and only in a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress
lazy from rich.console import Console

from heedful.cli.compiling import note_compiling
from heedful.cli.printing import plain
lazy from heedful.compute.executor import Progress


@contextmanager
def progress_bar(first_stage: str = "starting") -> Iterator[Progress]:
    """A callback for an `Executor`, which shows the current stage until the block ends."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return

    note_compiling()
    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[steps]}"),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    task = bar.add_task(first_stage, total=None, steps="")

    def report(stage: str, done: int, total: int | None) -> None:
        steps = f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""
        # update() takes a total of None to mean "unchanged", and stops the clock at 100%.
        bar.tasks[0].total, bar.tasks[0].finished_time = total, None
        bar.update(task, description=plain(stage), completed=done, steps=steps)

    with bar:
        yield report
