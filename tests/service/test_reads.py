import json

import pytest

import heedful as hf
from tests.service.running import Client, choice, item, rating


@pytest.fixture(scope="module")
def rec(stays_file):
    return hf.load(stays_file)


def records(frame, *names):
    return frame.select(*names).to_dicts()


def test_lists_are_those_of_the_library(shared, rec):
    where = ["price<=200", "breakfast=true"]
    expected = rec.recommend("ann", n=7, offset=2, where=where)
    answer = {"items": records(expected, "item", "score", "title"), "basis": "history"}
    asked = {"user": "ann", "n": 7, "offset": 2, "where": where}
    first = shared.get("/v1/recommendations", params=asked).json()
    second = shared.post("/v1/recommendations", json=asked).json()
    assert first.pop("list") != second.pop("list")
    assert first == second == answer | {"arm": "heedful", "notes": []}


@pytest.mark.parametrize(
    "options",
    [
        {"repeats": True},
        {"repeats": "only"},
        {"limit": {"type": 1, "area": 2}},
        {"diversity": 0.9},
        {"pin": {"h3": 1, "h9": 4}},
        {"explore": 0.3, "seed": 7},
        {"among": ["h2", "h3", "h4"], "exclude": ["h3"]},
    ],
    ids=str,
)
def test_every_list_takes_the_rules_in_the_address_and_as_json(shared, rec, options):
    spelled = {
        name: [f"{key}:{n}" for key, n in value.items()] if isinstance(value, dict) else value
        for name, value in options.items()
    }
    for route, call, more in (
        ("recommendations", rec.plain.recommend, {}),
        ("trending", rec.plain.trending, {}),
        ("newest", rec.plain.newest, {}),
        ("similar-items", rec.plain.similar_items, {"item": ["h1", "h7"]}),
    ):
        expected = call(user="ann", n=40, **more, **options).records()
        assert shared.read(route, user="ann", n=40, **more, **spelled)["items"] == expected
        assert shared.ask(route, user="ann", n=40, **more, **options)["items"] == expected
    assert shared.listed("ann", n=40, **spelled) != shared.listed("ann", n=40)


def test_a_guest_has_an_ordered_history_with_kinds(shared, rec):
    visit = ["h1", {"item": "h7", "rating": 5}, {"item": "h9", "event": "dislike"}]
    listed = shared.ask("recommendations", guest={"ratings": visit}, repeats=True, n=1000)["items"]
    assert listed == rec.plain.recommend(hf.Guest(visit), 1000, repeats=True).records()
    assert {each["item"] for each in listed} & {"h7", "h9"} == {"h7"}


def test_an_unknown_item_is_passed_over_with_a_note(shared):
    ranked = shared.ask("rank", user="ann", items=["nowhere", "h1"])
    assert ranked["items"][1:] == [{"item": "nowhere", "score": None, "title": None}]
    for answer in (
        ranked,
        shared.ask("recommendations", user="ann", among=["h1", "nowhere"]),
        shared.ask("recommendations", guest={"ratings": ["h1", "nowhere"]}),
        shared.read("similar-items", item=["h1", "nowhere"]),
    ):
        assert "nowhere" in answer["notes"][0]


def test_a_search_near_a_place_filters_by_distance_and_date_and_teaches_the_profile(serve, plays):
    service, here, there = serve(plays), [50.0, 8.0], [50.08, 8.0]
    places = [f"s{n}" for n in range(9)]
    service.tell(
        *(
            item(name, latitude=50 + n / 100, longitude=8, added=f"2024-0{n + 1}-15")
            for n, name in enumerate(places)
        )
    )
    close = service.ask("newest", near=here, where=["distance<=3"], details=True)["items"]
    found = {each["item"]: each["attributes"]["distance"] for each in close}
    assert [*found.items()] == [("s2", 2.22), ("s1", 1.11), ("s0", 0)]
    assert service.listed("nobody", near="50,8", where=["distance<=3", "added>2024-03-01"]) == [
        "s2"
    ]
    assert {
        each["item"]
        for each in service.read("random-items", where="distance<1", near="50,8")["items"]
    } == {"s0"}

    service.tell(*(choice("close", places[::-1], "s0") | {"near": here} for _ in range(12)))
    ranked = service.ask("rank", user="close", items=places[1:], near=there)["items"]
    assert ranked[0]["item"] == "s8"
    [distance] = service.read("profile", user="close", near="50,8")["attributes"]
    assert distance["fine_from"] <= distance["ideal"] <= distance["fine_to"] < 4
    service.tell(*(choice(f"p{n}", places[::-1], "s0") for n in range(10)))
    reasons = service.read("explanation", user="u4", item="s0")["reasons"]
    assert next(each for each in reasons if each["signal"] == "click rate")["contribution"] > 0
    described = service.get("/openapi.json").json()["components"]["schemas"]
    assert described["Trait"]["properties"].keys() == distance.keys()
    assert described["Reason"]["properties"].keys() == reasons[0].keys()


def test_a_history_comes_in_pages(shared):
    whole = shared.read("history", user="ann")
    pages = [shared.read("history", user="ann", n=2, offset=at) for at in range(0, 40, 2)]
    for name in ("ratings", "follows"):
        assert [entry for page in pages for entry in page[name]] == whole[name]
        assert pages[0]["totals"][name] == len(whole[name]) > len(pages[0][name])


def test_the_other_reads_are_those_of_the_library(shared, rec):
    assert shared.read("profile", user="ann")["attributes"] == rec.profile("ann").to_dicts()
    similar = shared.read("similar-items", item="h7", n=4, where="price<100")["items"]
    assert similar == records(rec.similar_items("h7", 4, "price<100"), "item", "score", "title")
    for route, call in (
        ("suggested-follows", rec.suggest_follows),
        ("similar-users", rec.similar_users),
    ):
        assert shared.read(route, user="ann")["users"] == records(call("ann"), "user", "score")
    candidates = ["h2", {"item": "h3", "price": 30}, "h4"]
    ranked = shared.ask("rank", user="ann", items=candidates)["items"]
    assert ranked == records(rec.rerank("ann", candidates), "item", "score", "title")
    guest = {"ratings": {"h7": 5}, "follows": ["ann"]}
    listed = shared.ask("recommendations", guest=guest)["items"]
    assert listed == records(rec.recommend(hf.Guest(**guest)), "item", "score", "title")


def test_reasons_sum_to_the_served_score(shared):
    [best] = shared.ask("recommendations", user="ann", n=1, details=True)["items"]
    explanation = shared.read("explanation", user="ann", item=best["item"])
    assert explanation["reasons"] == best["reasons"]
    assert explanation["score"] == pytest.approx(best["score"], abs=1e-3)


def test_reads_and_trial_choices_store_nothing(shared):
    before = shared.read("profile", user="bob"), shared.listed("bob")
    trying = [{"shown": ["h1", "h2", "h3"], "chosen": "h2"}] * 5
    assert shared.ask("profile", user="bob", trying=trying) != before[0]
    shared.ask("recommendations", user="bob", trying=trying)
    assert (shared.read("profile", user="bob"), shared.listed("bob")) == before
    assert shared.worker.store.head().position == 0


def test_an_unknown_user_gets_popular_items(shared):
    answer = shared.read("recommendations", user="nobody")
    assert (answer["basis"], len(answer["items"])) == ("popular", 10)


def test_a_second_page_holds_nothing_from_the_first(shared):
    assert shared.listed("ann") + shared.listed("ann", offset=10) == shared.listed("ann", n=20)


def test_where_among_and_exclude_all_apply_before_the_cut(shared, rec):
    among, exclude = [f"h{n}" for n in range(1, 41)], ["h1", "h2", "h3", "gone"]
    cheap = {r["item"] for r in rec.plain.records(among) if r["attributes"]["price"] <= 100}
    eligible = cheap - set(exclude) - set(shared.ratings("ann"))
    asked = {"user": "ann", "where": ["price<=100"], "exclude": exclude, "n": 100}
    listed = [each["item"] for each in shared.ask("recommendations", among=among, **asked)["items"]]
    assert sorted(listed) == sorted(eligible) != []
    assert shared.ask("recommendations", among=[], **asked)["items"] == []


def test_a_list_has_as_many_items_as_are_unseen(serve, plays):
    service = serve(plays)
    assert sorted(service.listed("u0", n=13)) == [f"s{n}" for n in range(2, 9)]
    assert service.listed("u0", n=0) == []


@pytest.mark.parametrize(
    ("route", "query", "field"),
    [
        ("recommendations", "", "user"),
        ("recommendations", "user=", "user"),
        ("recommendations", "user=a%00b", "user"),
        ("recommendations", "user=ann&n=-1", "n"),
        ("recommendations", "user=ann&n=1001", "n"),
        ("recommendations", "user=ann&n=ten", "n"),
        ("recommendations", "user=ann&offset=100001", "offset"),
        ("recommendations", "user=ann&wher=price<9", "wher"),
        ("recommendations", "user=ann&where=colour=red", "where"),
        ("recommendations", "user=ann&where=price<cheap", "where"),
        ("recommendations", "user=ann&limit=type", "limit"),
        ("recommendations", "user=ann&pin=h1:0", "pin.h1"),
        ("recommendations", "user=ann&diversity=nan", "diversity"),
        ("recommendations", "user=ann&explore=0.6", "explore"),
        ("recommendations", "user=ann&repeats=maybe", "repeats"),
        ("recommendations", "user=ann&at=soon", "at"),
        ("trending", "near=91,0", "near[0]"),
        ("explanation", "user=ann&item=nowhere", "item"),
        ("similar-items", "item=nowhere", "item"),
        ("similar-users", "user=nobody", "user"),
    ],
)
def test_a_bad_query_is_refused_by_its_field(shared, route, query, field):
    response = shared.get(f"/v1/{route}?{query}")
    assert (response.status_code, response.json()["field"]) == (422, field)


@pytest.mark.parametrize(
    ("route", "body", "field", "words"),
    [
        ("recommendations", {}, "body", '"user" or "guest"'),
        ("recommendations", {"user": None}, "body", '"user" or "guest"'),
        ("recommendations", {"user": "ann", "limit": {"colour": 1}}, "limit", "colour"),
        ("recommendations", {"user": "ann", "pin": {"h1": 1, "h2": 1}}, "pin", "one place"),
        ("recommendations", {"guest": {"ratings": ["h1", {}]}}, "guest.ratings[1].item", "requ"),
        ("trending", {"user": "ann", "guest": {}}, "body", '"user" or "guest"'),
        ("similar-items", {"item": []}, "item", "at least 1"),
        ("similar-items", {"item": "h1", "together": True}, None, "only blend"),
        ("recommendations", {"user": "ann", "exclude": ["h1"] * 10_001}, "exclude", "10000"),
        ("recommendations", {"user": "ann", "n": 51, "details": True}, "n", "50"),
        ("recommendations", {"guest": {"ratings": {"h1": 9}}}, "guest.ratings", "scale"),
        ("recommendations", {"guest": {"follows": ["nobody"]}}, "guest.follows", "nobody"),
        ("rank", {"user": "ann", "items": [{"item": "h1", "price": "low"}]}, "items", "low"),
        ("rank", {"user": "ann", "items": [{"price": 3}]}, "items[0]", "item"),
        ("profile", {"user": "a", "trying": [{"shown": ["h1"], "chosen": 2}]}, "trying[0]", '"2"'),
    ],
)
def test_a_bad_body_is_refused_by_its_field(shared, route, body, field, words):
    response = shared.post(f"/v1/{route}", json=body)
    assert (response.status_code, response.json()["field"]) == (422, field)
    assert words in response.json()["detail"]


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe\xfa", b"[" * 100_000, b"1" * 10_000])
def test_a_body_that_is_not_json_is_a_400(shared, body):
    response = shared.post("/v1/events", content=body)
    assert (response.status_code, response.json()["field"]) == (400, "body")


def test_a_body_is_json_whatever_its_label(shared):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    response = shared.post("/v1/rank", content='{"user": "ann", "items": []}', headers=form)
    assert response.status_code == 200


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(shared):
    body = json.dumps([item("big", "x" * 5_000_000)]).encode()
    assert shared.post("/v1/events", content=body).status_code == 413
    assert shared.post("/v1/events", content=iter([body])).status_code == 413


@pytest.mark.parametrize("key", [None, "wrong", "key-for-test", "key-for-tests2"])
def test_all_but_the_probes_and_the_empty_pages_need_the_key(shared, key):
    with Client(shared.base_url, key) as stranger:
        opened = {
            path
            for path, methods in stranger.get("/openapi.json").json()["paths"].items()
            for method in methods
            if stranger.request(method, path, params={"user": "ann"}).status_code != 401
        }
        assert opened == {"/healthz", "/readyz"}
        assert stranger.get("/").status_code == stranger.get("/docs").status_code == 200


def test_metrics_count_requests_and_events_and_name_nobody(serve, plays):
    service = serve(plays)
    service.tell(rating("secret-person", "s1"))
    for _ in range(3):
        service.listed("secret-person")
    service.get("/secret-path")
    text = service.get("/metrics").text
    assert 'heedful_request_seconds_count{route="GET /v1/recommendations",status="200"} 3.0' in text
    assert 'heedful_events_total{outcome="accepted"} 1.0' in text
    assert "heedful_log_position 1.0" in text
    assert "secret" not in text
    busiest = service.read("traffic")["routes"][0]
    assert (busiest["route"], busiest["requests"]) == ("GET /v1/recommendations", 3)
