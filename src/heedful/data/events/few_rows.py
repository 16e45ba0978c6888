"""The quick way in for a few ratings that a program passes as tuples or dicts."""

import re
from contextlib import suppress
from datetime import datetime

from heedful.data.events.actions import Actions
from heedful.data.events.clock import microseconds
from heedful.data.events.records import actions_of
from heedful.data.feedback import Feedback
from heedful.data.tables.cells import BLANKS
from heedful.errors import HeedfulError

_FEW_ROWS = 50
_ROLES = ("user", "item", "event", "time")
_PLAIN_ID = re.compile("(?!user$|item$)[A-Za-z0-9][A-Za-z0-9_-]{0,99}", re.IGNORECASE)


def plain_ratings(rows: object, feedback: Feedback) -> Actions | None:
    """A few tuples or dicts that can be read only one way, which then need no table's reader."""
    if type(rows) is not list or not 0 < len(rows) <= _FEW_ROWS:
        return None
    events = []
    for row in rows:
        if type(row) is type(rows[0]) is tuple and 2 <= len(row) == len(rows[0]) <= 3:
            row = dict(zip(("user", "item", feedback.column), row, strict=False))
        if type(row) is not dict or not {"user", "item"} <= row.keys() <= {
            *_ROLES,
            feedback.column,
        }:
            return None
        user, item, value, time = map(row.get, ("user", "item", feedback.column, "time"))
        simple = _is_plain_id(user) and _is_plain_id(item) and type(row.get("event", "")) is str
        if not simple or (
            feedback.column in row
            and not (isinstance(value, int | float) and not isinstance(value, bool) and value >= 0)
        ):
            return None
        event = {"type": "rating", "user": str(user), "item": str(item), "rating": value}
        if "event" in row:
            event["event"] = row["event"]
        if "time" in row:
            if type(time) is not datetime or not 1975 < time.year < 2200:
                return None
            event["time"] = microseconds(time)
        events.append(event)
    if len({(*event,) for event in events}) > 1 or not all(e.get("event", "x") for e in events):
        return None
    with suppress(HeedfulError):  # The reader says where the fault lies.
        return actions_of(events, feedback)
    return None


def _is_plain_id(value: object) -> bool:
    if type(value) is int:
        return abs(value) < 10**18
    return type(value) is str and value.lower() not in BLANKS and bool(_PLAIN_ID.fullmatch(value))
