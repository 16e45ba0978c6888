"""An internal error while a stored event is applied."""

import asyncio
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from heedful.models.community import Community
from heedful.service.faults import Broken
from heedful.service.worker import Settings, Worker
from tests.service.running import rating


@pytest.fixture
def failing(monkeypatch):
    """Updates of the listed users fail halfway: after the ratings change, before the model does."""
    add, failures_left = Community.add, {}

    def faulty(community, users, events):
        add(community, users, events)
        for user in {community.users.texts[row] for row in users}:
            if failures_left.get(user):
                failures_left[user] -= 1
                raise IndexError("a fault")

    monkeypatch.setattr(Community, "add", faulty)
    return failures_left


def test_an_event_that_keeps_failing_is_set_aside_by_every_replica_and_restart(
    plays, db, serve, failing, capsys
):
    failing["bad"] = 1000
    first, second = serve(plays, db), serve(plays, db)
    answer = first.tell(rating("cai", "s1", 2), rating("bad", "s1", 1), rating("cai", "s2", 3))
    assert answer["notes"] == ["events[1]: stored, but set aside after an internal error"]
    assert second.tell(rating("cai", "s1", 1))["notes"] == []

    def check(service):
        assert service.ratings("cai") == {"s1": 3, "s2": 3}
        assert not service.read("history", user="bad")["known"]
        assert "heedful_events_set_aside 1.0" in service.get("/metrics").text

    for service in (first, second):
        check(service)
        service.stop()
    for _ in ("from the snapshot", "from the model file"):
        capsys.readouterr()
        service = serve(plays, db)
        check(service)
        assert "internal errors: 1, the latest at positions [2]" in capsys.readouterr().err
        service.stop()
        Path(f"{plays}.snapshot").unlink()


def test_a_passing_failure_loses_nothing_and_doubles_nothing(plays, serve, failing):
    service = serve(plays)
    failing["cai"] = 1
    assert service.tell(rating("cai", "s1", 2))["notes"] == []
    assert service.ratings("cai") == {"s1": 2}
    assert "heedful_events_set_aside 0.0" in service.get("/metrics").text


def test_a_single_event_that_keeps_failing_spoils_no_other(plays, serve, failing):
    service = serve(plays)
    failing["bad"] = 1000
    for user in "cai", "bad", "cai", "cai":
        service.tell(rating(user, "s1", 1))
    assert (service.ratings("cai"), service.ratings("bad")) == ({"s1": 3}, {})
    assert "heedful_events_set_aside 1.0" in service.get("/metrics").text


def test_a_model_that_ran_out_of_memory_within_a_step_is_not_saved(plays, monkeypatch):
    worker = Worker(Settings(plays, b""))
    for _ in range(2):
        worker.store.append([[rating("cai", "s1", 1)]], 0)
    worker.follower.replica.catch_up(1)
    monkeypatch.setattr("heedful.state.apply._Change.refresh", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        worker.follower.replica.catch_up()
    with closing(worker.store), pytest.raises(Broken):
        asyncio.run(worker.maintenance.snapshot())
    assert not Path(f"{plays}.snapshot").exists()


def test_a_step_full_of_failures_takes_few_reloads(plays, serve, failing):
    service = serve(plays)
    failing["bad"] = 1000
    assert len(service.tell(*(rating("bad", f"s{n}", 1) for n in range(50)))["notes"]) == 50
    assert failing["bad"] > 990
