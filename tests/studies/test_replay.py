import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ndcg_score

import heedful as hf
from heedful.profiles.learner import Log
from heedful.studies.choices.pooled_logit import fit_logit
from tests.cli import running
from tests.profiles.lists import choices_by, hotels, log_rows, near_140

ITEMS = hotels(100)
TASTES = {f"u{n}": (lambda item, n=n: -abs(item["price"] - 60 - 30 * n)) for n in range(18)}
ROWS = log_rows(TASTES, ITEMS, 12)


def test_each_figure_is_what_the_public_api_gave_before_the_choice():
    result = hf.replay(log_rows({"ann": near_140}, ITEMS, 15), ITEMS)
    profiles, losses, gains = hf.Profiles(ITEMS), [], []
    for shown, chosen in choices_by(near_140, ITEMS, 15, shown=8):
        losses.append(-np.log(profiles.probabilities("ann", shown)[shown.index(chosen)]))
        order = profiles.rerank("ann", shown)["item"].to_numpy()
        gains.append(ndcg_score([order == chosen], [-np.arange(8)]))
        profiles.observe("ann", shown, chosen)
    assert result.scores["Bayes"]["log_loss"] == pytest.approx(losses)
    assert result.scores["Bayes"]["ndcg"][1:] == pytest.approx(gains[1:])


def test_personal_tastes_favour_bayes():
    result = hf.replay(ROWS, ITEMS)
    assert result.lead("pooled logit", "ndcg").above_zero
    assert result.lead("pooled logit", "log_loss").below_zero
    assert result.to_dict() == hf.replay(ROWS, ITEMS, threads=3).to_dict()


def test_random_choices_cannot_be_predicted():
    random = np.random.default_rng(0)
    rows = log_rows({f"u{n}": lambda item: random.random() for n in range(60)}, ITEMS, 10)
    result = hf.replay(rows, ITEMS)
    for method in ("pooled logit", "Bayes"):
        assert np.log(8) - 0.01 < result.estimate(method, "log_loss").mean < np.log(8) + 0.1


def test_the_pooled_logit_agrees_with_scikit_learn_on_pairs():
    random = np.random.default_rng(0)
    features = random.normal(size=(400, 3))
    gaps = features[::2] - features[1::2]
    first = gaps @ [1, -2, 0] + random.logistic(size=200) > 0
    chosen = np.column_stack((first, ~first)).ravel()
    log = Log(np.array([0, 200]), np.arange(0, 401, 2), features, np.arange(400), None, chosen)
    expected = LogisticRegression(fit_intercept=False, tol=1e-8).fit(gaps, first).coef_[0]
    assert fit_logit(features, log, np.ones(200, bool)) == pytest.approx(expected, abs=1e-2)


def test_the_command_reads_metaranks_events_like_a_table(tmp_path):
    items = [{"item": item["item"], "<b>price": item["price"]} for item in ITEMS]
    events = [
        {
            "event": "item",
            "item": i["item"],
            "fields": [{"name": "<b>price", "value": i["<b>price"]}],
        }
        for i in items
    ]
    table = pl.DataFrame(ROWS)
    for (user, number), rows in table.group_by("user", "list", maintain_order=True):
        name, shown = f"{user}-{number}", [{"id": item} for item in rows["item"]]
        events.append({"event": "ranking", "id": name, "user": user, "items": shown})
        chosen = rows.filter("chosen")["item"][0]
        events.append({"event": "interaction", "ranking": name, "item": chosen, "type": "click"})
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    table.write_csv(tmp_path / "choices.csv")
    pl.DataFrame(items).write_csv(tmp_path / "items.csv")
    page = tmp_path / "page.html"
    one = running.run("replay", tmp_path / "events.jsonl", "--json", "--report", page)
    other = running.run(
        "replay", tmp_path / "choices.csv", "--items", tmp_path / "items.csv", "--json"
    )
    assert json.loads(one.stdout) == json.loads(other.stdout)
    assert "&lt;b&gt;price" in page.read_text()
    assert "--items" in running.refusal("replay", tmp_path / "choices.csv")


def test_a_log_with_no_click_is_refused():
    with pytest.raises(hf.HeedfulError, match="chosen"):
        hf.replay([row | {"chosen": False} for row in ROWS], ITEMS)


@pytest.mark.parametrize(("name", "most"), [("electricity", 0.855), ("yogurt", 0.45)])
def test_real_choices_are_predicted_well(public_folder, name, most):
    result = hf.replay(public_folder / "choices" / f"{name}_long.csv")
    assert result.estimate("Bayes", "log_loss").mean < most
    assert result.lead("Forces", "hit_rate").above_zero
