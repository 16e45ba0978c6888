"""Getting a recommender from a command's arguments: by loading it, or by fitting it first."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from heedful.cli.compiling import compiling_ahead, note_compiling
from heedful.cli.lists import Selection
from heedful.cli.options import Fitting, choose_model, table_name
from heedful.cli.printing import note
from heedful.cli.progress import progress_bar
from heedful.errors import HeedfulError
lazy from heedful.cluster.connection import connected
lazy from heedful.compute.executor import Executor
lazy from heedful.ranking.eligible import passing
lazy from heedful.ranking.guest import Guest
lazy from heedful.ranking.request import Request
lazy from heedful.recommender.fitting import fit
lazy from heedful.recommender.loading import load_recommender
lazy from heedful.recommender.recommender import Recommender
lazy from heedful.storage.archive import is_archive
lazy from heedful.storage.checkpoints import Checkpoint

Source = Annotated[
    Path,
    Argument(
        metavar="SOURCE", parser=table_name, help="A model file, or a ratings table to fit first."
    ),
]
User = Annotated[str | None, Option("--user", "-u", metavar="ID", help="The person.")]
GuestRatings = Annotated[
    list[str] | None,
    Option(
        "--guest-rated", metavar="ITEM[=VALUE]", help="Serve a guest who rated this; oldest first."
    ),
]
GuestFollows = Annotated[
    list[str] | None,
    Option("--guest-follows", metavar="ID", help="Serve a guest who follows this user."),
]
Copy = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Save here, and leave the original as it is."),
]


@contextmanager
def fitted(
    ratings: Path, fitting: Fitting, output: Path | None, selection: Selection | None = None
) -> Iterator[tuple[Recommender, Any]]:
    """A new recommender and the open cluster, if any. A checkpoint is kept until the block ends."""
    model = choose_model(fitting.model, fitting.settings)
    threads, checkpoint = Executor(fitting.threads).threads, None
    if fitting.checkpoint is not None:
        if output is not None and fitting.checkpoint.resolve().is_relative_to(output.resolve()):
            raise HeedfulError(f"{output} cannot be the checkpoint too; name another file")
        checkpoint = Checkpoint(fitting.checkpoint, fitting.checkpoint_every, note, note)
    elif fitting.checkpoint_every is not None:
        raise HeedfulError("--checkpoint-every needs --checkpoint FILE")
    note_compiling()
    cluster: Any
    with connected(fitting.cluster, threads) as cluster:
        data = fitting.read(ratings, cluster)
        if selection is not None and selection.where:  # A wrong one is refused before the fit.
            passing(data.catalogue, Request.of(where=selection.where, options=selection.options))
        if cluster is not None and not model.fits_on_shards and model.name != "blend":
            note(
                f"{model.label}'s fit cannot be spread over a cluster, so it runs on this machine."
            )
        started = time.perf_counter()
        ahead = compiling_ahead(threads, data.choices is not None)
        with ahead, progress_bar(f"fitting {model.label}") as progress:
            recommender = fit(
                data, model, threads, progress, cluster=cluster, checkpoint=checkpoint
            )
        del data
        note(f"Fitted {model.label} in {time.perf_counter() - started:.1f} s")
        yield recommender, cluster
    if checkpoint is not None:
        checkpoint.discard()


@contextmanager
def opened(
    source: Path,
    fitting: Fitting,
    output: Path | None,
    selection: Selection | None = None,
    model: str | None = None,
) -> Iterator[tuple[Recommender, Any]]:
    """`fitted`, where the source may also be a model file. `model` is the default for a fit."""
    if not is_archive(source):
        with fitted(
            source, replace(fitting, model=fitting.model or model), output, selection
        ) as both:
            yield both
    elif fitting == Fitting(threads=fitting.threads, cluster=fitting.cluster):
        yield open_model(source, fitting.threads), fitting.cluster
    else:
        raise HeedfulError(
            f"{source} is already fitted, so options for reading and fitting do not apply; "
            "add tables to it with `heedful update`, or fit again"
        )


def open_source(source: Path) -> Recommender:
    """A model file, or the default model fitted on a ratings table or a named data set."""
    with opened(source, Fitting(), None) as (recommender, _):
        return recommender


def open_model(path: Path, threads: int | None = None) -> Recommender:
    note_compiling()
    return load_recommender(path, threads)


def note_unknown(recommender: Recommender, users: list[str]) -> None:
    """A mistyped id would otherwise look like a person with ordinary taste."""
    for user in users:
        if not recommender.knows(user):
            note(f'There is no user "{user}", so they get popular items.')


def guest_of(rated: list[str] | None, follows: list[str] | None) -> Guest | None:
    """The guest that the options describe, if they describe one."""
    if not rated and not follows:
        return None
    pairs = (text.rsplit("=", 1) if "=" in text else (text, None) for text in rated or ())
    return Guest([(item, value) for item, value in pairs], follows or ())


def one_person(user: str | None, rated: list[str] | None, follows: list[str] | None) -> str | Guest:
    guest = guest_of(rated, follows)
    if guest is not None and user is None:
        return guest
    if guest is None and user is not None:
        return user
    raise HeedfulError("name one person: either --user, or --guest-rated and --guest-follows")
