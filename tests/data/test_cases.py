"""Logs and exports as people really have them: read right, or refused with the way to settle it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import mmread

import heedful as hf
from heedful.data.feedback import NO_VALUE
from heedful.data.filters import mask
from heedful.data.io.choices import read_choices
from heedful.data.io.items import read_catalogue, read_items
from heedful.data.io.ratings import read_ratings
from heedful.data.vocabulary import Vocabulary
from tests.data.plain import follows_of, ratings_of, refusal, times_of

CASES = Path(__file__).with_name("cases")
CLEAN = ratings_of(hf.read(CASES / "ratings.csv"))
LIKED = {pair for pair, stars in CLEAN.items() if stars > 3}


def liked(data):
    flags = data.feedback.liked(data.ratings.values)
    return {pair for pair, flag in zip(ratings_of(data), flags, strict=True) if flag}


def text(header, cell):
    """The clean ratings, with each row's stars replaced by what `cell` makes of them."""
    rows = (f"{user},{item},{cell(int(stars))}\n" for (user, item), stars in CLEAN.items())
    return header + "".join(rows)


@pytest.mark.parametrize(
    ("name", "words", "options", "kind"),
    [
        (
            "value-column-ignored.csv",
            ["--columns rating=verdict"],
            {"columns": "rating=verdict"},
            "stars",
        ),
        ("sparse-counts-as-stars.mtx", ["--kind counts"], {"kind": "counts"}, "counts"),
        ("price-as-stars.csv", ["column 3", "--kind visits"], {"kind": "visits"}, "visits"),
        (
            "line-number-as-item.csv",
            ["column 1", "rating=4"],
            {"columns": "user=2,item=3,rating=4"},
            "stars",
        ),
        ("type-as-user.csv", ["column 1", "time=4"], {"columns": "user=2,item=3,time=4"}, "counts"),
    ],
)
def test_an_ambiguous_file_is_asked_about_and_the_option_settles_it(name, words, options, kind):
    message = refusal(hf.read, CASES / name)
    assert [word for word in words if word not in message] == []
    data = hf.read(CASES / name, **options)
    assert (data.feedback.kind, data.ratings.nnz, len(data.users)) == (kind, 12, 4)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (text("user,item,ok\n", lambda stars: "yes" if stars > 3 else "no"), "rating=ok"),
        (text("user,item,thumb\n", lambda stars: "up" if stars > 3 else "down"), "rating=thumb"),
        (text("user,item,Bewertung\n", lambda stars: stars - 0.5), "rating=Bewertung"),
        (text("", lambda stars: f"${stars}"), "--kind visits"),
        (text("user,item,value\n", lambda stars: f"{stars}9.99"), "prices"),
        ((CASES / "wide-matrix.csv").read_text(), "grid"),
        (",1,2,3,4,5\nann,5,,,1,2\nbob,,4,,1,2\n", "grid"),
        ("user_id,Up,Jaws,Heat\n1,5,,3\n2,,4,1\n", "grid"),
        (text("user,item,rating\n", lambda stars: stars) + "u9,p1,-1\n", "line 14"),
    ],
)
def test_other_spellings_are_asked_about_too(write, content, words):
    assert words in refusal(hf.read, write(content))


def test_a_scipy_matrix_of_small_counts_is_asked_about():
    matrix = mmread(CASES / "sparse-counts-as-stars.mtx", spmatrix=False)
    assert "--kind counts" in refusal(hf.read, matrix)


@pytest.mark.parametrize(
    "name",
    [
        "false-flag-is-a-like.csv",
        "negative-ratings/slider.csv",
        "negative-ratings/thumbs.csv",
        "minus-one-unrated.csv",
    ],
)
def test_high_is_liked_and_low_is_only_seen(name):
    data = hf.read(CASES / name)
    assert (set(ratings_of(data)), liked(data)) == (set(CLEAN), LIKED)


def test_a_scale_below_zero_holds_in_updates():
    slider = hf.read(CASES / "negative-ratings/slider.csv").feedback
    assert str(slider) == "stars from -10 to 10"
    assert read_ratings([("a", "x", -10), ("a", "y", 1)], slider).values.tolist() == [0, 11]
    assert "below the bottom" in refusal(read_ratings, [("a", "x", -11)], slider)
    anime = hf.read(CASES / "minus-one-unrated.csv").feedback
    assert read_ratings([("a", "x", -1), ("a", "y", 7)], anime).values.tolist() == [NO_VALUE, 7]
    rows = [("a", "x", -1), ("a", "y", 4)]
    assert hf.read(rows, unrated=-1).ratings.values.tolist() == [NO_VALUE, 4]
    assert hf.read(rows, lowest=-2, scale=4).ratings.values.tolist() == [1, 6]


def test_a_purchase_outweighs_a_view_and_a_removal_is_no_like():
    values = ratings_of(hf.read(CASES / "event-types-mixed.csv"))
    assert (values["u1", "p1"], values["u1", "p2"], values["u2", "p2"]) == (13, 0, 0)


@pytest.mark.parametrize(
    "name", ["timestamp-as-count.csv", "gorse-json-zero-value.jsonl", "gorse-csv-time.csv"]
)
def test_visits_with_times(name):
    data = hf.read(CASES / name)
    assert (data.feedback.kind, liked(data)) == ("visits", set(CLEAN))
    assert times_of(data)["u1", "p1"] in (1_700_000_000 * 10**6, 1_709_283_600 * 10**6)


def test_times_as_go_writes_them():
    times = ["2024-03-01 17:00:00.5 +0800 CST m=+0.01", "2024-03-01 06:00:00 -0300 -03"]
    data = hf.read({"user": ["a", "b"], "item": ["x", "x"], "time": times})
    assert data.times.tolist() == [1_709_283_600_500_000, 1_709_283_600_000_000]


def test_columns_with_no_header_are_placed_by_what_they_hold(write):
    data = hf.read(CASES / "spare-column-as-time.csv", columns="item=1,user=2,rating=3")
    assert (ratings_of(data), data.times) == (CLEAN, None)
    assert ratings_of(hf.read(write(text("", lambda stars: f"2024-01-0{stars},{stars}")))) == CLEAN
    events = text("", lambda stars: ("purchase" if stars > 3 else "skip") + ",1700000000")
    assert liked(hf.read(write(events))) == LIKED


def test_lists_of_ids_become_rows(write):
    baskets = hf.read(CASES / "basket-in-a-cell.csv", columns={"item": "items"})
    assert (baskets.ratings.nnz, baskets.items.texts) == (8, ["p1", "p2", "p3", "p4"])
    lines = hf.read(CASES / "adjacency-list.txt")
    assert (lines.ratings.nnz, len(lines.users), lines.feedback.kind) == (16, 4, "visits")
    friends = hf.read(CASES / "ratings.csv", CASES / "friends-list.csv", columns="target=friends")
    assert follows_of(friends) == {
        ("u1", "u2"),
        ("u1", "u3"),
        ("u2", "u1"),
        ("u3", "u1"),
        ("u3", "u4"),
    }
    assert len(friends.users) == 4
    nested = {"user": ["a", "b"], "item": [["x", "y"], ["z"]], "rating": [4, "four"]}
    assert "row 2: rating" in refusal(hf.read, nested)
    titles = write('user,movies\na,Toy Story 2\nb,"Me, Myself and I"\n')
    assert len(hf.read(titles, columns="item=movies").items) == 2


@pytest.mark.parametrize("name", ["follows.mtx", "pattern.mtx"])
def test_a_symmetric_matrix_runs_both_ways(name):
    folder = CASES / "symmetric-matrix"
    pairs = {("2", "1"), ("3", "1"), ("4", "3")}
    assert follows_of(hf.read(folder / "ratings.csv", folder / name)) == pairs | {
        (b, a) for a, b in pairs
    }


def test_whole_numbers_saved_as_floats_are_those_numbers(write):
    data = hf.read(CASES / "float-ids/ratings.csv")
    assert data.users.texts[0] == "701"
    assert data.users.extend(read_ratings(CASES / "float-ids/new.csv").users).tolist() == [0]
    assert data.users.row("701.0") == 0
    assert hf.read(write("user,item\n701.0,a\n701,b\n1e+05,a\n")).users.texts == ["701", "100000"]
    saved = hf.read(CASES / "exponent-ids.txt")
    assert (saved.users.texts, saved.items.texts) == (["1", "2"], ["11", "12", "13", "14"])


def test_version_numbers_stay_as_written_and_are_found_again(write):
    items = hf.read(write("user,item\na,2.0\na,2.1\na,2.10\n")).items
    assert items.texts == ["2.0", "2.1", "2.10"]
    assert items.extend(read_ratings([("a", "2.0")]).items).tolist() == [0]


def test_a_stored_vocabulary_of_floats_still_finds_its_people():
    assert Vocabulary(["ann", "701.0"]).rows([701, "701.0", "7010"]).tolist() == [1, 1, -1]


def test_guests_are_left_out_and_returns_subtract():
    data = hf.read(CASES / "returns-and-guests.csv")
    values = ratings_of(data)
    assert (values["u2", "p3"], values["u1", "p2"], "" in data.users.texts) == (2, 0, False)
    assert (data.report.guests, data.report.returns) == (2, 3)


def test_an_order_log_names_its_items_and_reviews_do_not(write):
    rows = "1,A,Mug,2,7.0\n2,A,damaged,-9,\nC3,A,Mug,-1,7.0\n4,B,Tray,1,8.0\n"
    data = hf.read(write("InvoiceNo,StockCode,Description,Quantity,CustomerID\n" + rows))
    assert (data.catalogue.titles, data.ratings.values.tolist()) == (["Mug", "Tray"], [1, 1])
    assert "2 returns (negative quantities), of which 1 cancellation" in str(data.report)
    reviews = "user,item,rating,title\na,x,5,Great\nb,x,1,Awful\n"
    assert hf.read(write(reviews)).catalogue is None


@pytest.mark.parametrize(
    ("name", "where", "passing"),
    [
        ("comma-genres-filter.csv", "genres=Comedy", "124"),
        ("comma-genres-filter.csv", "genres=Action, Comedy", "1"),
        ("recbole-token-seq.item", "genres=Comedy", "124"),
        ("list-in-a-cell.csv", "genres=Comedy", "124"),
        ("missing-fails-not-equal.csv", "in_stock!=false", "13456"),
        ("date-filter.csv", "added>=2024-01-01", "45"),
    ],
)
def test_filters_find_what_a_person_means(name, where, passing):
    items, catalogue = read_catalogue(CASES / name)
    assert list(np.array(items.texts)[mask(where, catalogue)]) == [f"p{n}" for n in passing]


def test_quotes_after_backslashes(write):
    titles = read_catalogue(CASES / "backslash-quotes.csv")[1].titles
    assert titles[1:3] == ['Say "Tin"; Then Run', 'A Map of "Elsewhere"']
    usual = write('item,title\na,"C:\\dir\\"\nb,"say \\""hi"\n')
    assert read_catalogue(usual)[1].titles == ["C:\\dir\\", 'say \\"hi']


def test_of_item_and_id_the_known_items_decide():
    table = {"id": [1, 2], "item": ["p1", "p9"], "price": [3, 4]}
    assert hf.read(CASES / "ratings.csv", items=table).items.texts[-1] == "p9"
    assert read_items(table, known=Vocabulary(["2"])).ids.texts == ["1", "2"]
    assert "--columns item=" in refusal(read_items, table, known=Vocabulary(["x"]))


def test_choice_tables_in_other_layouts():
    travel = read_choices(CASES / "travel-time-as-timestamp.csv")
    assert (list(travel.attributes), travel.times) == (["time", "cost"], None)
    frame = pd.read_csv(CASES / "unavailable-alternative.csv")
    got = read_choices(frame)
    wanted = read_choices(frame[frame["available"] == 1].drop(columns="available"))
    assert (got.indptr.tolist(), got.item.tolist()) == (
        wanted.indptr.tolist(),
        wanted.item.tolist(),
    )
    assert [a.values.tolist() for a in got.attributes.values()] == [
        wanted.attributes["cost"].values.tolist()
    ]
    single = read_choices(CASES / "one-choice-per-person.csv")
    assert len(single) == len(single.users)
    assert "--columns list=" in refusal(read_choices, frame.rename(columns={"chid": "task"}))
    assert "wide form" in refusal(read_choices, CASES / "wide-choices.csv")


def test_lists_that_were_only_shown():
    mail = {"user": [*"aab"], "rank": [2, 1, 1], "item": [*"xyx"]}
    lists = read_choices(mail, shown_only=True)
    assert (lists.indptr.tolist(), lists.item.tolist(), lists.chosen.any()) == (
        [0, 2, 3],
        [1, 0, 0],
        False,
    )
    assert "no chosen column" in refusal(read_choices, mail)
    named = read_choices(mail | {"list": [7, 7, 8], "chosen": [0, 1, 1]})
    assert (named.names, named.select(np.array([False, True])).names) == (["7", "8"], ["8"])


def test_items_and_choices_need_no_ratings():
    data = hf.read(None, items=pd.DataFrame({"item": [1, 2]}), choices=[("ann", 1, 2, 1)])
    assert (data.ratings.shape, data.items.id(1), data.history.order, len(data.times)) == (
        (0, 2),
        2,
        "time",
        0,
    )
    assert len(hf.read(None, choices=CASES / "one-choice-per-person.csv").items) == 3
    assert (hf.read(None).ratings.shape, hf.read(None).history.order) == ((0, 0), "time")


@pytest.mark.parametrize(
    ("name", "lists", "chosen"),
    [
        ("dislike-is-chosen.jsonl", 1, 1),
        ("resent-ranking.jsonl", 2, 2),
        ("anonymous-ranking.jsonl", 2, 2),
        ("indented.json", 1, 1),
    ],
)
def test_metarank_logs(name, lists, chosen):
    read = read_choices(CASES / f"metarank-{name}")
    assert (len(read), read.chosen.sum()) == (lists, chosen)
    assert read.notes == ("1 ranking with no user left out",) * name.startswith("anonymous")


def test_an_unclear_metarank_type_is_asked_about():
    lines = (CASES / "metarank-dislike-is-chosen.jsonl").read_text().replace("dislike", "zap")
    events = list(map(json.loads, lines.splitlines()))
    assert "--sign zap=" in refusal(read_choices, events)
    assert [read_choices(events, signs={"zap": sign}).chosen.sum() for sign in (1, -1)] == [2, 1]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("browser", lambda n: ["opera", "chrome"][n % 2]),
        ("log_id", lambda n: n),
        ("is_mobile", lambda n: n > 3),
        ("page", lambda n: ["cart", "checkout"][n % 2]),
        ("payment", lambda n: "paypal"),
        ("weekday", lambda n: n),
    ],
)
def test_a_spare_column_is_passed_over_with_no_question(write, name, cell):
    data = hf.read(write(text(f"user,item,{name}\n", cell)))
    assert (ratings_of(data), data.history) == (dict.fromkeys(CLEAN, 1), None)


def test_large_counts_with_no_header_are_counts(write):
    data = hf.read(write(text("", lambda stars: 352_698 * stars**3)))
    assert (data.feedback.kind, data.times) == ("counts", None)
