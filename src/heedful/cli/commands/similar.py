"""`heedful similar`."""

from typing import Annotated

from typer import Option

from heedful.cli.options import Output
from heedful.cli.output import check_output, emit
from heedful.cli.sources import Count, Source, User, Where, open_source
from heedful.errors import HeedfulError


def command(
    source: Source,
    item: Annotated[str | None, Option(metavar="ID", help="The item.")] = None,
    user: User = None,
    n: Count = 10,
    where: Where = None,
    output: Output = None,
) -> None:
    """List the items most like an item, or the users most like a user."""
    if (item is None) == (user is None):
        raise HeedfulError("give either --item or --user")
    if user is not None and where:
        raise HeedfulError("--where filters items, so it goes with --item")
    check_output(output, source)
    recommender = open_source(source)
    if item is not None:
        emit(recommender.similar_items(item, n, where), output)
    else:
        emit(recommender.similar_users(user, n), output)
