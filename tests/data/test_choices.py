import json

import numpy as np
import pytest

import heedful as hf
from heedful.data.io.choices import read_choices
from tests.data.plain import refusal

LOG = """user,list,item,chosen,position,time,price
ann,1,b,no,2,2024-03-01,
ann,1,a,yes,1,2024-03-01,$90
bob,1,a,1,1,2024-01-01,80
ann,2,c,0,1,2024-02-01,70
bob,1,c,1,2,2024-01-01,60
"""


def lists_of(choices):
    names = np.array(choices.items.texts)[choices.item]
    shown = np.where(choices.chosen, np.char.upper(names), names)
    lists = map("".join, np.split(shown, choices.indptr[1:-1]))
    return [(choices.users.id(user), text) for user, text in zip(choices.user, lists, strict=True)]


def test_lists_come_in_time_order_with_any_number_of_clicks(write):
    choices = read_choices(write(LOG))
    assert lists_of(choices) == [("bob", "AC"), ("ann", "c"), ("ann", "Ab")]
    np.testing.assert_equal(choices.attributes["price"].values, [80, 60, 70, 90, np.nan])
    later = choices.select(np.array([False, True, True]))
    assert lists_of(later) == [("ann", "c"), ("ann", "Ab")]
    assert later.attributes["price"].value(1) == 90
    assert later.times.tolist() == choices.times[1:].tolist()


def test_without_times_or_positions_the_rows_give_the_order(write):
    choices = read_choices(write(LOG), columns={"time": None, "position": None})
    assert lists_of(choices) == [("ann", "bA"), ("bob", "AC"), ("ann", "c")]
    assert not choices.positioned


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ann,1,a,0,3,2024-03-01,5", 'item "a" is already in this list'),
        ("ann,3,a,maybe,1,2024-03-01,5", 'chosen "maybe" is not true or false'),
        ("ann,3,a,1,,2024-03-01,5", "the position is empty"),
        ("ann,3,a,1,1,2024-03-01,inf", 'price "inf" is not a finite number'),
        ("ann,3,z,1,1,2024-03-01,5", 'item "z" is not a known item'),
    ],
)
def test_a_bad_showing_is_named(write, line, words):
    items = {"item": list("abc"), "price": [1, 2, 3]}
    message = refusal(hf.read, [("ann", "a")], items=items, choices=write(LOG + line))
    assert f"t.csv, line 7: {words}" in message


def test_without_an_items_table_shown_items_join_the_data(write):
    assert hf.read([("ann", "a")], choices=write(LOG)).items.texts == ["a", "b", "c"]


def ranking(name, time, items):
    shown = [{"id": item, "fields": [{"name": "relevancy", "value": 0}]} for item in items]
    return {"event": "ranking", "id": name, "user": "ann", "timestamp": time, "items": shown}


def click(name, item, kind="click"):
    return {"event": "interaction", "ranking": name, "item": item, "type": kind}


EVENTS = [
    {"event": "item", "item": "a", "fields": [{"name": "title", "value": "Up"}]},
    {"event": "item", "item": "a", "fields": [{"name": "year", "value": 2009}]},
    click("late", "a"),
    ranking("late", "2000", "ba"),
    ranking("early", "1000", "ab"),
    click("early", "a", "impression"),
    click(None, "b"),
]


def test_metarank_events_give_lists_and_a_catalogue(write):
    data = hf.read([("ann", "b")], choices=write("\n".join(map(json.dumps, EVENTS))))
    assert lists_of(data.choices) == [("ann", "ab"), ("ann", "bA")]
    assert (data.catalogue.titles, data.catalogue.record(0)) == (["Up", None], {"year": 2009})
    assert data.choices.attributes == {}
    assert "1 interaction with no ranking" in str(data.report)


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (click("late", "z"), "did not show it"),
        ({"event": "sale"}, '"sale" is not item'),
        ({"event": "ranking", "id": "r", "user": "ann"}, 'needs "items"'),
        ({"event": "item", "item": "a", "fields": [3]}, 'needs a "name"'),
        (ranking("new", "soon", "a"), '"soon" is not a date'),
    ],
)
def test_a_bad_event_is_named(write, event, words):
    message = refusal(read_choices, write("\n".join(map(json.dumps, [*EVENTS, event]))))
    assert message.startswith("t.csv, line 8: ")
    assert words in message


@pytest.mark.parametrize(
    ("name", "people", "lists", "clicks", "attributes"),
    [
        ("choices/electricity_long.csv", 361, 4308, 4308, "pf cl loc wk tod seas"),
        ("choices/yogurt_long.csv", 100, 2412, 2412, "feat price"),
        ("ranklens/events.jsonl.gz", 2145, 9800, 46_125, ""),
    ],
)
def test_public_logs_read_as_they_are(public_folder, name, people, lists, clicks, attributes):
    choices = read_choices(public_folder / name)
    assert (len(choices.users), len(choices), choices.chosen.sum()) == (people, lists, clicks)
    assert list(choices.attributes) == attributes.split()
