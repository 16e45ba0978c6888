"""Starting from nothing, and refits with no command."""

import random
import time

import pytest

import heedful as hf
from heedful.recommender.recommender import Recommender
from heedful.service import refits
from heedful.service.refitting import refit_in_background
from tests.cli.running import refusal, run
from tests.service.running import event, eventually, item, rating

DAY = 86_400


@pytest.fixture
def create(tmp_path):
    def created(*options, file=tmp_path / "new.heedful"):
        run("serve", file, "--port", 0, "--create", *options)
        return file

    return created


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr("heedful.service.refitting._step_back", lambda: None)
    return lambda model: refit_in_background(None, model)


def two_tastes(count, seed=0):
    draw = random.Random(seed)
    users = (draw.randrange(60) for _ in range(count))
    return [rating(f"u{u}", f"i{u % 2}-{draw.randrange(40)}", draw.randint(3, 5)) for u in users]


def test_a_site_starts_from_nothing_and_its_scale_stays_open(serve, create, tmp_path):
    assert "--create" in refusal("serve", tmp_path / "new.heedful", "--port", 0)
    service = serve(site := create("--model", "popular"))
    assert service.listed("ann") == []
    service.tell(item("a", price=3), rating("bob", "b", 1))
    service.tell(rating("cai", "b", 9))
    assert service.listed("ann") == ["b", "a"]
    service.stop()
    assert serve(create()).ratings("cai") == {"b": 9}
    site.unlink()
    assert "restore" in refusal("serve", site, "--port", 0, "--create")


@pytest.mark.parametrize(
    ("sent", "kind"),
    [
        (lambda n: {"type": "rating", "rating": 1 + n % 10}, "stars"),
        (lambda n: {"type": "rating", "rating": 1}, "counts"),
        (lambda n: {"type": "action", "event": "purchase", "value": 1 + n % 3}, "counts"),
        (lambda n: {"type": "rating"}, "visits"),
    ],
)
def test_the_first_thousand_events_settle_what_values_mean(serve, create, sent, kind):
    site = create("--model", "popular")
    serve(site).tell(*(event(**sent(n), user=f"u{n % 50}", item=f"i{n % 41}") for n in range(1000)))
    run("refit", site)
    assert hf.load(site).feedback.kind == kind


def test_replicas_with_their_own_folders_refit_once_and_agree(serve, create, cluster, tmp_path):
    db = cluster.new_database()

    def replica(name):
        (tmp_path / name).mkdir()
        site = create("--model", "als", "--db", db, file=tmp_path / name / "site.heedful")
        return serve(site, db, refit=True)

    one, other = replica("one"), replica("other")
    one.tell(*two_tastes(900))
    eventually(lambda: one.worker.refit_status()["last"], 600)
    status = one.worker.refit_status()
    assert status["counts"] == {"swapped": 1, "rejected": 0, "failed": 0}, status
    for each in one, other:
        eventually(lambda each=each: each.read("model")["summary"]["fitted"])
    late = replica("late")
    assert one.lineage() == other.lineage() == late.lineage()
    assert one.listed("u1") == other.listed("u1") == late.listed("u1")
    assert {name[:2] for name in one.listed("u1")} == {"i1"}


def test_a_refit_with_clearly_worse_lists_is_not_swapped_in(
    serve, tmp_path, monkeypatch, in_this_process
):
    hf.fit([(e["user"], e["item"], 5) for e in two_tastes(600)], "als", 1).save(tmp_path / "site")
    service, before = serve(site := tmp_path / "site"), (tmp_path / "site").read_bytes()
    service.tell(*two_tastes(1000, 1))
    refitted = Recommender.refitted

    def spoiled(rec):
        new = refitted(rec)
        new.update(hide=[f"i{taste}-{n}" for taste in (0, 1) for n in range(35)])
        return new

    with monkeypatch.context() as patch:
        patch.setattr(Recommender, "refitted", spoiled)
        assert in_this_process(site)[0] == "rejected"
    assert site.read_bytes() == before
    assert in_this_process(site)[0] == "swapped"
    eventually(lambda: service.worker.refit_status()["events_since_fit"] <= 250)


def test_a_failed_refit_is_reported_and_the_old_model_goes_on(serve, plays, monkeypatch):
    monkeypatch.setattr(refits, "refit_in_background", divmod)  # Its process meets an error.
    service = serve(plays, refit=True)
    lineage = service.lineage()
    service.tell(*(rating("zed", "s1", 1) for _ in range(60)))
    eventually(lambda: service.worker.refit_status()["last"], 600)
    assert service.worker.refit_status()["last"]["outcome"] == "failed"
    assert (service.lineage(), service.ratings("zed")) == (lineage, {"s1": 60})


@pytest.mark.parametrize(
    ("size", "new", "quiet", "age", "due"),
    [
        (0, 49, True, 0, False),
        (0, 50, False, 0, True),
        (5000, 999, True, 0, False),
        (100_000, 9_999, False, 0, False),
        (100_000, 10_000, False, 0, True),
        (100_000, 3_000, True, 0, True),
        (100_000, 1, False, 1.1 * DAY, True),
        (100_000, 0, True, 9 * DAY, False),
    ],
)
def test_a_refit_is_due_when_the_data_has_grown_or_aged(size, new, quiet, age, due):
    fit = {"time": time.time() - age, "position": 7, "size": size, "ratings": size}
    assert refits.is_due(refits._NO_RECORD, fit, 7 + new, quiet, lambda: size + new) == due


@pytest.mark.parametrize(("new", "ratings", "due"), [(999, 0, False), (60, 50, True)])
def test_a_site_of_items_and_choices_does_not_refit_all_day(new, ratings, due):
    fit = {"time": time.time(), "position": 100_000, "size": 0, "ratings": 0}
    assert refits.is_due(refits._NO_RECORD, fit, 100_000 + new, True, lambda: ratings) == due
