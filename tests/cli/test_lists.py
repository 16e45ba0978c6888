"""The list commands give what the library does."""

import io

import polars as pl
import pytest

from tests.cli.running import run
from tests.recommender import town

ASKED = {
    "recommend --user u0 --limit coast=2 --pin i50=1 --diversity 0.4 --repeats": lambda rec: (
        rec.recommend("u0", limit={"coast": 2}, pin={"i50": 1}, diversity=0.4, repeats=True)
    ),
    "recommend --user u0 --repeats-only": lambda rec: rec.recommend("u0", repeats="only"),
    "trending -n 4 --where price<200": lambda rec: rec.trending(4, "price<200"),
    "newest --user u0": lambda rec: rec.newest(user="u0"),
    "rerank --user u0 --item i40 --item i2": lambda rec: rec.rerank("u0", ["i40", "i2"]),
    "similar --item i1 --item i2 --user u0 --together": lambda rec: rec.similar_items(
        ["i1", "i2"], user="u0", together=True
    ),
}


@pytest.mark.parametrize("words", ASKED)
def test_a_command_lists_what_the_library_does(words):
    command, *options = words.split()
    done = run(command, town.saved("blend"), *options)
    expected = town.listed(ASKED[words](town.fresh("blend")))
    assert town.listed(pl.read_csv(io.StringIO(done.stdout))) == expected != []


def test_an_unknown_item_is_a_note_and_a_bad_rule_an_error():
    done = run("recommend", town.saved("als"), "--guest-rated", "i1=5", "--guest-rated", "p99=5")
    assert done.stderr.endswith('a guest\'s ratings: passed over the unknown item "p99"\n')
    assert (
        "--limit takes" in run("trending", town.saved("als"), "--limit", "coast", status=2).stderr
    )
