"""`heedful suggest-follows`."""

from heedful.cli.options import ModelFile, Output
from heedful.cli.output import check_output, emit
from heedful.cli.sources import Count, GuestFollows, GuestRatings, User, one_person, open_model


def command(
    file: ModelFile,
    user: User = None,
    n: Count = 10,
    rated: GuestRatings = None,
    followed: GuestFollows = None,
    output: Output = None,
) -> None:
    """List the users whom a person is likeliest to follow."""
    check_output(output, file)
    person = one_person(user, rated, followed)
    emit(open_model(file).suggest_follows(person, n), output)
