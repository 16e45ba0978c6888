"""`heedful similar`."""

from typing import Annotated

from typer import Option

from heedful.cli.lists import Selection
from heedful.cli.options import Output
from heedful.cli.output import check_output, emit
from heedful.cli.sources import Source, User, open_source
from heedful.errors import HeedfulError


def command(
    source: Source,
    selection: Selection,
    items: Annotated[
        list[str] | None, Option("--item", metavar="ID", help="The item. Repeat it for a basket.")
    ] = None,
    user: User = None,
    together: Annotated[bool, Option("--together", help='"Bought with this" instead.')] = False,
    output: Output = None,
) -> None:
    """List the items most like some items, or with --user alone the users most like a user."""
    if not items and user is None:
        raise HeedfulError("give either --item or --user")
    if not items and (together or selection != Selection(n=selection.n)):
        raise HeedfulError("--where and the other options for items go with --item")
    check_output(output, source)
    asked, recommender = selection.keywords, open_source(source)
    if items:
        emit(recommender.similar_items(items, user=user, together=together, **asked), output)
    elif user is not None:
        emit(recommender.similar_users(user, selection.n), output)
