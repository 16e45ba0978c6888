import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import heedful as hf
from heedful.cli.commands import forget
from tests.cli.running import on_terminal, refusal, rows, run
from tests.recommender import town

SITE = "site.heedful"
TABLES = ["ratings.csv", "--follows", "follows.csv", "--items", "items.csv"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(town.RATINGS).write_csv("ratings.csv")
    pl.DataFrame(town.FOLLOWS, ["user", "target"], orient="row").write_csv("follows.csv")
    pl.DataFrame(town.RECORDS).write_csv("items.csv")
    shutil.copy(town.saved("htpf"), SITE)


def column(name, *arguments):
    return [row[name] for row in rows(*arguments)]


def test_a_table_and_its_model_file_give_pythons_lists_on_any_threads():
    fitted = run("fit", *TABLES, "-o", "new.heedful", "--threads", 1)
    assert fitted.stdout == ""
    assert "720" in fitted.stderr
    expected = town.fresh("blend").recommend(n=3).write_csv()
    assert run("recommend", "new.heedful", "-n", 3).stdout == expected
    assert run("recommend", *TABLES, "-n", 3, "--threads", 8).stdout == expected


def test_ratings_can_come_from_standard_input():
    listed = rows("recommend", "-", "--model", "popular", input="user,item\nNA,007\nnull,7\n")
    assert {(row["user"], row["item"]) for row in listed} == {("NA", "7"), ("null", "007")}


def test_filters_and_pages_combine():
    among = [part for item in town.ITEMS[30:50] for part in ("--among", item)]
    request = ["recommend", SITE, "-u", "u0", "--where", "open=true", "--exclude", "i31", *among]
    eligible = [f"i{number}" for number in range(32, 50) if number % 3]
    whole = column("item", *request, "-n", 13)
    assert sorted(whole) == eligible
    assert column("item", *request, "-n", 5, "--offset", 5) == whole[5:10]
    assert run(*request, "-n", 0).stdout == "user,rank,item,score,basis,title\n"


def test_an_unknown_user_is_noted_and_gets_popular_items():
    assert column("basis", "recommend", SITE, "-u", "u0", "-u", "who", "-n", 1) == [
        "history",
        "popular",
    ]
    assert 'no user "who"' in run("recommend", SITE, "-u", "who").stderr


def test_a_guest_is_described_by_options():
    guest = ["--guest-rated", "i31=5", "--guest-rated", "i35", "--guest-follows", "u40"]
    expected = hf.load(SITE).recommend(hf.Guest({"i31": 5, "i35": None}, ["u40"]))
    assert column("item", "recommend", SITE, *guest) == town.listed(expected)
    parts = column("contribution", "explain", SITE, *guest)
    assert sum(map(float, parts)) == pytest.approx(expected["score"][0], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.csv", pl.read_csv), ("a.parquet", pl.read_parquet), ("a.jsonl", pl.read_ndjson)],
)
def test_the_extension_decides_the_output(name, read):
    assert run("recommend", SITE, "-o", name).stdout == ""
    assert read(name).equals(hf.load(SITE).recommend())


def test_likeness_and_follows_match_python():
    rec = hf.load(SITE)
    similar = column("item", "similar", SITE, "--item", "i1", "--where", "open=true")
    assert similar == town.listed(rec.similar_items("i1", where="open=true"))
    assert column("user", "similar", SITE, "-u", "u1") == list(rec.similar_users("u1")["user"])
    suggested = column("user", "suggest-follows", SITE, "-u", "u1", "-n", 4)
    assert suggested == list(rec.suggest_follows("u1", 4)["user"])


def test_update_refit_and_forget_edit_the_file():
    Path("new.csv").write_text("member;item;stars\nzoe;i1;5\nzoe;i2;4\n")
    report = run("update", SITE, "--ratings", "new.csv", "--columns", "user=member").stderr
    assert "ratings 2, new users 1" in report
    run("update", SITE, "--refit")
    assert town.history(hf.load(SITE), "zoe") == {"i1": 5, "i2": 4}
    run("forget", SITE, "-u", "zoe", "-o", "copy.heedful")
    assert [hf.load(name).knows("zoe") for name in (SITE, "copy.heedful")] == [True, False]
    assert "nothing" in run("forget", "copy.heedful", "-u", "zoe").stderr


def test_edits_at_the_same_time_all_take_effect():
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda user: forget.command(Path(SITE), [user]), town.USERS[:12]))
    assert hf.load(SITE).summary()["users"] == 50


def test_a_refused_update_leaves_the_file():
    Path("new.csv").write_text("user,item,rating\nzoe,i1,5\nzoe,i2,four\n")
    assert "new.csv, line 3" in refusal("update", SITE, "--ratings", "new.csv")
    assert Path(SITE).read_bytes() == town.saved("htpf").read_bytes()


def test_settings_come_from_options_and_from_a_tuning_result():
    Path("tuned.json").write_text('{"model": "hpf", "settings": {"factors": 3, "seed": 4}}')
    run("fit", "ratings.csv", "--set", "tuned.json", "--set", "factors=5", "-o", SITE)
    assert hf.load(SITE).model == hf.HPF(factors=5, seed=4)
    assert "for hpf, not for als" in refusal(
        "fit", "ratings.csv", "--model", "als", "--set", "tuned.json", "-o", SITE
    )


def test_inspect_describes_a_file():
    summary = json.loads(run("inspect", SITE, "--json").stdout)
    assert [summary[name] for name in ("model", "users", "items", "ratings")] == [
        "htpf",
        62,
        64,
        720,
    ]
    assert "price: number" in run("inspect", SITE).stdout
    hf.Profiles("items.csv").save("alone.heedful")
    assert "price" in run("inspect", "alone.heedful").stdout
    assert len(rows("recommend", "alone.heedful", "--user", "ann", "-n", 3)) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recommend absent.heedful", "No such file"),
        ("recommend absent.csv", "absent.csv"),
        ("recommend site.heedful --diversity 3", "diversity must be"),
        ("recommend site.heedful -n -1", "n must be"),
        ("recommend site.heedful --follows follows.csv", "already fitted"),
        ("recommend site.heedful -o lists.txt", ".csv, .parquet or .jsonl"),
        ("recommend ratings.csv --model nope", "choose from"),
        ("recommend ratings.csv --model hpf --set factors=many", "whole number"),
        ("recommend ratings.csv --set factors", "KEY=VALUE"),
        ("recommend ratings.csv --threads 0", "threads must be"),
        ("explain site.heedful", "name one person"),
        ("update ratings.csv --refit", "not a heedful model file"),
        ("inspect example", "`heedful fit`"),
        ("similar site.heedful", "--item or --user"),
        ("update site.heedful", "give --ratings"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(arguments, message):
    assert message in refusal(*arguments.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit ratings.csv -o absent/site.heedful", "does not exist"),
        ("fit ratings.csv -o .", "folder"),
        ("fit ratings.csv -o ratings.csv", "one of the inputs"),
        ("recommend ratings.csv -o absent/lists.csv", "does not exist"),
        ("recommend ratings.csv --items items.csv -o items.csv", "one of the inputs"),
    ],
)
def test_an_unwritable_output_is_noticed_before_any_reading(arguments, message):
    (line,) = run(*arguments.split(), status=2).stderr.splitlines()
    assert message in line


def test_a_wrong_filter_is_noticed_before_the_fit():
    notes = run("recommend", *TABLES, "--where", "colour=red", status=2).stderr
    assert "colour" in notes
    assert "Fitted" not in notes


def test_a_cut_model_file_is_refused():
    Path(SITE).write_bytes(Path(SITE).read_bytes()[:-100])
    for command in ("recommend", "inspect"):
        assert "damaged or cut short" in refusal(command, SITE)


def test_titles_stay_text_in_a_pipe_and_on_a_terminal():
    titles = ["=1+1", "<script>", "[red]x[/bold] :smile:", "\x1b]0;renamed\x07"]
    pl.DataFrame({"item": town.ITEMS[30:34], "title": titles}).write_csv("items.csv")
    request = ["recommend", *TABLES, "--model", "popular", "-u", "u0", "-n", 60]
    piped = set(column("title", *request))
    assert piped == {"", "'=1+1", *titles[1:3], "\ufffd]0;renamed\ufffd"}
    shown = on_terminal(*request)
    assert all(title in shown for title in [*titles[:3], r"\x1b]0;renamed\x07"])
    assert "\x07" not in shown
    assert "fitting Popular" in shown
    assert "user,rank" not in shown


@pytest.mark.parametrize("command", ["explain", "similar", "suggest-follows"])
def test_commands_that_only_read_take_a_data_sets_name(command):
    assert rows(command, "example", "--user", "ann")


def test_explaining_from_a_table_is_explaining_from_its_model_file():
    run("fit", "ratings.csv", "-o", "new.heedful")
    assert rows("explain", "ratings.csv", "-u", "u0") == rows("explain", "new.heedful", "-u", "u0")
