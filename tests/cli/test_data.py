"""`heedful data`, and awkward tables through the command line."""

import gzip

import polars as pl
import pytest

import heedful as hf
from tests.cli.running import refusal, rows, run


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_with_no_name_the_sets_are_listed_with_their_credit():
    listing = run("data").stdout
    assert all(word in listing for word in ("example", "epinions", "Massa", "non-commercial"))


def test_the_example_is_written_as_four_tables_and_labelled(here):
    assert "Generated data" in run("data", "example", "-o", "new/stays").stderr
    paths = [
        here / "new/stays" / f"{name}.csv" for name in ("ratings", "follows", "items", "choices")
    ]
    assert hf.read(*paths).report.lines() == hf.example().report.lines()[:-1]


def test_a_users_own_table_is_not_overwritten(here):
    (here / "items.csv").write_text("mine")
    assert "--force" in refusal("data", "example", "-o", ".")
    assert [(path.name, path.read_text()) for path in here.iterdir()] == [("items.csv", "mine")]
    run("data", "example", "-o", ".", "--force")
    run("data", "example", "-o", ".")
    assert len(list(here.iterdir())) == 4


def test_generated_data_has_the_size_asked_for():
    sizes = ("--users", 50, "--items", 40, "--ratings", 300, "--follows", 90)
    run("data", "generated", *sizes, "--parquet", "-o", ".")
    assert [len(pl.read_parquet(f"{name}.parquet")) for name in ("ratings", "follows")] == [300, 90]


def test_a_public_set_is_written_with_titles_that_are_not_formulas(public_folder):
    run("data", "lastfm", "-o", ".")
    titles = pl.read_csv("items.csv")["title"]
    assert len(titles) == 17_632
    assert not titles.str.contains(r"^[=+@-].*[^0-9.]").any()
    assert hf.read("ratings.csv", "follows.csv").feedback.kind == "counts"


def test_a_wrong_request_is_refused(here):
    (here / "file").touch()
    assert "epinions" in refusal("data", "netflix")
    assert "generated" in refusal("data", "example", "--users", 5)
    assert "cannot make the folder" in refusal("data", "example", "-o", "file/inside")


def recommended(content, *options):
    found = rows("recommend", "-", "--model", "popular", "--user", "NA", *options, input=content)
    return sorted(row["item"] for row in found)


def test_ids_and_empty_or_zero_ratings_survive_the_command_line():
    ids = ["007", "7", "null", str(2**53 + 1)]
    table = "user,item,rating\nNA,zero,0\nNA,empty,\n" + "".join(f"a,{id},4\n" for id in ids)
    assert recommended(gzip.compress(table.encode())) == sorted(ids)


def test_each_reading_option_reaches_the_reader():
    table = "wer;was;rating;date\nNA;a;1,250;01/02/2024\nZoë;é;4;01/02/2024\n".encode("cp1252")
    options = ["--columns", "user=wer", "--columns", "item=was", "--encoding", "cp1252"]
    assert recommended(table, *options, "--decimal", ",", "--dates", "dmy", "--scale", 5) == ["é"]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        *(
            (f"b,h,{bad},2024-01-01", f'line 3: rating "{bad}"')
            for bad in ("inf", "1e39", "-5", "four")
        ),
        ("b,h,4", "line 3"),
        ("b,h,4,2024-01-01,x", "line 3"),
        ("b,h,4,01/02/2024", "--dates"),
    ],
)
def test_a_bad_row_ends_with_status_two_and_no_model(here, last, words):
    (here / "r.csv").write_text(f"user,item,rating,time\na,h,4,2024-01-01\n{last}\n")
    message = refusal("fit", "r.csv", "-o", "site.heedful")
    assert "r.csv, " in message
    assert words in message
    assert not (here / "site.heedful").exists()


def test_empty_and_unmatched_tables_are_refused(here):
    for name, content in {"h": "user,item\n", "r": "ann,h1\n", "f": "u1,u2\n"}.items():
        (here / name).write_text(content)
    assert "only a header" in refusal("recommend", "h")
    assert 'such as "u1"' in refusal("recommend", "r", "--follows", "f")
