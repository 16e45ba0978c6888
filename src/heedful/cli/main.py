"""The `heedful` command: finds the subcommands, and turns every ending into an exit status."""

import os
import pkgutil
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from heedful import __version__
from heedful.cli import commands
from heedful.cli.options import with_groups
from heedful.cli.printing import note
from heedful.cli.startup import load, load_polars
from heedful.errors import HeedfulError, HeedfulNote
lazy from heedful.compute.executor import Executor, at_most

_FIRST = (
    "fit",
    "recommend",
    "explain",
    "rerank",
    "similar",
    "trending",
    "newest",
    "suggest-follows",
    "update",
    "forget",
)


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            with _notes_shown():
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
            _discard_output()
            raise typer.Exit(0) from None
        except HeedfulError as error:
            message = str(error)
        except MemoryError:
            message = "out of memory; try fewer factors, a smaller n or a larger machine"
        except OSError as error:
            _discard_output()
            message = ": ".join(filter(None, (error.filename, error.strerror or str(error))))
        note(f"heedful: {message}")
        raise typer.Exit(2)


@contextmanager
def _notes_shown() -> Iterator[None]:
    """Print each of the library's notes once, with no file or line."""
    usual, shown = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if category is not HeedfulNote:
            usual(message, category, *place)
        elif str(message) not in shown:
            shown.add(str(message))
            note(message)

    with warnings.catch_warnings(action="always", category=HeedfulNote):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _discard_output() -> None:
    """Keep Python from complaining, as it exits, about output that cannot be flushed."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _with_libraries(command: Callable[..., None], polars: bool) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        load("heedful.recommender.loading")
        if polars:
            load_polars()
        command(**arguments)

    return run


def _within_threads(command: Callable[..., None]) -> Callable[..., None]:
    """Hold every step to `--threads`. Polars sizes its pool once, from its own variable."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        threads, cores = arguments.get("threads"), Executor().threads
        with at_most(threads):
            if threads is not None and "polars" not in sys.modules:
                os.environ.setdefault("POLARS_MAX_THREADS", str(min(threads, cores)))
            command(**arguments)

    return run


def _show_version(asked: bool) -> None:
    if asked:
        print(f"heedful {__version__}")
        raise typer.Exit


def build(only: str | None = None) -> typer.Typer:
    """The application. A module's `command` is a function, or a `typer.Typer` of subcommands.

    If `only` names a command, the others are left out, which saves describing their options.
    """
    app = typer.Typer(
        cls=_Commands,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    @app.callback()
    def heedful(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, help="Show the version.")
        ] = False,
    ) -> None:
        """Recommendations from ratings, follows and choices."""

    found = {module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)}
    found = found.intersection([only]) or found
    for name in [name for name in _FIRST if name in found] + sorted(found - set(_FIRST)):
        module = import_module(f"{commands.__name__}.{name.replace('-', '_')}")
        command, polars = module.command, getattr(module, "NEEDS_POLARS", True)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(_within_threads(_with_libraries(with_groups(command), polars)))
    return app


def main() -> None:
    """Run a command. Ctrl-C and SIGTERM unwind it, so that it leaves no partial file."""
    received: list[int] = []

    def stop(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def resend(swallowed: Any) -> None:
        # An interrupt inside a finalizer, or a callback from the compiler, cannot propagate.
        if not received:
            sys.__unraisablehook__(swallowed)
        elif issubclass(swallowed.exc_type, KeyboardInterrupt):
            again = threading.Timer(0.02, signal.raise_signal, received[:1])
            again.daemon = True
            again.start()

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    sys.unraisablehook = resend
    try:
        build(next(iter(sys.argv[1:]), None))(prog_name="heedful")
    except BaseException:
        if not received:
            raise
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.exit(128 + received[0])
