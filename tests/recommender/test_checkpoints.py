import time
from dataclasses import replace

import pytest

import heedful as hf
from heedful.data.io.writing import write_tables
from tests.cli.running import refusal, run, start
from tests.cluster.sites import assert_same_fit

MODELS = [
    hf.HTPF(factors=8),
    hf.HPF(factors=8),
    hf.SPF(factors=8, iterations=8, warm_up=4),
    hf.ALS(factors=16, iterations=4),
    hf.Blend(hf.ALS(factors=16, iterations=3), hf.HTPF(factors=8, iterations=4)),
    hf.TrustSVD(iterations=5),
]
QUICK = hf.HTPF(factors=8, iterations=6)


@pytest.fixture(scope="module")
def data():
    return hf.generate(300, 120, 6000, 1500)


def fit(data, model, stop_at=None, **options):
    """The recommender, or None if it was interrupted, and the iterations that were run."""
    steps = []

    def progress(stage, done, total):
        if done and len(steps) == stop_at:
            raise KeyboardInterrupt
        steps.extend([(stage, done)] * bool(done))

    try:
        return hf.fit(data, model, progress=progress, **options), steps
    except KeyboardInterrupt:
        return None, steps


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_a_fit_that_is_interrupted_again_and_again_ends_the_same(data, model, tmp_path):
    whole, all_steps = fit(data, model)
    options = {"checkpoint": tmp_path / "fit", "checkpoint_every": 0}
    resumed, steps, runs = None, [], 0
    while resumed is None:
        resumed, more = fit(data, model, stop_at=len(all_steps) // 18 + 1, **options)
        steps, runs = steps + more, runs + 1
    assert runs > 3
    assert steps == all_steps
    assert_same_fit(resumed, whole)
    assert list(tmp_path.iterdir()) == []


def test_a_checkpoint_of_other_data_or_settings_is_not_used(data, tmp_path):
    values = data.ratings.values.copy()
    values[-1] = 6 - values[-1] if values[-1] != 3 else 5
    others = [
        (replace(data, ratings=data.ratings.with_values(values)), QUICK),
        (replace(data, follows=data.follows.transposed()), QUICK),
        (data, replace(QUICK, seed=1)),
        (data, hf.HPF(factors=8, iterations=6)),
    ]
    for other, model in others:
        fit(data, QUICK, stop_at=3, checkpoint=tmp_path / "fit", checkpoint_every=0)
        with pytest.warns(UserWarning, match="other data or settings"):
            fresh, steps = fit(other, model, checkpoint=tmp_path / "fit")
        assert len(steps) == 6
        assert_same_fit(fresh, hf.fit(other, model))


def test_a_short_fit_writes_nothing(data, tmp_path):
    fit(data, QUICK, stop_at=3, checkpoint=tmp_path / "fit")
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_no_whole_checkpoint_is_refused_and_kept(data, tmp_path):
    hf.fit(data, QUICK).save(tmp_path / "model")
    fit(data, QUICK, stop_at=3, checkpoint=tmp_path / "cut", checkpoint_every=0)
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:-50])
    (tmp_path / "notes").write_text("mine")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(hf.HeedfulError, match="not a whole checkpoint"):
            hf.fit(data, QUICK, checkpoint=path)
        assert path.read_bytes() == before


def test_the_same_command_resumes_a_killed_fit(data, tmp_path):
    ratings, site = write_tables(data, tmp_path)[0], tmp_path / "site.heedful"
    command = "fit", ratings, "--model", "hpf", "--set", "iterations=3000"
    checkpoint = tmp_path / "site.heedful.checkpoint"
    with start(*command, "-o", site, "--checkpoint-every", 0) as process:
        while not checkpoint.exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.kill()
    assert f"Resuming from {checkpoint}" in run(*command, "-o", site).stderr
    assert not checkpoint.exists()
    assert_same_fit(hf.load(site), hf.fit(ratings, hf.HPF(iterations=3000)))
    new = tmp_path / "new"
    assert "cannot be the checkpoint too" in refusal(*command, "-o", new, "--checkpoint", new)


def test_loading_a_checkpoint_says_what_it_is(data, tmp_path):
    fit(data, QUICK, stop_at=3, checkpoint=tmp_path / "fit", checkpoint_every=0)
    with pytest.raises(hf.HeedfulError, match="checkpoint of an unfinished fit"):
        hf.load(tmp_path / "fit")
