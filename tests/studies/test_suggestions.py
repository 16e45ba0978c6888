import numpy as np
import pytest

import heedful as hf
from heedful.studies.graphs import held_follows
from heedful.studies.social.suggestions import evaluate_follows


def test_htpf_finds_the_clubs_that_fame_alone_misses():
    follows = [(user, (user + 10 * step) % 200) for user in range(200) for step in range(1, 13)]
    data = hf.read([(user, user % 7, 5) for user in range(200)], follows)
    result = evaluate_follows(data, hf.HTPF(iterations=60), folds=2, users=50)
    assert result.per_user.height == 2 * 2 * 50
    assert result.difference("HTPF", "Most followed").low > 0.5
    assert "training follows" in str(result)


def test_the_baseline_is_the_most_followed_less_oneself_and_ones_followees(social):
    held = held_follows(social.follows, 0.2, 0, 0)
    train, test = social.follows.select(~held), social.follows.select(held)
    famous = np.lexsort((social.users.ties, -train.column_counts())).tolist()
    recalls = []
    for user in np.flatnonzero(test.degrees):
        known = {user, *train.row(user)[0]}
        suggested = [other for other in famous if other not in known][:5]
        recalls.append(np.isin(test.row(user)[0], suggested).mean())
    result = evaluate_follows(social, [], folds=1, k=5)
    assert result.summary["recall@5"][0] == pytest.approx(np.mean(recalls))


def test_a_model_that_suggests_no_follows_says_so(social):
    with pytest.raises(hf.HeedfulError, match="suggesting follows needs"):
        evaluate_follows(social, "popular")
