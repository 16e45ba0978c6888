"""`heedful suggest-follows`."""

from heedful.cli.lists import Count
from heedful.cli.options import Output
from heedful.cli.output import check_output, emit
from heedful.cli.sources import (
    GuestFollows,
    GuestRatings,
    Source,
    User,
    one_person,
    open_source,
)


def command(
    source: Source,
    user: User = None,
    n: Count = 10,
    rated: GuestRatings = None,
    followed: GuestFollows = None,
    output: Output = None,
) -> None:
    """List the users whom a person is likeliest to follow."""
    check_output(output, source)
    person = one_person(user, rated, followed)
    emit(open_source(source).suggest_follows(person, n), output)
