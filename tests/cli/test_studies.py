import json

import polars as pl
import pytest

import heedful as hf
from heedful.data.io.writing import write_tables
from tests.cli.running import refusal, run

QUICK = "htpf:factors=4,iterations=10"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    write_tables(hf.generate(150, 80, 1_800, 700, times=True), folder)
    return folder


@pytest.fixture
def tables(folder):
    return folder / "ratings.csv", "--follows", folder / "follows.csv"


def test_evaluate_gives_programs_the_figures_that_python_gets(tables):
    figures = json.loads(
        run(
            "evaluate", *tables, "--model", "popular", "--model", QUICK, "--folds", 3, "--json"
        ).stdout
    )
    models = [hf.Popular(), hf.HTPF(factors=4, iterations=10)]
    expected = hf.evaluate(hf.read(tables[0], tables[2]), models, folds=3)
    assert figures["differences"] == expected.differences.to_dicts()
    assert figures["conclusion"] == expected.conclusion


def test_evaluate_prints_tables_and_writes_a_report(tables, tmp_path):
    report = tmp_path / "report.html"
    options = "--model", QUICK, "--split", "time", "--controls", "--sweep-w", "-k", 5
    printed = run("evaluate", *tables, *options, "--report", report).stdout
    html = report.read_text("utf-8")
    for text in ("HTPF, graph shuffled", "Pre@5 by w", "The follow graph"):
        assert text in printed
        assert text in html
    assert html.count("<img") == 3


def test_another_systems_lists_are_scored_on_a_test_file_and_their_name_stays_text(
    folder, tmp_path
):
    ratings = pl.read_csv(folder / "ratings.csv").sample(fraction=1, shuffle=True, seed=0)
    ratings.tail(-300).write_csv(tmp_path / "train.csv")
    ratings.head(300).write_csv(tmp_path / "test.csv")
    lists = tmp_path / "<b>\x1b[2Joracle.csv"
    ratings.head(300).select("user", "item", score="rating").write_csv(lists)
    options = "--test", tmp_path / "test.csv", "--lists", lists, "--model", "popular"
    printed = run(
        "evaluate", tmp_path / "train.csv", *options, "--report", tmp_path / "r.html"
    ).stdout
    assert r"<b>\x1b[2Joracle does best: its Pre@20 is 100.00%" in printed
    assert "<b>" not in (tmp_path / "r.html").read_text("utf-8")


def test_evaluate_judges_suggested_follows(tables, tmp_path):
    options = "--suggestions", "--model", QUICK, "--folds", 1, "--report", tmp_path / "r.html"
    figures = json.loads(run("evaluate", *tables, *options, "--json").stdout)
    assert [row["model"] for row in figures["summary"]] == ["Most followed", "HTPF"]
    assert "best follows" in (tmp_path / "r.html").read_text("utf-8")


def test_analyze_reports_the_same_conclusion_in_each_form(tables, tmp_path):
    options = "--pairs", 5_000, "--report", tmp_path / "r.html", "--json"
    figures = json.loads(run("analyze", *tables, *options).stdout)
    assert (figures["statistics"]["ratings"], figures["statistics"]["follows"]) == (1_800, 700)
    assert figures["conclusion"][0] in (tmp_path / "r.html").read_text("utf-8")


def test_tunes_file_is_taken_by_fit_and_by_evaluate(tables, tmp_path):
    tuned = tmp_path / "tuned.json"
    options = "--model", "hpf", "--set", "iterations=5", "--range", "factors=2:9", "--trials", 3
    run("tune", *tables, *options, "-o", tuned)
    settings = json.loads(tuned.read_text())["settings"]
    run("fit", *tables, "--set", tuned, "-o", tmp_path / "site.heedful")
    assert hf.load(tmp_path / "site.heedful").model == hf.HPF(**settings)
    figures = json.loads(run("evaluate", *tables, "--model", tuned, "--folds", 1, "--json").stdout)
    assert figures["by_fold"][0]["iterations"] == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("evaluate", "--model", "best"), 'no model "best"'),
        (("evaluate", "--model", "hpf:depth=3"), 'no setting "depth"'),
        (("evaluate", "--ndcg-users", "some"), "--ndcg-users takes"),
        (("evaluate", "--suggestions", "--controls"), "--controls does not go with"),
        (("evaluate", "--report", "missing/report.html"), "does not exist"),
        (("analyze", "--pairs", 0), "pairs must be"),
        (("tune", "--range", "factors=many"), "--range takes"),
        (("tune", "-o", "tuned.txt"), "ends in .json"),
    ],
)
def test_bad_options_get_one_message(tables, arguments, message):
    assert message in refusal(*arguments, *tables)


def test_a_report_never_replaces_an_input(tables):
    assert "one of the inputs" in refusal("analyze", *tables, "--report", tables[2])


def test_reproduce_prints_markdown(public_folder):
    options = "--data", "filmtrust", "--model", "trustsvd:iterations=2", "--folds", 1
    assert "| TrustSVD |" in run("reproduce", *options, "--markdown").stdout
