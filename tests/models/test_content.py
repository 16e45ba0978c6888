from functools import cache

import numpy as np
import polars as pl
import pytest

import heedful as hf
from heedful.compute.executor import Executor
from heedful.models.community import Community
from heedful.models.content.search import UNRATED, Search
from heedful.models.content.words import terms_of
from heedful.storage.layout import export

TOPICS = [
    ["tomato", "basil", "pasta", "garlic", "olive", "pesto"],
    ["guitar", "chord", "drums", "tempo", "bass", "riff"],
    ["東京", "温泉", "旅館", "京都", "列車", "神社"],
    ["ракета", "орбита", "спутник", "планета", "комета", "телескоп"],
]
CENTRES = np.random.default_rng(1).normal(size=(4, 200))


def record(item, topic, form):
    """A generated item. Japanese is written without spaces."""
    rng = np.random.default_rng(list(item.encode()))
    words = rng.choice(TOPICS[topic], 3, replace=False).tolist()
    text, vector = (
        ("" if topic == 2 else " ").join(words),
        5 + CENTRES[topic] + rng.normal(size=200),
    )
    return {"item": item, form: {"tags": words, "embedding": vector.tolist()}.get(form, text)}


def site(form):
    """Person n and item n belong to topic n % 4."""
    rng = np.random.default_rng(0)
    ratings = [
        (f"u{user}", f"i{4 * item + user % 4}")
        for user in range(80)
        for item in rng.choice(40, 10, replace=False)
    ]
    return hf.read(ratings, items=[record(f"i{n}", n % 4, form) for n in range(160)])


@cache
def fitted(form, model):
    return hf.fit(site(form), model, threads=1)


@pytest.fixture
def fresh(tmp_path):
    def load(form="title", model="blend"):
        fitted(form, model).save(tmp_path / "site.heedful")
        rec = hf.load(tmp_path / "site.heedful")
        rec.update(items=[record(f"n{topic}", topic, form) for topic in range(4)])
        return rec

    return load


def listed(frame):
    return frame["item"].to_list()


def terms(text, tags=False):
    return set(terms_of([text], tags, 1 << 40)[1].tolist())


def likeness_of(items, ratings=None):
    data = hf.read(ratings or [(0, 0)], items=items.with_row_index("item"))
    community = Community(data)
    return community, community.items.rows([str(n) for n in range(len(items))])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Café  CRÈME!", "cafe, creme"),
        ("\uff33\uff34\uff32\uff21\uff33\uff33\uff25", "Straße"),
        ("sci-fi", "sci_fi"),
        ("كِتَاب", "كتاب"),
    ],
)
def test_spellings_of_the_same_words_have_the_same_terms(one, other):
    assert terms(one) == terms(other) != set()


@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("无线蓝牙耳机", "蓝牙音箱", "不锈钢水壶"),
        ("ワイヤレスイヤホン", "イヤホンケース", "ステン"),
        ("무선이어폰", "이어폰을", "물병"),
        ("หูฟังไร้สาย", "หูฟัง", "กระติก"),
        ("किताबें पढ़ना", "किताबें", "कुत्ता"),
        ("спутники", "спутником", "спорт"),
        ("iPhone手机壳", "iphone", "phone"),
        ("model 1234567", "1234567", "1234568"),
    ],
)
def test_related_words_share_terms_in_any_script(text, near, far):
    assert terms(text) & terms(near)
    assert not terms(text) & terms(far)


def test_each_text_keeps_its_own_terms():
    texts = ["東", "京都", None, "", "a\0b \ud800", "!!", "x" * 10_000, "end"]
    indptr, hashes, _ = terms_of(texts, False, 1 << 40)
    assert [set(part.tolist()) for part in np.split(hashes, indptr[1:-1])] == [*map(terms, texts)]


def test_likeness_of_tags_is_their_tf_idf_cosine():
    held = np.random.default_rng(0).random((60, 12)) < np.linspace(0.05, 0.4, 12)
    tags = [[f"t{tag}" for tag in np.flatnonzero(row)] for row in held]
    community, rows = likeness_of(pl.DataFrame({"tags": tags}))
    weights = held * np.log(61 / held.sum(0))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-9)
    expected = weights @ weights.T
    found = [community.likeness.to_all(row)[rows] for row in rows[:, None]]
    assert np.array(found) == pytest.approx(expected, abs=1e-5)
    np.fill_diagonal(expected, 0)
    found = community.likeness.nearest(rows, Search(5, 4096, 64, last_tier=UNRATED))[1]
    assert found == pytest.approx(-np.sort(-expected)[:, :5], abs=1e-5)


def test_the_nearest_vector_is_found_among_thousands_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(2000, 24)) @ rng.normal(size=(24, 300))
    twins = np.vstack((vectors, vectors + rng.normal(size=vectors.shape))).astype(np.float32)
    community, rows = likeness_of(pl.DataFrame({"embedding": twins}))
    search = Search(1, 2048, 64, last_tier=UNRATED)
    one, three = (community.likeness.nearest(rows, search, Executor(n))[0] for n in (1, 3))
    assert (one == three).all()
    assert (one[:2000, 0] == rows[2000:]).mean() > 0.97


def test_most_of_the_nearest_vectors_are_found_though_many_items_have_none():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(300, 100))[rng.integers(300, size=(6000, 2))].sum(1)
    vectors[::4] = 0
    community, rows = likeness_of(pl.DataFrame({"embedding": vectors.astype(np.float32)}))
    some = rows[1:400:4]
    found = community.likeness.nearest(some, Search(20, 4096, 256, last_tier=UNRATED))[1]
    twentieth = [np.sort(community.likeness.to_all(row))[-21] for row in some[:, None]]
    assert (found >= np.array(twentieth)[:, None] - 1e-5).mean() > 0.85


def test_a_column_that_says_nothing_of_taste_counts_for_little():
    number = np.arange(400)
    items = pl.DataFrame(
        {"kind": [f"k{n % 4}" for n in number], "box": [f"b{n // 100}" for n in number]}
    )
    ratings = [(user, item) for user in range(8) for item in range(user % 4, 400, 4)]
    community, rows = likeness_of(items, ratings)
    same_box, same_kind = community.likeness.to_all(rows[:1])[rows[[1, 100]]]
    assert 0 < same_box < 0.05 * same_kind


@pytest.mark.parametrize("form", ["title", "description", "tags", "embedding"])
def test_a_new_item_is_listed_at_once_for_its_own_audience(fresh, form):
    rec = fresh(form)
    lists = rec.recommend([f"u{n}" for n in range(80)], 30).filter(pl.col("item").str.contains("n"))
    right = [int(user[1:]) % 4 == int(item[1:]) for user, item in lists["user", "item"].rows()]
    assert all(right)
    assert len(right) >= 72
    assert {int(item[1:]) % 4 for item in listed(rec.similar_items("n2"))} == {2}


@pytest.mark.parametrize("model", ["htpf", "als"])
def test_other_models_place_a_new_item_by_its_title(fresh, model):
    rec, new = fresh(model=model), [f"n{topic}" for topic in range(4)]
    assert [listed(rec.recommend(f"u{n}", 1, among=new))[0] for n in range(4)] == new


@pytest.mark.parametrize("model", ["htpf", "als"])
def test_an_unrated_namesake_does_not_rank_beside_a_hit(model):
    rng = np.random.default_rng(0)
    ratings = [(user, item) for user in range(200) for item in rng.zipf(1.3, 12) % 100]
    items = [{"item": item, "title": f"word{item % 100}"} for item in range(200)]
    rec = hf.fit(hf.read(ratings, items=items), model, threads=1)
    order = [*map(int, listed(rec.rerank(0, [*range(200)])))]
    assert order[0] < 100
    assert order.index(order[0] + 100) > 1


def test_the_reason_names_the_persons_own_items_by_title(fresh):
    rec = fresh()
    reasons = rec.plain.explain("u1", "n1")
    (reason,) = (each for each in reasons if each.signal == "content")
    assert reason.contribution > 0
    assert reason.items
    for item in reason.items:
        assert item in rec.plain.history("u1").ids
        assert record(item, 1, "title")["title"] in reason.reason
    score = rec.recommend("u1", among=["n1"])["score"][0]
    assert sum(each.contribution for each in reasons) == pytest.approx(score, abs=1e-4)


def test_behaviour_takes_over_from_a_misleading_title(fresh):
    rec, shares = fresh(), []
    for fans in range(0), range(1, 5, 4), range(5, 73, 4):
        if fans:
            rec.update([(f"u{fan}", "n0") for fan in fans])
        shares.append(np.mean([int(i[1:]) % 4 == 0 for i in listed(rec.similar_items("n0"))]))
    assert shares[0] == shares[1] == 1
    assert shares[2] < 0.5
    assert "content" not in [each.signal for each in rec.plain.explain("u0", "n0")]
    assert listed(rec.recommend("u77", 1, among=["n0", "n2", "n3"])) == ["n0"]


def test_a_new_item_leads_to_another_with_words_that_the_fit_never_saw(fresh):
    rec = fresh()
    rec.update(items=[{"item": f"z{n}", "title": f"Zebra crossing {n}"} for n in (1, 2)])
    assert listed(rec.similar_items("z1")) == ["z2"]
    rec.update([("walker", "z1")])
    assert listed(rec.recommend("walker", 1)) == ["z2"]


def test_a_new_description_replaces_the_old(fresh):
    rec = fresh()
    rec.update(items=[record("n0", 3, "title")])
    assert {int(item[1:]) % 4 for item in listed(rec.similar_items("n0"))} == {3}
    assert listed(rec.recommend("u3", 1, among=["n0", "n1"])) == ["n0"]


@pytest.mark.parametrize("form", ["title", "embedding"])
def test_a_loaded_copy_lists_and_learns_exactly_as_the_original(fresh, tmp_path, form):
    rec = fresh(form)
    rec.update([("u0", "n0")])
    rec.save(tmp_path / "later.heedful")
    answers = []
    for each in rec, hf.load(tmp_path / "later.heedful", threads=3):
        before = each.recommend(["u0", "u4", "u5"], 200).rows()
        each.update([("u4", "n0"), ("u5", "n1")], items=[record("n5", 1, form)])
        similar = [each.similar_items(item, 200).rows() for item in ("n0", "n5", "i7")]
        answers.append((before, each.recommend(["u0", "u8", "u9"], 200).rows(), similar))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("ratings", [None, [("ann", "a"), ("ann", "c")]])
def test_similar_items_need_only_a_catalogue_and_are_never_padded(ratings):
    titles = {"a": "Red wool hat", "b": "Blue wool hat", "c": "Red kettle", "d": "Lamp", "e": None}
    items = [{"item": item, "title": title} for item, title in titles.items()]
    rec = hf.fit(hf.read(ratings, items=items), "popular")
    assert listed(rec.similar_items("a")) == ["b", "c"]
    assert listed(rec.similar_items(["b", "c"])) == ["a"]
    assert listed(rec.similar_items("d")) == listed(rec.similar_items("e")) == []


@pytest.mark.parametrize("basket", [["i0"], ["n1"], ["i2", "n3", "i7"]])
@pytest.mark.parametrize("form", ["title", "embedding"])
def test_a_filter_a_rule_or_a_page_changes_no_similar_items_score(fresh, form, basket):
    rec = fresh(form)
    rec.update(items=[record(f"more{n}", n % 4, form) for n in range(150)])

    def similar(n, **options):
        return rec.similar_items(basket, n, user="u4", **options)["item", "score"].rows()

    whole = similar(1000)
    assert len(whole) > 60
    assert min(score for _, score in whole) > 0
    for offset in 0, 3, 57:
        assert similar(3, offset=offset) == whole[offset : offset + 3]
    assert similar(1000, among=[item for item, _ in whole[::7]]) == whole[::7]
    assert similar(5, exclude=[item for item, _ in whole[:55]]) == whole[55:60]
    assert set(similar(10, diversity=0.7, pin={whole[-1][0]: 2})) <= set(whole)


def test_an_unchanged_row_of_the_items_table_changes_no_list(fresh):
    rec, people = fresh(), [f"u{n}" for n in range(8)]
    before = rec.recommend(people, 200)
    for _ in range(3):
        rec.update(items=[record(f"i{n}", n % 4, "title") for n in range(100)])
    assert rec.recommend(people, 200).equals(before)


def test_a_new_description_replaces_that_of_an_item_with_a_few_raters(fresh):
    rec = fresh()
    rec.update([("u2", "n0")])

    def resembles(user):
        return any(each.signal == "content" for each in rec.plain.explain(user, "n0"))

    assert (resembles("u0"), resembles("u3")) == (True, False)
    rec.update(items=[record("n0", 3, "title")])
    assert (resembles("u0"), resembles("u3")) == (False, True)


@pytest.mark.parametrize(
    ("unrated", "day", "passed_over"),
    [(2, None, False), (40, None, True), (40, "2024-06-01", False), (2, "2023-06-01", True)],
)
def test_an_unrated_item_counts_as_new_if_few_are_unrated_or_its_date_says_so(
    unrated, day, passed_over
):
    ratings = [(user, (user + 4 * step) % 80) for user in range(80) for step in range(6)]
    items = [record(str(n), n % 4, "title") for n in range(80 + unrated)]
    if day:
        items = [row | {"added": "2024-01-01" if n < 80 else day} for n, row in enumerate(items)]
    rec = hf.fit(hf.read(ratings, items=items), threads=1)
    assert any(each.signal == "untried" for each in rec.plain.explain(0, 80)) == passed_over


@pytest.mark.parametrize("form", ["title", "embedding"])
def test_a_removed_item_leaves_no_description(fresh, form):
    rec, gone = fresh(form), ["n0", "n1", "i4"]
    rec.update([("u1", "n1")])
    rows = rec._state.items.rows(gone)
    rec.update(remove=gone)
    arrays = export(rec._state)[1]
    assert not arrays["likeness/terms"][rows].any()
    assert not arrays["likeness/weights"][rows].any()
    for links in "sources", "votes":
        assert not np.diff(arrays[f"model/content/{links}/indptr"])[rows].any()
    rec.update(items=[record("n4", 0, form)])
    assert not np.isin(rec._state.scorer.signals["content"].sources.row(164)[0], rows).any()
    assert not {"", *gone} & {*listed(rec.similar_items("n4", 200))}


def test_reads_that_need_no_index_build_none(tmp_path):
    fitted("title", "blend").save(tmp_path / "site.heedful")
    rec = hf.load(tmp_path / "site.heedful")
    rec.recommend("u0"), rec.explain("u0", "i4"), rec.similar_items("i4")
    rec.update([("u0", "i4")])
    assert rec._state.community.likeness._index is None


def test_a_site_with_no_text_builds_nothing():
    rec = hf.fit([(user, item) for user in range(9) for item in range(user % 3, 12, 3)])
    rec.update([(1, 99)])
    folders = {part for name in export(rec._state)[1] for part in name.split("/")[:-1]}
    assert "taste" in folders
    assert not folders & {"content", "likeness"}
