"""What the four tables mean together."""

import os
import signal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import heedful as hf
from heedful.data.events import merging
from heedful.data.feedback import NO_VALUE, Feedback
from heedful.data.io.follows import read_follows
from heedful.data.io.items import read_items
from heedful.data.io.lists import read_lists
from heedful.data.io.ratings import read_ratings
from tests.data.plain import follows_of, ratings_of, refusal, times_of


def table(values, name="rating"):
    return {"user": range(len(values)), "item": ["h1"] * len(values), name: values}


def test_ids_come_back_exactly_as_written(write):
    ids = ["007", "7", "7.0", "NA", "null", "nan", str(UUID(int=5)), str(2**53), str(2**53 + 1)]
    data = hf.read(write("user,item\n" + "".join(f"{text},{text}\n" for text in ids)))
    assert set(ratings_of(data)) == {(text, text) for text in ids}


def test_an_id_matches_as_an_integer_a_float_and_text():
    data = hf.read(
        pl.DataFrame({"user": [7, 8], "item": ["1", "2"]}),
        pd.DataFrame({"user": [7.0], "target": ["8"]}),
        pl.DataFrame({"item": [1, 3], "price": [5, 6]}),
    )
    assert set(ratings_of(data)) == {(7, "1"), (8, "2")}
    assert follows_of(data) == {(7, 8)}
    assert data.catalogue.record(data.items.row(1.0)) == {"price": 5}


def test_a_float_too_large_to_be_exact_is_no_id():
    assert "too large" in refusal(hf.read, pd.DataFrame({"user": [2.0**53], "item": [1]}))


def test_the_order_of_rows_and_the_type_of_ids_do_not_change_the_rows():
    ids = np.random.default_rng(0).permutation(500) * 37 - 900
    whole, text = (hf.read({"user": c, "item": c}) for c in (ids, ids[::-1].astype(str)))
    assert whole.users.texts == text.users.texts
    assert whole.ratings.indices.tolist() == text.ratings.indices.tolist()


def test_the_latest_stars_win_and_counts_add_up(write):
    assert ratings_of(hf.read(write("ann,h1,1\nann,h1,5\n"))) == {("ann", "h1"): 5}
    assert ratings_of(hf.read(write("ann,h1,5,20\nann,h1,1,10\n"))) == {("ann", "h1"): 5}
    assert ratings_of(hf.read(write("user,item,plays\na,b,1\na,b,5\n"))) == {("a", "b"): 6}
    assert ratings_of(hf.read(write("a,b\na,b\n"))) == {("a", "b"): 2}


@given(
    st.lists(
        st.tuples(
            *(st.integers(0, 5) for _ in "ui"), st.none() | st.integers(0, 5), st.integers(0, 3)
        ),
        min_size=1,
        max_size=60,
    ),
    st.sampled_from(["stars", "counts"]),
    st.sampled_from([2, 2**15]),
)
def test_merging_agrees_with_a_dictionary(rows, kind, bucket):
    values, times = {}, {}
    for user, item, value, time in sorted(rows, key=lambda row: row[3]):
        pair = (str(user), str(item))
        old = values.get(pair, NO_VALUE)
        if kind == "counts" or value is not None or old < 0:
            times[pair] = time * 10**6
        if value is not None:
            old = value + max(old, 0) * (kind == "counts")
        values[pair] = old
    records = [dict(zip(["user", "item", "rating", "time"], row, strict=True)) for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merging, "_BUCKET_ENTRIES", bucket)
        data = hf.read(records, kind=kind)
        merged = read_ratings(records, kind=kind).merged()
    assert (ratings_of(data), times_of(data)) == (values, times)
    assert list(ratings_of(data)) == sorted(values)
    assert data.report.repeats == len(rows) - len(values)
    pairs = zip(merged.users.tolist(), merged.items.tolist(), strict=True)
    assert sorted(zip(pairs, merged.values.tolist(), strict=True)) == sorted(values.items())


def test_empty_and_zero_ratings_are_seen_but_not_liked(write):
    data = hf.read(write("user,item,rating\na,1,\na,2,NaN\na,3,0\na,4,3\na,5,4\n"))
    assert data.ratings.values.tolist() == [NO_VALUE, NO_VALUE, 0, 3, 4]
    assert data.feedback.liked(data.ratings.values).tolist() == [False] * 4 + [True]
    assert "2 rows with no value" in str(data.report)


@pytest.mark.parametrize(
    ("name", "values", "wanted"),
    [
        ("rating", [1, 2, 4], Feedback("stars", 5)),
        ("rating", [0.5, 2, 3.5, 4] * 200, Feedback("stars", 4, True)),
        ("rating", [0.5, 4.5] * 200, Feedback("stars", 5, True)),
        ("rating", [2, 9], Feedback("stars", 10)),
        ("score", [35, 90], Feedback("stars", 100)),
        ("rating", [0, 1, 1], Feedback("stars", 1)),
        ("rating", ["yes", "no"], Feedback("stars", 1)),
        ("rating", [3.7, 4.2], Feedback("stars", 5)),
        ("plays", [1, 2], Feedback("counts")),
        ("Quantity", [1, 2], Feedback("counts")),
        ("value", [1, 10], Feedback("stars", 10)),
        ("value", [1, 11], Feedback("counts")),
        ("note", [1, 5], Feedback("visits")),
    ],
)
def test_the_kind_and_scale_are_worked_out(name, values, wanted):
    assert hf.read(table(values, name)).feedback == wanted


def test_the_kind_and_scale_can_be_set():
    assert hf.read(table([1, 4]), scale=10).feedback == Feedback("stars", 10)
    assert hf.read(table([1, 4]), kind="counts").feedback == Feedback("counts")
    assert hf.read(table([1, 4], "plays"), kind="stars").feedback == Feedback("stars", 5)
    assert hf.read(table([3, 4]), kind="visits").ratings.values.tolist() == [1, 1]
    assert 'row 2: rating "4" is above the top' in refusal(hf.read, table([1, 4]), scale=3)
    assert "need a rating column" in refusal(hf.read, table([1], "note"), kind="stars")


def test_one_slip_does_not_change_the_scale():
    assert 'row 31: rating "55" is above 5' in refusal(hf.read, table([3, 4, 5] * 10 + [55]))
    assert "--kind counts" in refusal(hf.read, table([3, 352_698]))


def test_updates_keep_to_the_models_feedback():
    stars, counts = Feedback("stars", 5), Feedback("counts")
    assert read_ratings([("a", "b", 1)], stars).feedback == stars
    assert read_ratings([("a", "b")], stars).values.tolist() == [NO_VALUE]
    assert "above the top of the scale, 5" in refusal(read_ratings, [("a", "b", 6)], stars)
    mixed = [{"user": "a", "item": "b"}, {"user": "a", "item": "c", "rating": 7}]
    assert read_ratings(mixed, counts).values.tolist() == [1, 7]
    assert len(read_ratings([], stars, empty_ok=True).merged()) == 0


FOLLOWS = [("a", "b", 1), ("a", "b", 2), ("a", "a", 1), ("b", "a", -1), ("b", "c", None)]


def test_the_report_accounts_for_every_row():
    data = hf.read(
        [("a", "x", 4), ("a", "x", 5), ("b", "x", None)],
        FOLLOWS,
        [("y", "Why")] * 2 + [("x", "Ex")],
    )
    assert follows_of(data) == {("a", "b"), ("b", "c")}
    assert data.report.lines() == [
        "ratings: 3 rows, read as stars out of 5; 3 users, 2 items; "
        "1 repeat merged, 1 row with no value",
        "follows: 2; 1 self-follow dropped; 1 with a weight of 0 or less dropped; "
        "1 repeat merged; 50% join two users who have ratings",
        "items: 2; attributes: none",
        "items: 1 repeated row merged",
    ]


def test_mutual_adds_the_reverse_of_each_follow():
    data = hf.read([("a", "x")], [("a", "b"), ("c", "a"), ("a", "c")], mutual=True)
    assert follows_of(data) == {("a", "b"), ("b", "a"), ("a", "c"), ("c", "a")}
    assert data.report.repeated_follows == 1


def test_tables_that_share_no_id_are_refused_with_one_from_each():
    message = refusal(hf.read, [("ann", "h1")], [("u_ann", "u_bob")])
    assert '"u_ann"' in message
    assert '"ann"' in message
    assert '"H1"' in refusal(hf.read, [("ann", "h1")], items=[("H1", "Inn")])


def test_outside_lists_go_by_rank_then_score_then_row():
    rows = {"user": ["a", "b", "a"], "item": ["x", "x", "y"]}
    assert read_lists(rows).ranks.tolist() == [0, 0, 1]
    assert read_lists(rows | {"score": [1, 5, 2]}).ranks.tolist() == [1, 0, 0]
    assert read_lists(rows | {"score": [1, 5, 2], "rank": [3, 9, 4]}).ranks.tolist() == [0, 0, 1]
    assert "row 3: the rank is empty" in refusal(read_lists, rows | {"rank": [1, 2, None]})
    assert 'row 2: item "x" is already' in refusal(read_lists, [("a", "x"), ("a", "x")])
    assert "score=3" in refusal(read_lists, [("a", "x", 0.9)])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_records_are_read_and_ids_given_back_in_a_forked_child():
    data = hf.example()
    pl.DataFrame({"a": [2, 1]}).sort("a")
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        try:
            read_ratings([("a", "b", 4), ("a", "b", 5)], data.feedback).merged()
            read_follows([{"user": "a", "target": "b"}])
            read_items(pl.DataFrame({"item": ["h1"], "price": [5]}), data.catalogue)
            ids = data.items.series("item", np.zeros(10**5, np.int32))
            os._exit(0 if ids[-1] == "h1" else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
