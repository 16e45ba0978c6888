import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import heedful as hf
from tests.service.running import choice, event, follow, item, rating

AWKWARD_IDS = [
    *("007", "7", "NA", "null", "9007199254740993", "9007199254740992", "a/b/../c", "100%25"),
    *('it\'s "so"', "a b&c=d+e#f?", "Żółć", "محمد", "東京🗼", "'; DROP TABLE heedful_events; --"),
    "".join(chr(0x4E00 + n) for n in range(4096)),
]


def test_each_kind_of_event_shows_in_the_next_read(serve, stays, db):
    service = serve(stays, db)
    first = service.listed("ann")[0]
    assert service.tell(rating("ann", first)) == {"accepted": 1, "duplicates": 0, "notes": []}
    assert first not in service.listed("ann", n=1000)
    service.tell(follow("newcomer", "ann"))
    assert service.read("recommendations", user="newcomer")["basis"] == "follows"
    service.tell(follow("newcomer", "ann", "unfollow"))
    assert service.read("recommendations", user="newcomer")["basis"] == "popular"
    service.tell(item("palace", "The Palace", price=5000))
    assert service.listed("ann", where="price>4000") == ["palace"]
    before = service.read("recommendations", user="ann")["items"]
    service.tell(choice("ann", ["h1", "h2", "h3"], "h3"))
    assert service.read("recommendations", user="ann")["items"] != before


def test_the_controls_show_in_the_next_read_and_can_be_undone(serve, stays):
    service = serve(stays)
    hidden, disliked, removed, liked = service.listed("ann", n=4)
    service.tell(
        event("hide", item=hidden),
        event("dislike", user="ann", item=disliked),
        event("remove", item=removed),
        event("action", user="ann", item=liked, event="like"),
        follow("ann", "bob", "block"),
    )
    assert not {hidden, disliked, removed} & set(service.listed("ann", n=1000, repeats=True))
    [known] = service.read("items", item=[removed, hidden])["items"]
    assert service.read("hidden")["items"] == [{"item": hidden, "title": known["title"]}]
    held = service.read("history", user="ann")
    assert ([each["item"] for each in held["dislikes"]], held["blocks"]) == ([disliked], ["bob"])
    assert "bob" not in held["follows"]
    assert service.ratings("ann")[liked] == 5
    service.tell(
        event("show", item=hidden),
        event("retract", user="ann", item=disliked),
        follow("ann", "bob", "unblock"),
    )
    assert {hidden, disliked} <= set(service.listed("ann", n=1000))
    assert service.read("history", user="ann")["totals"]["blocks"] == 0


def test_ratings_may_be_on_a_negative_scale(serve, tmp_path):
    rows = [{"user": "a", "item": f"x{n}", "rating": n} for n in (-10, -3, 4, 10)]
    hf.fit(hf.read(rows, scale=10, lowest=-10), "popular").save(tmp_path / "site.heedful")
    service = serve(tmp_path / "site.heedful")
    service.tell(rating("b", "x4", -10), rating("b", "x10", -1), rating("b", "x-3", None))
    assert service.ratings("b") == {"x4": -10, "x10": -1, "x-3": None}
    assert service.post("/v1/events", json=[rating("b", "x4", -11)]).status_code == 422


def test_a_check_refuses_what_would_be_refused_and_stores_nothing(shared):
    for stars, status in (4, 200), (6, 422):
        sent = shared.post("/v1/events?check=true", json=[rating("checked", "h1", stars)])
        assert sent.status_code == status
    assert not shared.read("history", user="checked")["known"]


def test_events_do_what_the_library_does(serve, stays, db):
    service, rec = serve(stays, db), hf.load(stays)
    shown = ["h1", {"item": "h2", "price": 33}, "h3"]
    service.tell(rating("ann", "h5", 4), follow("ann", "cai"), choice("ann", shown, ["h2"]))
    rec.update([("ann", "h5", 4)], [("ann", "cai")])
    rec.observe("ann", shown, "h2")
    assert (
        service.read("recommendations", user="ann")["items"] == rec.plain.recommend("ann").records()
    )


def test_an_event_counts_once_however_it_is_resent(serve, plays, db):
    service, play = serve(plays, db), rating("zed", "s1", 2)
    assert service.tell(play, play) == {"accepted": 1, "duplicates": 1, "notes": []}
    racing = rating("zed", "s1", 10)
    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(lambda _: service.tell(play, racing), range(16)))
    assert sum(receipt["accepted"] for receipt in receipts) == 1
    assert service.ratings("zed") == {"s1": 12}


def test_an_id_that_belongs_to_another_event_is_a_conflict(serve, plays, db):
    service, play = serve(plays, db), rating("zed", "s1", 2)
    service.tell(play)
    response = service.post("/v1/events", json=[rating("zed", "s3"), play | {"item": "s2"}])
    assert (response.status_code, response.json()["field"]) == (409, "events[1].id")
    assert service.ratings("zed") == {"s1": 2}


def test_a_bad_batch_does_not_spoil_those_committed_with_it(serve, stays, db):
    service = serve(stays, db)
    batches = [[rating(f"p{n}", "h1"), rating(f"p{n}", "h2", 4 + n % 2 * 9)] for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda batch: service.post("/v1/events", json=batch), batches))
    assert [answer.status_code for answer in answers] == [200, 422] * 12
    assert [len(service.ratings(f"p{n}")) for n in range(24)] == [2, 0] * 12


@pytest.mark.parametrize(
    ("bad", "field", "words"),
    [
        (rating("a", "h1", 6), "rating", "scale"),
        (rating("a", "h1", -5), "rating", "negative"),
        (rating("a", "h1", 1e39), "rating", "less"),
        (rating("a", "h1", float("inf")), "rating", "less"),
        (rating("a", "h1", "four"), "rating", "number"),
        (rating("a", "h1", True), "rating", "number"),
        (rating("a", "h1", time="01/02/2024"), "time", "date"),
        (rating(" ", "h1"), "user", "empty"),
        (rating("\ud800", "h1"), "user", "surrogate"),
        (rating("a", 1.5), "item", "not an id"),
        (rating("a", "h" * 5000), "item", "4,096"),
        (rating("a", "h1", stars=3), "stars", "not permitted"),
        ({"type": "rating", "user": "a", "item": "h1"}, "id", "required"),
        (event("purchase"), "type", "choice"),
        (follow("a", "a"), "target", "themselves"),
        (item("h1", price="cheap"), "attributes", "cheap"),
        (item("h1", price=float("nan")), "attributes.price", "finite"),
        (item("h1", price={"eur": 3}), "attributes.price", "number"),
        (item("h1", tags=["a", 1]), "attributes.tags", "list of texts"),
        (event("action", user="a", item="h1"), "event", "required"),
        (event("action", user="a", item="h1", event="like", value=9), "value", "scale"),
        (follow("a", "a", "block"), "target", "themselves"),
        (choice("a", ["h1"], "h1") | {"near": [0, 181]}, "near[1]", "180"),
        (choice("a", ["h1", "h1"], "h1"), "shown", "twice"),
        (choice("a", ["h1", "h2"], "h3"), "chosen", "h3"),
        (choice("a", [{"item": "h1", "price": "low"}], "h1"), "shown", "low"),
        (choice("a", [{"item": "fresh", "price": "low"}], None), "shown", "low"),
        (choice("a", ["h1"] * 1001, None), "shown", "1000"),
    ],
)
def test_one_bad_event_keeps_its_whole_batch_out(shared, bad, field, words):
    before = shared.worker.store.head().position
    response = shared.post("/v1/events", content=json.dumps([rating("whole", "fresh"), bad]))
    assert (response.status_code, response.json()["field"]) == (422, f"events[1].{field}")
    assert words in response.json()["detail"]
    assert (shared.worker.store.head().position, shared.ratings("whole")) == (before, {})


def test_a_batch_has_a_limit(shared):
    response = shared.post("/v1/events", json=[rating("a", "h1")] * 1001)
    assert (response.status_code, response.json()["field"]) == (422, "events")
    assert shared.tell()["accepted"] == 0


def test_awkward_ids_stay_distinct_and_come_back_as_written(serve, plays, db):
    service = serve(plays, db)
    service.tell(*(rating(text, text) | {"id": text} for text in AWKWARD_IDS))
    service.stop()
    plays.with_name(f"{plays.name}.snapshot").unlink()
    service = serve(plays, db)
    for text in AWKWARD_IDS:
        assert service.ratings(text) == {text: 5}
        assert set(AWKWARD_IDS) - set(service.listed(text, n=100)) == {text}


def test_seven_is_one_id_as_an_integer_a_float_and_text(shared):
    shared.tell(rating(7, "h1"), rating(7.0, "h2"), rating(" 7 ", "h3"), rating(2**64 + 1, "h4"))
    assert set(shared.ratings("7")) == {"h1", "h2", "h3"}
    assert set(shared.ratings(str(2**64 + 1))) == {"h4"}


def test_the_latest_stars_win(shared):
    shared.tell(rating("twice", "h1", 1), rating("twice", "h1", 5), rating("twice", "h2", 5))
    shared.tell(rating("twice", "h2", 2))
    shared.tell(rating("twice", "h1", 3, time="2020-01-01T00:00:00Z"))
    assert shared.ratings("twice") == {"h1": 5, "h2": 2}


def test_a_new_rating_outranks_a_fitted_one_dated_in_the_future(serve, tmp_path):
    rows = [{"user": "a", "item": "x", "rating": 1, "time": "2999-01-01"}]
    hf.fit(hf.read(rows, scale=5), "popular").save(tmp_path / "site.heedful")
    service = serve(tmp_path / "site.heedful")
    service.tell(rating("a", "x", 4))
    assert service.ratings("a") == {"x": 4}


def test_empty_and_zero_ratings_are_seen_and_never_recommended_back(shared):
    others = shared.ratings("bob")
    values = {"h1": None, "h2": float("nan"), "h3": "", "h4": 0}
    body = json.dumps([rating("quiet", name, value) for name, value in values.items()])
    assert shared.post("/v1/events", content=body).status_code == 200
    assert shared.ratings("quiet") == {"h1": None, "h2": None, "h3": None, "h4": 0}
    assert not values.keys() & set(shared.listed("quiet", n=1000))
    assert shared.ratings("bob") == others


def test_follows_and_unfollows_in_one_batch_keep_their_order(shared):
    shared.tell(
        *(follow("fickle", "ann", kind) for kind in ("follow", "unfollow", "follow")),
        *(follow("fickle", "bob", kind) for kind in ("unfollow", "follow", "unfollow")),
    )
    assert shared.read("history", user="fickle")["follows"] == ["ann"]


def test_a_batch_may_add_an_item_and_then_show_it(shared):
    shared.tell(item("inn", price=20), choice("early", ["h1", {"item": "inn", "price": 9}], "inn"))
    assert shared.read("profile", user="early")["attributes"][0]["choices"] == 1


def test_attributes_are_read_as_people_write_them(shared):
    title = "=1+1 <script>alert(1)</script>"
    receipt = shared.tell(
        item("a1", title, price="$1,250.00", rooms=1, photo="https://example.org/a.jpg")
    )
    assert "photo left out (links)" in receipt["notes"][0]
    shared.tell(item("a2", price="12,5", rooms=3))
    found = shared.ask("recommendations", user="ann", among=["a1", "a2"], details=True)["items"]
    held = {
        f["item"]: (f["title"], f["attributes"]["price"], f["attributes"]["rooms"]) for f in found
    }
    assert held == {"a1": (title, 1250, 1), "a2": (None, 12.5, 3)}
