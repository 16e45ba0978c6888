"""`heedful recommend`."""

import sys
from typing import Annotated, Any

from typer import Option

from heedful.cli.options import Fitting, Output
from heedful.cli.output import check_output, emit
from heedful.cli.progress import progress_bar
from heedful.cli.sources import (
    Count,
    GuestFollows,
    GuestRatings,
    Source,
    Where,
    guest_of,
    note_unknown,
    open_source,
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
    check_output(output, source, *fitting.paths)
    recommender = open_source(source, fitting, where)
    note_unknown(recommender, users or [])
    guest = guest_of(rated, followed)
    people = [*(users or []), *([guest] if guest else [])]
    request: dict[str, Any] = {"user": people} if people else {}
    request |= {"n": n, "where": where, "among": among, "exclude": exclude, "offset": offset}
    if people or (output is None and sys.stdout.isatty()):
        emit(recommender.recommend_batches(**request), output)
    else:
        with progress_bar("recommending") as progress:
            emit(recommender.recommend_batches(**request, progress=progress), output)
