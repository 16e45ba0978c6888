"""`heedful recommend`."""

import sys
from contextlib import nullcontext
from typing import Annotated, Any

from typer import Option

from heedful.cli.options import Fitting, Output
from heedful.cli.output import check_output, emit
from heedful.cli.printing import note
from heedful.cli.progress import progress_bar
from heedful.cli.sources import (
    Count,
    GuestFollows,
    GuestRatings,
    Source,
    Where,
    guest_of,
    note_unknown,
    opened,
)


def command(
    source: Source,
    fitting: Fitting,
    users: Annotated[
        list[str] | None, Option("--user", "-u", metavar="ID", help="By default, everyone.")
    ] = None,
    n: Count = 10,
    where: Where = None,
    among: Annotated[list[str] | None, Option(metavar="ITEM", help="Only these items.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="ITEM", help="Not these items.")] = None,
    offset: Annotated[int, Option(metavar="N", min=0, help="Skip the first N of a list.")] = 0,
    rated: GuestRatings = None,
    followed: GuestFollows = None,
    output: Output = None,
) -> None:
    """List the best unseen items for some users, a guest, or everyone."""
    from heedful.cluster.folders import check_folder, is_partitioned

    if output is not None and fitting.cluster is not None and is_partitioned(output):
        check_folder(output, source, *fitting.paths)
    else:
        check_output(output, source, *fitting.paths)
    guest = guest_of(rated, followed)
    people = [*(users or []), *([guest] if guest else [])]
    request: dict[str, Any] = {"user": people} if people else {}
    request |= {"n": n, "where": where, "among": among, "exclude": exclude, "offset": offset}
    with opened(source, fitting, output, where) as (recommender, cluster):
        note_unknown(recommender, users or [])
        quiet = people or (output is None and sys.stdout.isatty())
        with nullcontext() if quiet else progress_bar("recommending") as progress:
            request |= {"progress": progress, "cluster": cluster}
            if output is None:
                emit(recommender.recommend_batches(**request))
            else:
                recommender.write_lists(output, **request)
                note(f"Wrote {output}")
