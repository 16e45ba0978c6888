"""Each kind of misread under other names, in tables of several sizes and forms."""

import io
import json
from compression import zstd

import polars as pl
import pytest

import heedful as hf
from heedful.data.feedback import Feedback
from heedful.data.filters import mask
from heedful.data.io.choices import read_choices
from heedful.data.io.follows import read_follows
from heedful.data.io.items import read_catalogue
from heedful.data.io.ratings import read_ratings
from tests.data.plain import ratings_of, refusal

FORMS = [(12, ","), (300, ";"), (7000, "\t")]
HEADED_FORMS = [*FORMS, (300, "frame"), (7000, "parquet")]


def cycle(*cells):
    return lambda row, rows: cells[row % len(cells)]


def late(first, then):
    return lambda row, rows: first if row < 0.6 * rows else then(row, rows)


def user(row, rows):
    return 100 + row * 4 // rows


def item(row, rows):
    return 11 + row


def epoch(row, rows):
    return 1_700_000_000 + 977 * row


stars = cycle(5, 4, 3, 5, 1, 4, 2)


def table(form, header, *columns):
    rows, separator = form
    cells = [[column(row, rows) for row in range(rows)] for column in columns]
    frame = pl.DataFrame(cells, schema=header.split(",") if header else None, orient="col")
    file = io.BytesIO()
    if separator == "parquet":
        frame.write_parquet(file)
    elif separator != "frame":
        frame.write_csv(file, separator=separator, include_header=bool(header))
    return frame if separator == "frame" else io.BytesIO(file.getvalue())


@pytest.mark.parametrize("form", HEADED_FORMS)
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Urteil", late(5, stars)),
        ("ok", late(True, cycle(False))),
        ("member_verdict", late(None, stars)),
        ("feedback", stars),
        ("interaction", cycle(1, 0)),
        ("feedback", cycle("positive", "negative", "neutral")),
        ("satisfaction", cycle(95, 20, 64)),
        ("Urteil", cycle("5 stars", "1 star")),
    ],
)
def test_ratings_under_another_name_are_asked_about(form, name, column):
    made = (form, f"user,item,{name}", user, item, column)
    assert f"--columns rating={name}" in refusal(hf.read, table(*made))
    assert hf.read(table(*made), columns={"rating": name}).ratings.nnz == form[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ((user, item, cycle(1, 1, 2, 1, 3, 2, 1, 2, 4)), "--kind counts"),
        ((user, item, cycle(1, 1, 1, 2, -1, 1, 4)), "--kind counts"),
        ((user, item, late("4", cycle("$4"))), "--kind visits"),
        ((epoch, user, item), "times, not users"),
        ((lambda row, rows: 1001 + 3 * row, user, item, stars), "user=2 --columns item=3"),
        ((lambda row, rows: row, user, item, epoch), "item=3 --columns time=4"),
        ((user, cycle("view", "buy"), item, epoch), "user=1 --columns item=3 --columns time=4"),
    ],
)
def test_columns_with_no_header_are_asked_about(form, columns, words):
    assert words in refusal(hf.read, table(form, "", *columns))


@pytest.mark.parametrize("form", HEADED_FORMS)
def test_a_code_for_no_rating_does_not_stretch_the_scale(form):
    made = (form, "user,item,rating", user, item, cycle(5, 99, 4, 1))
    assert "--unrated" in refusal(hf.read, table(*made))
    assert hf.read(table(*made), unrated=99).feedback.scale == 5


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("header", "column", "first"),
    [
        ("", lambda row, rows: epoch(row, rows) * (row != 3), 1_700_000_000),
        ("", lambda row, rows: 20240301090000 + row % 60, 1_709_283_600),
        ("user,item,value", epoch, 1_700_000_000),
        ("user,item,viewed_at", cycle("2024-03-01 09:00"), 1_709_283_600),
    ],
)
def test_times_are_not_counts(form, header, column, first):
    data = hf.read(table(form, header, user, item, column))
    assert (data.feedback.kind, data.times[0]) == ("visits", first * 10**6)


@pytest.mark.parametrize("form", HEADED_FORMS)
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("what", late(None, cycle("purchase", "remove"))),
        ("type", cycle("view", "search", "purchase", "scroll", "remove_from_cart")),
        ("status", cycle("completed", "cancelled", "pending")),
    ],
)
def test_kinds_of_event_are_found_under_any_name(form, name, column):
    values = hf.read(table(form, f"user,item,{name}", user, item, column)).ratings.values
    assert (values.min(), values.max()) == (0, 9)


@pytest.mark.parametrize("form", HEADED_FORMS)
@pytest.mark.parametrize(
    ("header", "column"),
    [
        ("nights", stars),
        ("is_subscriber", cycle(0, 1)),
        ("content_rating", cycle("PG", "R")),
        ("comment", cycle("love it", "would buy again", "did not like it")),
        ("step", cycle("landing", "search")),
        ("rating,order_status", cycle("delivered", "returned")),
        ("rating,feedback", cycle("It came late, but it does all that I wanted. " * 2, "Fine")),
        ("quantity,state", cycle("paid")),
    ],
)
def test_a_spare_column_changes_nothing(form, header, column):
    clean = (user, item, stars)[: 2 + header.count(",")]
    wanted = hf.read(table(form, f"user,item,{header}".rpartition(",")[0], *clean))
    data = hf.read(table(form, f"user,item,{header}", *clean, column))
    assert (ratings_of(data), data.feedback) == (ratings_of(wanted), wanted.feedback)


@pytest.mark.parametrize(
    "content", ["a,watch,5\nb,basket,4\nc,watch,1\n", "".join(f"{n},5,4\n" for n in range(1, 30))]
)
def test_a_short_update_is_asked_nothing(write, content):
    assert len(read_ratings(write(content), Feedback())) == content.count("\n")


@pytest.mark.parametrize("word", ["NULL", "NA", "nan"])
def test_an_exports_word_for_nobody_is_a_guest(write, word):
    rows = f"7.0,a,1\n{word},a,1\n8.0,a,2\n9.0,b,5\n{word},b,1\n"
    data = hf.read(write("customer,sku,qty\n" + rows))
    assert (data.users.texts, data.report.guests) == (["7", "8", "9"], 2)
    assert word in hf.read(write("customer,sku,rating\n" + rows)).users.texts


def test_a_star_with_no_value_is_a_like():
    log = {"FeedbackType": ["star", "read"], "UserId": [*"aa"], "ItemId": [*"xy"], "Value": [0, 0]}
    assert hf.read(log).ratings.values.tolist() == [3, 2]


@pytest.mark.parametrize(
    ("content", "options", "users", "items"),
    [
        ("user,items\na,egg ham\nb,ham\nc,tea egg\n", {"columns": "item=items"}, 3, 3),
        ("user,items\na,Red Hat\nb,Hat\nc,Red Cap\nd,Cap\n", {"columns": "item=items"}, 4, 4),
        ("user,item\na,p1|p2\nb,p2\nc,p3|p1\n", {}, 3, 3),
        ("1 11 12 13 14 15\n2 11 13\n3 11 12\n4 11 12 13 14 15\n", {}, 4, 5),
        ("user,item\n1.2345671E7,a\n12345671,b\n", {}, 1, 2),
        ('{"user": 1, "item": 2}\n{"user": 2,\n "item": 2}\n', {}, 2, 1),
        (zstd.compress(b"a,x\nb,x\n"), {}, 2, 1),
    ],
)
def test_other_layouts(write, content, options, users, items):
    assert hf.read(write(content), **options).ratings.shape == (users, items)


@pytest.mark.parametrize("header", ["name,1,2,3", "critic,Up,Jaws,Heat", "movie,ann,bob,cai"])
def test_a_grid_is_named(write, header):
    assert "grid" in refusal(hf.read, write(f"{header}\nx,5,,3\ny,,4,1\nz,2,2,\n"))


@pytest.mark.parametrize("cells", [["bob cai", "ann", "ann bob", None], ["bob", "None", "ann", ""]])
def test_lists_of_friends(cells):
    follows = read_follows({"user": ["ann", "bob", "cai", "dev"], "following": cells})
    assert set(follows.targets.tolist()) <= {"ann", "bob", "cai"}


@pytest.mark.parametrize("join", ["; ".join, " / ".join, lambda tags: str(tuple(tags)), json.dumps])
def test_tags_with_other_separators(join):
    genres = map(join, [["Action", "Comedy"], ["Comedy"], ["Drama", "War"]])
    catalogue = read_catalogue({"item": [1, 2, 3], "genres": list(genres)})[1]
    assert mask("genres=Comedy", catalogue).tolist() == [True, True, False]


def test_a_backslash_quote_far_down_or_at_a_cells_end(write):
    rows = "".join(f"{at},a title with no quotes at all\n" for at in range(3000))
    catalogue = read_catalogue(write(f'item,title\n{rows}pizza,"Size 12\\""\n'))[1]
    assert catalogue.titles[-1] == 'Size 12"'


def test_with_no_list_column_a_journeys_time_is_not_a_list():
    trips = {"id": [*"aaabbb"], "alt": [*"xyzxyz"], "choice": [1, 0, 0, 0, 1, 0]}
    journeys = read_choices(trips | {"time": [10, 25, 40, 12, 30, 35]})
    assert (len(journeys), list(journeys.attributes)) == (2, ["time"])
    periods = read_choices(trips | {"id": ["a"] * 6, "time": [1, 1, 1, 2, 2, 2]})
    assert (len(periods), periods.attributes) == (2, {})
