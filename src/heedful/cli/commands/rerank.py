"""`heedful rerank`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.lists import Arrangement
from heedful.cli.options import Output
from heedful.cli.output import check_output, emit
from heedful.cli.sources import (
    GuestFollows,
    GuestRatings,
    Source,
    User,
    note_unknown,
    one_person,
    open_source,
)
from heedful.errors import HeedfulError
lazy from heedful.data.catalogue import Catalogue
lazy from heedful.data.io.items import read_items


def command(
    source: Source,
    arrangement: Arrangement,
    user: User = None,
    items: Annotated[
        list[str] | None, Option("--item", metavar="ID", help="An item to rank. Repeat it.")
    ] = None,
    table: Annotated[
        Path | None,
        Option("--items", metavar="FILE", help="A table of them, with any attributes as shown."),
    ] = None,
    rated: GuestRatings = None,
    followed: GuestFollows = None,
    output: Output = None,
) -> None:
    """Order your own candidates for a person, whether or not they have seen them."""
    if (not items) == (table is None):
        raise HeedfulError("name the candidates with --item, or with --items FILE")
    check_output(output, source, table)
    person, options = one_person(user, rated, followed), arrangement.options
    candidates = items or _records(table)
    recommender = open_source(source)
    note_unknown(recommender, [user] if user else [])
    emit(recommender.rerank(person, candidates, **options), output)


def _records(table: Path | None) -> list[dict[str, object]]:
    items = read_items(str(table), Catalogue(0))
    return [
        {name: attribute.value(row) for name, attribute in items.attributes.items()}
        | {"item": item}
        for row, item in enumerate(items.ids.tolist())
    ]
