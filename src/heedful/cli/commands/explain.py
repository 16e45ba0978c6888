"""`heedful explain`."""

from typing import Annotated

from typer import Option

from heedful.cli.lists import At, Near
from heedful.cli.options import Output
from heedful.cli.output import check_output, emit
from heedful.cli.printing import note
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


def command(
    source: Source,
    user: User = None,
    item: Annotated[
        str | None, Option(metavar="ID", help="By default, the first of the person's list.")
    ] = None,
    rated: GuestRatings = None,
    followed: GuestFollows = None,
    names: Annotated[
        bool, Option("--names", help="Name followed people; only where activity is public.")
    ] = False,
    at: At = None,
    near: Near = None,
    output: Output = None,
) -> None:
    """Say why an item has its score for a person."""
    check_output(output, source)
    person = one_person(user, rated, followed)
    recommender = open_source(source)
    note_unknown(recommender, [user] if user else [])
    if item is None:
        first = recommender.plain.recommend(person, 1, at=at, near=near).ids
        if not first:
            raise HeedfulError("this person has seen every item; name one with --item")
        item = str(first[0])
    reasons = recommender.explain(person, item, names, at=at, near=near)
    title = recommender.plain.records([item])[0]["title"]
    name = f"{title} ({item})" if title else item
    note(
        f"{name} scores {reasons['contribution'].sum():.3f} for {user or 'the guest'}, the sum of:"
    )
    emit(reasons, output)
