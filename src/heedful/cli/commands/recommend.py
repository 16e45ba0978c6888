"""`heedful recommend`."""

import sys
from contextlib import nullcontext
from typing import Annotated, Any

from typer import Option

from heedful.cli.lists import Selection
from heedful.cli.options import Fitting, Output
from heedful.cli.output import check_output, emit, emit_lists
from heedful.cli.printing import note
from heedful.cli.progress import progress_bar
from heedful.cli.sources import (
    GuestFollows,
    GuestRatings,
    Source,
    guest_of,
    note_unknown,
    opened,
)
from heedful.cli.startup import load_polars
lazy from heedful.cluster.folders import check_folder, is_partitioned
lazy from heedful.storage.archive import is_archive

NEEDS_POLARS = False
"""A few people's lists from a model file are printed without it."""


def command(
    source: Source,
    selection: Selection,
    fitting: Fitting,
    users: Annotated[
        list[str] | None, Option("--user", "-u", metavar="ID", help="By default, everyone.")
    ] = None,
    rated: GuestRatings = None,
    followed: GuestFollows = None,
    output: Output = None,
) -> None:
    """List the best unseen items for some users, a guest, or everyone."""
    if output is not None and fitting.cluster is not None and is_partitioned(output):
        check_folder(output, source, *fitting.paths)
    else:
        check_output(output, source, *fitting.paths)
    guest = guest_of(rated, followed)
    people: list[Any] = [*(users or []), *([guest] if guest else [])]
    request: dict[str, Any] = {"user": people} if people else {}
    request |= (asked := selection.keywords)
    brief = people and output is None and fitting.cluster is None and is_archive(source)
    if not brief:
        load_polars()
    with opened(source, fitting, output, selection) as (recommender, cluster):
        note_unknown(recommender, users or [])
        if brief:
            return emit_lists(
                [(each, recommender.plain.recommend(each, **asked)) for each in people]
            )
        quiet = people or (output is None and sys.stdout.isatty())
        with nullcontext() if quiet else progress_bar("recommending") as progress:
            request |= {"progress": progress, "cluster": cluster}
            if output is None:
                emit(recommender.recommend_batches(**request))
            else:
                recommender.write_lists(output, **request)
                note(f"Wrote {output}")
