"""A ratings table with kinds of event, steps, returns or a scale below 0."""

import json

import numpy as np
import pytest

import heedful as hf
from heedful.data.events.kinds import EventKinds
from heedful.data.feedback import NO_VALUE, Feedback
from heedful.data.io.choices import read_choices
from heedful.data.io.ratings import read_ratings
from tests.data.plain import ratings_of, refusal

SHOP = [("a", "x", "view"), ("a", "x", "Purchase"), ("a", "y", "addToCart")]
SHOP += [("a", "y", "basket_remove"), ("b", "x", "view"), ("b", "y", "zap")]


def log(rows, *names):
    return [dict(zip(("user", "item", *names), row, strict=True)) for row in rows]


@pytest.mark.parametrize("name", ["event", "Event Type", "behavior_type", "action", "verb"])
def test_kinds_fold_into_one_strength(name):
    data = hf.read(log(SHOP, name))
    assert ratings_of(data) == {("a", "x"): 10, ("a", "y"): 0, ("b", "x"): 1, ("b", "y"): 2}
    assert data.report.lines()[1] == (
        "events: view 2 (+), add_to_cart 1 (+), basket_remove 1 (-), purchase 1 (+), zap 1 (+); "
        "the goal is purchase"
    )


def test_signs_and_the_goal_can_be_set():
    data = hf.read(log(SHOP, "event"), signs={"Zap": -1, "basket_remove": 1}, goal="addToCart")
    assert (ratings_of(data)["b", "y"], data.report.goal) == (0, "add_to_cart")
    assert ratings_of(data)["a", "y"] > 3
    assert '"view"' in refusal(hf.read, log(SHOP, "event"), goal="sale")
    assert "1 or -1" in refusal(hf.read, log(SHOP, "event"), signs={"zap": 2})


@pytest.mark.parametrize(
    ("worth", "words"),
    [
        (-1, "removeFromCart un-like thumbs_down order_cancelled dislike"),
        (1, "pv view_cart ProductView click"),
        (2, "start play download conversation"),
        (3, "addtocart click_add_to_cart add_payment_info fav star begin_checkout"),
        (9, "transaction buy order_completed checkout_completed"),
    ],
)
def test_usual_words_have_their_usual_worth(worth, words):
    kinds, codes = EventKinds().including(words.split())
    assert dict(zip(words.split(), kinds.worths[codes], strict=True)) == dict.fromkeys(
        words.split(), worth
    )


def test_stars_keep_their_scale_beside_other_events():
    rows = [("a", "x", "rating", 4), ("a", "x", "view", 0), ("a", "y", "dislike", None)]
    rows += [("a", "z", "rating", 5), ("a", "z", "retract", None), ("b", "z", "view", None)]
    data = hf.read(log(rows, "event", "rating"))
    assert ratings_of(data) == {("a", "x"): 4, ("a", "y"): 0, ("b", "z"): NO_VALUE}


def test_a_models_kinds_keep_their_codes_and_grow():
    before = hf.read(log(SHOP, "event")).feedback
    new = read_ratings(
        log([("c", "x", "ask"), ("c", "x", "view"), ("c", "y", "")], "event"), before
    )
    assert new.feedback.events.names == (*before.events.names, "ask")
    assert [new.feedback.events.names[code] for code in new.kinds] == ["ask", "view", "rating"]


@pytest.mark.parametrize("ids", [["e1", "e2", "order-3"], ["3f2a9c01", None, "77b0e1d2"]])
def test_a_column_of_event_ids_holds_no_kinds(ids):
    assert read_ratings({"user": [*"abc"], "item": [*"xyz"], "event": ids}).kinds is None


def test_steps_order_a_history_unless_there_are_times():
    table = {"session": [1, 1, 1], "item": [*"xyz"], "step": [3, 1, 2]}
    history = hf.read(table).history
    assert (history.order, history.events.items.tolist()) == ("step", [1, 2, 0])
    assert hf.read(table | {"time": [5, 6, 7]}).history.order == "time"
    assert "row 2" in refusal(hf.read, table | {"step": [1, 1.5, 2]})


def test_a_return_undoes_its_own_purchase():
    rows = [
        ("a", "x", "view", 0),
        ("a", "x", "buy", 3),
        ("a", "x", "buy", -1),
        ("a", "y", "buy", -2),
    ]
    assert ratings_of(hf.read(log(rows, "event", "qty"))) == {("a", "x"): 19, ("a", "y"): 0}


def test_the_report_names_repeats_only_where_people_come_back():
    assert "repeats=True" in str(hf.read([("a", "x"), ("a", "x"), ("b", "x")]).report)
    assert "repeats=True" not in str(hf.read(log(SHOP, "event")).report)


def test_values_go_from_the_sites_scale_and_back():
    slider = Feedback("stars", 20, lowest=-10)
    assert slider.stored([-10, 2.5, None, True]).tolist() == [0, 12.5, NO_VALUE, 20]
    np.testing.assert_array_equal(
        slider.shown(slider.stored([-3.3, None])), np.float32([-3.3, np.nan])
    )
    assert Feedback("counts").stored([None, 3]).tolist() == [1, 3]
    for wrong in (11, -11, "four", float("inf")):
        with pytest.raises(hf.HeedfulError) as caught:
            slider.stored([1, wrong])
        assert (caught.value.field, caught.value.row, caught.value.value) == ("rating", 1, wrong)


def test_feedback_survives_json():
    events = EventKinds.of({"zap": -1}, "buy").including(["zap", "buy"])[0]
    feedback = Feedback("stars", 4, True, events, -2, -9)
    assert Feedback.from_facts(json.loads(json.dumps(feedback.facts()))) == feedback
    old = {"kind": "stars", "scale": 10, "halves": False}
    assert Feedback.from_facts(old) == Feedback("stars", 10)


def test_an_error_carries_its_place(write):
    with pytest.raises(hf.HeedfulError) as caught:
        hf.read(write("user,item,rating\na,x,4\nb,x,four\n"))
    error = caught.value
    assert (error.field, error.row, error.value, error.source) == (
        "rating",
        1,
        "four",
        "t.csv, line 3",
    )


def test_an_unknown_keyword_is_refused_whatever_the_tables():
    assert "colums is not an option" in refusal(hf.read, read_ratings([("a", "x")]), colums={})
    choices = read_choices([("a", 1, "x", 1)])
    assert "colums is not an option" in refusal(read_choices, choices, colums={})
