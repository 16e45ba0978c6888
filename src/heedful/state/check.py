"""What a batch must pass that depends on the state. A batch that passes can be applied whole."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from heedful.data.events.batch import Batch
from heedful.data.events.records import Record, batch_of
from heedful.data.events.tables import read_batch
from heedful.data.feedback import Feedback
from heedful.errors import HeedfulError, concerning
from heedful.state.open_scale import accepting
from heedful.state.state import State


def check(state: State, batch: Batch) -> Batch:
    if not isinstance(batch, Batch):
        raise HeedfulError("apply takes the result of check_update; for tables, call update")
    if batch.items is not None:
        state.catalogue.check(batch.items)
    words = [word for actions in batch.actions for word in actions.feedback.events.words]
    if words:
        state.community.feedback.events.including(words)
    if state.profiles is not None:
        for row, shown in enumerate(batch.choices):
            if shown.values:
                with concerning("shown", row=row):
                    state.profiles.table.check(shown.values)
    return batch


def from_tables(state: State, **given: Any) -> Batch:
    shown_like = state.catalogue if state.profiles is None else state.profiles.evidence.shown
    return check(
        state, read_batch(_accepted(state), state.catalogue, state.items, shown_like, **given)
    )


def from_records(state: State, events: Sequence[Record], notes: Sequence[str] = ()) -> Batch:
    """An error's `row` is the place of its event."""
    batch = batch_of(events, _accepted(state), state.catalogue)
    try:
        return check(state, replace(batch, notes=tuple(notes)) if notes else batch)
    except HeedfulError as error:
        if error.field == "shown" and error.row is not None:
            error.row = [at for at, e in enumerate(events) if e["type"] == "choice"][error.row]
        raise


def _accepted(state: State) -> Feedback:
    feedback = state.community.feedback
    return accepting(feedback) if state.scale_open else feedback
