"""`heedful newest`."""

from heedful.cli.lists import Selection
from heedful.cli.options import Fitting, Output
from heedful.cli.output import check_output, emit
from heedful.cli.sources import Source, User, opened


def command(
    source: Source, selection: Selection, fitting: Fitting, user: User = None, output: Output = None
) -> None:
    """List the items that were added last. What --user has seen is left out."""
    check_output(output, source, *fitting.paths)
    asked = selection.keywords
    with opened(source, fitting, output, selection, model="trending") as (recommender, _):
        emit(recommender.newest(user=user, **asked), output)
