"""Commands on a served file, which must go through its log."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import heedful as hf
from heedful.files import editing, replacing
from heedful.service import maintenance
from tests.cli.running import refusal, run
from tests.service.running import choice, event, eventually, follow, item, rating

ITEMS = "item,price\n" + "".join(f"s{n},{100 + n}\n" for n in range(9))


@pytest.fixture
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def write(text):
        (path := folder / f"{len(os.listdir(folder))}.csv").write_text(text)
        return path

    return write


def dump(plays, timed=False):
    rows = [f"u{u},s{(u + s) % 9},{plays if u == s == 0 else 1}" for u in range(9) for s in (0, 1)]
    end = ",2024-01-01\n" if timed else "\n"
    return "user,item,plays" + ",time" * timed + "\n" + "".join(row + end for row in rows)


@pytest.fixture(params=[False, True], ids=["untimed", "timed"])
def site(request, tmp_path, table):
    """u0 has played s0 ten times."""
    tables = table(dump(10, request.param)), "--items", table(ITEMS)
    run("fit", *tables, "--model", "popular", "-o", tmp_path / "site.heedful")
    return tmp_path / "site.heedful"


def price(service, name):
    listed = service.ask("recommendations", user="nobody", among=[name], details=True)
    return listed["items"][0]["attributes"]["price"]


def refitted(service, *command):
    lineage = service.lineage()
    run(*command)
    eventually(lambda: service.lineage() != lineage)


def test_the_later_change_wins_and_counts_add_up(serve, site, db, table):
    service = serve(site, db)
    service.tell(item("s1", price=50), follow("u0", "u1"), rating("u0", "s0", 5))
    changes = "--items", table("item,price\ns1,400\n"), "--unfollows", table("user,target\nu0,u1\n")
    run("update", site, *changes, "--ratings", table("user,item,plays\nu0,s0,100\n"))

    def check(each, plays):
        assert (price(each, "s1"), each.read("history", user="u0")["follows"]) == (400, [])
        assert each.ratings("u0")["s0"] == plays

    check(service, 115)
    assert max(hf.load(site).plain.history("u0").scores) == 115
    service.tell(rating("u0", "s0", 1000))
    refitted(service, "update", site, "--refit")
    assert max(hf.load(site).plain.history("u0").scores) == 1115
    check(service, 1115)
    check(serve(site, db), 1115)


def test_an_update_through_the_log_equals_one_on_a_plain_file(serve, stays, table, tmp_path):
    plain, service = shutil.copyfile(stays, tmp_path / "plain.heedful"), serve(stays)
    items = (
        "item,title,price,genres,opened,emb\n"
        'h1,,,Jazz|Folk,2020-02-03,"[1,2,3,4,5,6,7,8]"\nnew,New,12.5,Pop|Jazz,,\n'
    )
    changes = [
        *("--ratings", table("user,item,rating,event\nann,new,4,\nbob,new,,view\n")),
        *("--items", table(items), "--follows", table("user,target\nzed,ann\nzed,bob\n")),
        *("--choices", table("user,list,item,chosen,price\nzed,1,h2,1,30\nzed,1,h3,0,\n")),
        *("--dislikes", table("user,item\nann,h9\n"), "--retract", table("user,item\nann,h10\n")),
        *("--blocks", table("user,target\nbob,zed\n"), "--hide", "h4", "--remove", "h5"),
        *("--hide-from", table("item\nh6\n")),
    ]
    for file in plain, stays:
        run("update", file, *changes)
    one, other = hf.load(plain), hf.load(stays)
    for read in "history", "follows", "dislikes", "blocks":
        for user in "ann", "bob", "zed":
            assert getattr(one.plain, read)(user) == getattr(other.plain, read)(user)
    assert other.plain.profile("zed")[0]["summary"] == one.plain.profile("zed")[0]["summary"]
    assert one.plain.records(["h1", "new"]) == other.plain.records(["h1", "new"])
    ours, theirs = one.dataset().catalogue, other.dataset().catalogue
    assert (ours.kinds, ours.texts) == (theirs.kinds, theirs.texts)
    assert (ours.vectors["emb"] == theirs.vectors["emb"]).all()
    assert other.plain.hidden() == ["h4", "h6"]
    assert {"h4", "h5", "h6", "h9"}.isdisjoint(service.listed("ann", n=1000))
    assert "h10" in service.listed("ann", n=1000)


def test_a_bad_table_stores_nothing(serve, site, table):
    service, good = serve(site), table("user,item,plays\nu0,s0,100\n")
    assert "price" in refusal("update", site, "--ratings", good, "--items", table(ITEMS + "x,a\n"))
    assert service.worker.store.head().position == 0


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_export_counts_once_here_and_rebuilds_the_site_elsewhere(serve, site, format, tmp_path):
    other, service = shutil.copyfile(site, tmp_path / "other.heedful"), serve(site)
    service.tell(
        *(rating("u0", "s0", 5), event("action", user="u0", item="s2", event="addToCart")),
        *(rating("u0", "s3", 2), event("retract", user="u0", item="s3")),
        *(event("dislike", user="u0", item="s4"), choice("u0", ["s5", "s6"], "s5")),
        *(follow("u0", "u1"), follow("u0", "u2"), event("block", user="u2", target="u0")),
        *(event(kind, item=name) for kind, name in [("hide", "s6"), ("hide", "s7")]),
        *(event("show", item="s7"), rating("u0", "s8", 1), event("remove", item="s8")),
    )
    run("events", site, "-o", out := tmp_path / "out", *["--parquet"] * (format != "csv"))
    options = []
    for path in out.iterdir():
        options += f"--{path.stem}" + "-from" * (path.stem in ("hide", "show", "remove")), path
    assert "stored already 6" in run("update", site, *options).stderr
    run("update", other, *options)
    for rec in hf.load(site), hf.load(other):
        history = rec.plain.history("u0")
        assert dict(zip(history.ids, history.scores, strict=True)) == service.ratings("u0")
        assert (history.scores[0], rec.plain.follows("u0")) == (15, ["u1"])
        assert (rec.plain.dislikes("u0"), rec.plain.blocks("u2")) == (["s4"], ["u0"])
        assert (rec.plain.hidden(), rec.plain.has_item("s8")) == (["s6"], False)
        assert rec.plain.profile("u0")[0]["choices"] == 1
    assert set(hf.read(out / f"ratings.{format}").feedback.events.words) == {"add_to_cart"}


@pytest.mark.parametrize(("plays", "option"), [(15, "--holds-events"), (10, "--lacks-events")])
def test_a_fit_that_may_hold_the_events_must_say(serve, tmp_path, table, plays, option):
    fit = "--model", "popular", "-o", (site := tmp_path / "site.heedful")
    run("fit", table(dump(10)), *fit)
    service, before = serve(site), site.read_bytes()
    service.tell(rating("u0", "s0", 5), rating("zed", "s0", 2))
    assert option in refusal("fit", table(dump(plays)), *fit)
    assert site.read_bytes() == before
    refitted(service, "fit", table(dump(plays)), *fit, option)
    assert service.worker.refit_status()["events_since_fit"] == (1 if plays == 15 else 2)
    assert (service.ratings("u0")["s0"], service.ratings("zed")) == (15, {"s0": 2})


def test_a_row_dated_just_before_its_event_arrived_is_a_doubt(serve, tmp_path, table):
    fit = "--model", "popular", "-o", (site := tmp_path / "site.heedful")
    run("fit", table(dump(10, True)), *fit)
    service, when = serve(site), time.strftime("%F %T", time.gmtime(time.time() - 1))
    service.tell(rating("u0", "s0", 5))
    fresh = table(f"{dump(10, True)}u0,s0,5,{when}\n")
    assert "--holds-events" in refusal("fit", fresh, *fit)
    refitted(service, "fit", fresh, *fit, "--holds-events")
    assert service.ratings("u0")["s0"] == 15


def test_a_fit_asks_only_if_newer_tables_differ_from_the_events(serve, site, table):
    old, service = (table(dump(10)), "--items", table(ITEMS)), serve(site)
    service.tell(item("s1", price=50))
    refitted(service, "fit", *old, "--model", "popular", "-o", site)
    assert price(service, "s1") == 50
    os.utime(items := table(ITEMS.replace("101", "400")), (time.time() + 1,) * 2)
    fit = "fit", old[0], "--items", items, "--model", "popular", "-o", site
    assert 'item of "s1"' in refusal(*fit)
    refitted(service, *fit, "--holds-events")
    assert price(service, "s1") == 400


def test_a_copied_file_that_may_hold_the_events_is_not_served(serve, tmp_path, table, monkeypatch):
    warnings, site = [], tmp_path / "site.heedful"
    monkeypatch.setattr(maintenance.logger, "warning", warnings.append)
    hf.fit(table(dump(10)), "popular").save(site)
    service = serve(site)
    service.tell(rating("u0", "s0", 5))
    hf.fit(table(dump(15) + "new,s0,1\n"), "popular").save(site)
    eventually(lambda: any("--holds-events" in warning for warning in warnings))
    assert (service.ratings("u0")["s0"], service.ratings("new")) == (15, {})
    service.stop()
    with pytest.raises(hf.HeedfulError, match="--holds-events"):
        serve(site)
    run("serve", site, "--port", 0, "--holds-events")
    service = serve(site)
    assert (service.ratings("u0")["s0"], service.ratings("new")) == (15, {"s0": 1})


def test_every_way_to_forget_erases_or_refuses(serve, plays, db, tmp_path, monkeypatch):
    service = serve(plays, db)
    service.tell(rating("u0", "s5", 1))
    assert "leave out -o" in refusal("forget", plays, "-u", "u0", "-o", tmp_path / "copy.heedful")
    rec = hf.load(plays)
    rec.forget("u0")
    with pytest.raises(hf.HeedfulError, match="heedful forget"):
        rec.save(plays)
    if db:
        password = db.split(":")[2].partition("@")[0]
        assert password not in Path(f"{plays}.served").read_text()
        monkeypatch.delenv("PGPASSWORD")
        assert "--db" in refusal("forget", plays, "-u", "u0")
        monkeypatch.setenv("PGPASSWORD", password)
    assert "Erased" in run("forget", plays, "-u", "u0").stderr
    assert service.ratings("u0") == serve(plays, db).ratings("u0") == {}


def test_a_database_in_the_environment_does_not_draw_in_other_files(
    serve, plays, play_rows, cluster, tmp_path, monkeypatch
):
    service = serve(plays, db := cluster.new_database())
    lineage, older = service.lineage(), shutil.copyfile(plays, tmp_path / "older")
    hf.fit(play_rows[:6], "popular").save(other := tmp_path / "other")
    monkeypatch.setenv("HEEDFUL_DB", db)
    assert "not a model of" in refusal("refit", other)
    assert "Only" in run("forget", other, "-u", "u0").stderr
    assert (service.worker.store.head().lineage, len(service.ratings("u0"))) == (lineage, 2)
    assert hf.load(other).summary()["users"] == 2
    assert [path.name for path in tmp_path.glob("*other*")] == ["other"]
    run("forget", older, "-u", "u1")
    assert service.ratings("u1") == {}


def test_commands_on_a_plain_file_take_turns_and_leave_no_lock(tmp_path):
    (counter := tmp_path / "site").write_text("0")

    def add_one(_):
        with editing(counter):
            held = int(counter.read_text())
            time.sleep(0.001)
            counter.write_text(str(held + 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, range(60)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["60"]


def test_a_write_removes_abandoned_drafts_and_none_in_use(tmp_path):
    (killed := tmp_path / ".site.0badc0de.part").write_text("ann")
    with replacing(tmp_path / "site") as slow:
        assert not killed.exists()
        slow.write(b"slow" * 10_000)
        with replacing(tmp_path / "site") as quick:
            quick.write(b"quick")
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"slow"]


def test_profiles_alone_are_fitted_from_items_and_choices(tmp_path, table):
    rows = [
        {"user": "a", "list": n, "item": i, "chosen": i == "s0"}
        for n in (1, 2)
        for i in ("s0", "s8")
    ]
    tables = "--items", table(ITEMS), "--choices", table(pl.DataFrame(rows).write_csv())
    run("fit", *tables, "-o", tmp_path / "p.heedful")
    assert hf.load(tmp_path / "p.heedful").plain.profile("a")[0]["choices"] == 2
    assert "--items" in refusal("fit", "-o", tmp_path / "p.heedful")


@pytest.mark.parametrize("snapshot", [True, False])
def test_the_first_releases_database_opens_whole(serve, released, tmp_path, snapshot):
    for path in released.glob("site.heedful*"):
        if snapshot or path.suffix != ".snapshot":
            shutil.copy(path, tmp_path)
    service = serve(tmp_path / "site.heedful")
    for user, held in json.loads((released / "held.json").read_text())["served"].items():
        assert service.read("history", user=user).items() >= held["history"].items()
        assert service.read("profile", user=user)["attributes"][0]["choices"] == held["choices"]
    again = rating("ann", "new-inn", 4) | {"id": "140502718349456-2-0"}
    assert service.tell(again, rating("ann", "h1"))["accepted"] == 1
