import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

import heedful as hf
from heedful.recommender.recommender import Recommender
from heedful.service.log.database import EVENTS
from heedful.service.log.store import Store
from tests.cli.running import run
from tests.service.running import choice, eventually, follow, rating

PERSON = "quentin.leaver"
NOTHING = {"known": False, "ratings": [], "follows": []}


@pytest.fixture
def site(stays):
    """A model file that already holds the person."""
    rec = hf.load(stays)
    rec.update([(PERSON, "h1", 5)], [(PERSON, "ann"), ("bob", PERSON)])
    rec.observe(PERSON, ["h1", "h2"], "h2")
    rec.save(stays)
    return stays


def their_events():
    return [
        rating(PERSON, "h2") | {"id": f"{PERSON}-1"},
        rating("stayer", "h2"),
        follow(PERSON, "stayer"),
        follow("stayer", PERSON),
        choice(PERSON, [f"h{n}" for n in range(1, 600)], "h3"),
    ]


def files_naming(folder, person=PERSON):
    found = []
    for path in folder.iterdir():
        try:
            found += [path.name] * (person.encode() in path.read_bytes())
        except FileNotFoundError:
            continue
    return found


def assert_gone(service):
    assert service.read("history", user=PERSON).items() >= NOTHING.items()
    assert service.read("profile", user=PERSON)["attributes"][0]["choices"] == 0
    for other in ("bob", "stayer"):
        assert PERSON not in service.read("history", user=other)["follows"]
    assert service.ratings("stayer") == {"h2": 5}


def test_an_erased_person_is_in_no_file_and_stays_gone(serve, site, db):
    events, first = their_events(), serve(site, db)
    first.tell(*events)
    first.stop()
    service, other = serve(site, db), serve(site, db)
    for each in service, other:
        eventually(lambda each=each: each.worker.maintenance._watched)
    for name in (site.name, f"{site.name}.snapshot"):
        shutil.copyfile(site, site.with_name(f".{name}.0badc0de.part"))
    assert len(files_naming(site.parent)) >= 4

    assert service.erase(PERSON) == {"erased": True, "events": 4}
    assert files_naming(site.parent) == []
    with service.worker.store.engine.connect() as connection:
        assert PERSON not in str(connection.execute(sa.select(EVENTS)).all())
    assert other.tell(*events)["accepted"] == 0
    for each in (service, other):
        assert_gone(each)
        each.stop()
    assert_gone(restarted := serve(site, db))
    lineage = restarted.lineage()
    run("refit", site, *(["--db", db] if db else []))
    eventually(lambda: restarted.lineage() != lineage)
    assert_gone(restarted)
    assert files_naming(site.parent) == []


def test_erasing_many_in_turn_leaves_no_copy_in_sqlite(tmp_path):
    people = [f"person-{n:02}-x" for n in range(30)]
    with closing(Store(None, tmp_path / "site")) as store:
        for turn in range(60):
            store.append([[rating(person, "i" * (turn * 7 % 90 + 1)) for person in people]], 0)
        for person in people:
            assert files_naming(tmp_path, person)
            store.erase(store.digest(person))
            store.purge()
            assert files_naming(tmp_path, person) == []


def test_a_person_who_returns_starts_afresh(serve, site, db):
    service = serve(site, db)
    service.erase(PERSON)
    service.tell(rating(PERSON, "h9"))
    assert service.ratings(PERSON) == serve(site, db).ratings(PERSON) == {"h9": 5}
    assert service.erase(PERSON) == {"erased": True, "events": 1}
    assert service.erase(PERSON) == {"erased": False, "events": 0}


@pytest.mark.parametrize("refitted", [False, True])
def test_an_older_model_file_does_not_bring_them_back(serve, site, db, refitted, tmp_path_factory):
    old, service = tmp_path_factory.mktemp("old") / site.name, serve(site, db)
    hf.load(site).refitted("popular").save(old) if refitted else shutil.copyfile(site, old)
    service.tell(*their_events())
    service.erase(PERSON)
    shutil.copyfile(old, site)
    eventually(lambda: not files_naming(site.parent))
    assert_gone(service)


def test_a_replica_with_its_own_files_clears_them(serve, site, cluster, tmp_path_factory):
    db = cluster.new_database()
    copy = shutil.copyfile(site, tmp_path_factory.mktemp("elsewhere") / site.name)
    service, remote = serve(site, db), serve(copy, db)
    service.tell(*their_events())
    service.erase(PERSON)
    assert_gone(remote)
    eventually(lambda: not files_naming(copy.parent))


def test_the_forget_command_reaches_the_events_and_the_snapshot(serve, site, db):
    first, running = serve(site, db), serve(site, db)
    first.tell(*their_events())
    first.stop()
    assert "Erased" in run("forget", site, "--user", PERSON, *(["--db", db] if db else [])).stderr
    assert files_naming(site.parent) == []
    assert_gone(running)


def test_erasures_at_two_workers_amid_writes_all_succeed(serve, plays, db):
    services = serve(plays, db), serve(plays, db)

    def come_and_go(number):
        here, there = services[number % 2], services[1 - number % 2]
        here.tell(rating(f"{PERSON}{number}", "s1"), rating("stayer", "s1", 1))
        assert there.erase(f"{PERSON}{number}") == {"erased": True, "events": 1}
        assert files_naming(plays.parent, f"{PERSON}{number}") == []

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(come_and_go, range(10, 26)))
    for service in (*services, serve(plays, db)):
        assert service.ratings("stayer") == {"s1": 16}


def test_an_erasure_cut_short_is_finished_at_the_next_start(serve, site):
    service = serve(site)
    service.tell(*their_events())
    service.stop()
    with closing(Store(None, site)) as store:
        store.erase(store.digest(PERSON))
    assert_gone(serve(site))
    eventually(lambda: not files_naming(site.parent))


def test_an_erasure_during_a_refit_reaches_the_new_file(serve, site, monkeypatch):
    service, refitted = serve(site), Recommender.refitted

    def overtaken(rec, **options):
        fresh = refitted(rec, **options)
        service.erase(PERSON)
        service.stop()
        return fresh

    monkeypatch.setattr(Recommender, "refitted", overtaken)
    run("refit", site, "--model", "popular")
    assert hf.load(site).model.name == "popular"
    assert files_naming(site.parent) == []


def test_an_erasure_that_cannot_reach_the_model_file_is_not_acknowledged(serve, site):
    service = serve(site)
    away = site.rename(site.with_name("away"))
    assert service.delete("/v1/users", params={"user": PERSON}).status_code == 503
    assert service.read("history", user=PERSON).items() >= NOTHING.items()
    away.rename(site)
    service.erase(PERSON)
    assert files_naming(site.parent) == []


def test_an_erasure_reaches_a_whole_numbers_other_spelling(serve, plays):
    service = serve(plays)
    service.tell(rating("70123.0", "s1"), rating("70123", "s2"))
    assert service.erase("70123") == {"erased": True, "events": 2}
    assert (service.ratings("70123.0"), files_naming(plays.parent, '"70123')) == ({}, [])
