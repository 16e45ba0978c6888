"""The check that a request's events can be applied."""

from collections.abc import Sequence

from heedful.data.events.records import Record
from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Refused


def check_batch(rec: Recommender, events: Sequence[Record]) -> list[str]:
    """Refuse a batch unless all of it can be applied. Returns notes on what will be passed over."""
    try:
        return list(rec.check_events(events, new=True).notes)
    except HeedfulError as error:
        place = "events" if error.row is None else f"events[{error.row}].{error.field}"
        raise Refused(place, error.problem) from None
