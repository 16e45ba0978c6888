"""Requests generated from the OpenAPI document, valid and not."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.service.running import KEY

schemathesis = pytest.importorskip("schemathesis")

_QUICK = {"phases": [Phase.explicit, Phase.generate]}


def test_schemathesis_finds_no_500_and_no_undocumented_answer(shared, monkeypatch, tmp_path):
    from schemathesis.specs.openapi import checks

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    schema = schemathesis.openapi.from_dict(shared.get("/openapi.json").json())
    wanted = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.response_schema_conformance,
    ]
    sending = {"base_url": str(shared.base_url), "headers": {"Authorization": f"Bearer {KEY}"}}
    tried = set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        takes_input = bool(len(operation.query) or len(operation.body))
        for mode in list(schemathesis.GenerationMode)[: 1 + takes_input]:

            @settings(max_examples=15 if takes_input else 1, **_QUICK)
            @given(operation.as_strategy(generation_mode=mode))
            def run(case):
                tried.add(case.operation.label)
                case.call_and_validate(checks=wanted, **sending)

            run()
    assert len(tried) == sum(map(len, schema.raw_schema["paths"].values()))


def test_every_example_runs_as_it_stands_and_stores_nothing(serve, stays):
    service = serve(stays)
    text = service.get("/openapi.json").text.replace("SOME_USER", "ann").replace("SOME_ITEM", "h1")
    for path, operations in json.loads(text)["paths"].items():
        for method, operation in operations.items():
            query = {
                p["name"]: p["example"] for p in operation.get("parameters", ()) if "example" in p
            }
            content = operation.get("requestBody", {}).get("content")
            body = content and content["application/json"]["schema"]["examples"][0]
            if method == "delete":
                assert not service.read("history", **query)["known"]
            elif (method, path) != ("post", "/v1/evaluation"):
                answer = service.request(method, path, params=query, json=body)
                assert answer.status_code == 200, (path, answer.text)
    assert service.worker.store.head().position == 0


_ids = st.sampled_from(["ann", "bob", "h1", "h2", "h3", "new", 7, "1.2E+15"])
_values = st.none() | st.booleans() | st.floats(-1e15, 1e15) | st.text(max_size=5)
_values |= st.sampled_from(["1e999", "$5", "nan", "1e300", ["a", "b"], []])
_names = st.sampled_from(
    ["price", "Price", "type", "breakfast", "title", "name", "id", "event", "?"]
)
_attributes = st.dictionaries(_names, _values, max_size=3)
_shown = st.lists(_ids | st.builds(lambda i, a: a | {"item": i}, _ids, _attributes), max_size=3)
_fields = {
    "rating": {"user": _ids, "item": _ids, "rating": st.none() | st.floats(0, 6)},
    "follow": {"user": _ids, "target": _ids},
    "unfollow": {"user": _ids, "target": _ids},
    "block": {"user": _ids, "target": _ids},
    "action": {"user": _ids, "item": _ids, "event": st.sampled_from(["view", "Add to cart", " "])},
    "dislike": {"user": _ids, "item": _ids},
    "retract": {"user": _ids, "item": _ids},
    "hide": {"item": _ids},
    "remove": {"item": _ids},
    "item": {"item": _ids, "attributes": _attributes},
    "choice": {"user": _ids, "shown": _shown, "chosen": st.none() | _ids},
}
_events = st.one_of(
    st.fixed_dictionaries({"type": st.just(kind), **fields}) for kind, fields in _fields.items()
)


def test_any_batch_is_either_refused_or_wholly_applied(serve, stays):
    service, statuses = serve(stays), []

    @settings(max_examples=200, **_QUICK)
    @given(st.lists(_events, min_size=1, max_size=3))
    def send(events):
        batch = [event | {"id": f"{len(statuses)}-{n}"} for n, event in enumerate(events)]
        statuses.append(service.post("/v1/events", json=batch).status_code)
        assert statuses[-1] in (200, 422)
        assert service.worker.follower.replica.passed_over == 0
        assert None not in [
            e["score"] for e in service.read("recommendations", user="ann")["items"]
        ]

    send()
    assert min(statuses.count(200), statuses.count(422)) > 30
