"""`hf.evaluate`: from the caller's arguments to folds, and from their results to a comparison."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from heedful.cluster.naming import ClusterLike
from heedful.compute.executor import Executor, Progress
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.io.lists import read_lists
from heedful.data.io.ratings import read_ratings
from heedful.data.splits import ByTime, GivenTest, LeaveLastOut, RandomFolds, Splitter
from heedful.data.tables.options import ReadOptions, TableLike
from heedful.errors import HeedfulError
from heedful.models.base import Model
from heedful.models.poisson import HTPF
from heedful.models.registry import DEFAULT, settings_of
from heedful.models.trending import Trending
from heedful.state.training import as_model
from heedful.studies import checks
from heedful.studies.lists.comparison import Evaluation
from heedful.studies.lists.folds import Contender, Fold, OutsideLists, measured, run_folds
from heedful.studies.lists.live import Live
from heedful.studies.lists.scoring import Depth

Models = Model | str | Sequence[Model | str] | Mapping[str, Model | str]

NDCG_USERS = 5_000
_USUALLY_REPEATS = 0.3
SWEEP = tuple(step / 10 for step in range(11))


def evaluate(
    data: Dataset | TableLike,
    models: Models | None = None,
    folds: int | None = None,
    *,
    split: str | None = None,
    test_share: float | None = None,
    test: TableLike | None = None,
    lists: Mapping[str, TableLike] | None = None,
    k: int | Sequence[int] | None = None,
    repeats: bool | None = None,
    ndcg_users: int | None = NDCG_USERS,
    controls: bool = False,
    sweep_w: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    reading: ReadOptions | None = None,
    cluster: ClusterLike | None = None,
) -> Evaluation:
    """Compare models on ratings that they were not fitted on.

    `data` is a `Dataset` or a ratings table. `models` are configurations or names, or a mapping
    from labels to them; by default, Popular and the default model. `split` is "random" (5 `folds`
    unless told), "time", "last" or "live"; or give your own `test` table. A single random fold, the
    split by time and the live replay hold out `test_share`. The replay puts what is recently
    popular beside the models.

    With `repeats`, seen items compete and count. By default that is so where, among counts or
    visits, three in ten of the held-out likes are repeats.

    `lists` maps a name to another system's table of user, item and rank or score. `reading` holds
    the options, such as `encoding`, for all the tables.

    The first `k`, by default 20 or 10 if live, leads the comparison. Whole-ranking
    NDCG is measured on a seeded sample of
    `ndcg_users` in each fold: None takes all, and 0 none. `controls` refits each social model with
    the graph removed and with it shuffled. `sweep_w` judges HTPF at every tenth of w.

    `cluster` is as for `hf.fit`. Each worker is sent all the data, and runs whole fits.
    """
    executor = Executor(threads, progress)
    seed = checks.whole_number("seed", seed, 0)
    if ndcg_users is not None:
        ndcg_users = checks.whole_number("ndcg_users", ndcg_users, 0)
    live = split == "live"
    lengths = list_lengths((10 if live else 20) if k is None else k)
    reading = reading or {}
    data = checks.dataset(data, **reading)
    if test is None:
        splitter = choose_splitter(data, split, folds, test_share, seed)
    elif (split, folds, test_share) == (None, None, None):
        splitter = _given_test(data, test, reading)
    else:
        raise HeedfulError("a test table is its own split; leave out split, folds and test_share")

    fitted = contenders_for(("popular", DEFAULT) if models is None else models)
    if live and (sweep_w or lists):
        raise HeedfulError("a live replay makes its own lists; leave out lists and sweep_w")
    if live and not any(isinstance(contender.model, Trending) for contender in fitted):
        fitted.append(Contender(Trending.label, Trending()))
    if sweep_w:
        fitted = _with_sweep(fitted)
    if controls:
        fitted = _with_controls(data, fitted)
    outside = _outside_lists(splitter, {} if lists is None else lists, reading)
    contenders: tuple[Contender | OutsideLists, ...] = (*fitted, *outside)
    names = Counter(contender.name for contender in contenders)
    if not names:
        raise HeedfulError("there is nothing to evaluate; name a model")
    if max(names.values()) > 1:
        raise HeedfulError(f'two entries are called "{names.most_common(1)[0][0]}"; rename one')

    repeats, notice = _repeats(splitter, repeats)
    depth = Depth(lengths, 0 if live else ndcg_users, seed, repeats)
    tasks = [Fold(splitter, number, contenders, depth) for number in range(len(splitter))]
    results = measured(run_folds(tasks, executor, cluster), data)
    users, method = splitter.vocabularies[0], _method(splitter, depth)
    return Evaluation(results, users, depth.ks[0], method, notices=notice)


def choose_splitter(
    data: Dataset, split: str | None, folds: int | None, test_share: float | None, seed: int
) -> Splitter:
    """The split that the arguments describe. One that it would ignore is refused."""
    share = 0.2 if test_share is None else checks.share("test_share", test_share)
    if split in (None, "random"):
        if folds is None:
            folds = 5 if test_share is None else 1
        folds = checks.whole_number("folds", folds, 1, checks.MAX_FOLDS)
        if folds > 1 and test_share is not None:
            raise HeedfulError(f"each of {folds} folds tests its own share; leave out test_share")
        return RandomFolds(data, folds, share, seed)
    if split not in ("time", "last", "live"):
        raise HeedfulError(f'split must be "random", "time", "last" or "live", not {split!r}')
    if folds not in (None, 1):
        raise HeedfulError(f'the split "{split}" has one fold; leave out folds')
    if split == "last" and test_share is not None:
        raise HeedfulError('the split "last" tests one rating for each user; leave out test_share')
    if split == "live":
        return Live(data, seed=seed) if test_share is None else Live(data, share, None, seed)
    return ByTime(data, share) if split == "time" else LeaveLastOut(data, seed)


def list_lengths(k: Any) -> tuple[int, ...]:
    given = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    return tuple({checks.whole_number("k", one, 1, checks.MAX_K): 0 for one in given or [k]})


def contenders_for(models: Any) -> list[Contender]:
    """Models that share a label are told apart by the settings in which they differ."""
    if isinstance(models, Mapping):
        return [Contender(str(name), as_model(model)) for name, model in models.items()]
    several = isinstance(models, Iterable) and not isinstance(models, str)
    chosen = [as_model(model) for model in (models if several else [models])]
    return [Contender(_name(model, chosen), model) for model in chosen]


def _name(model: Model, among: list[Model]) -> str:
    twins = [
        settings_of(other) for other in among if type(other) is type(model) and is_dataclass(other)
    ]
    if len(twins) < 2:
        return model.label
    own = settings_of(model)
    differing = [key for key in own if any(twin.get(key) != own[key] for twin in twins)]
    detail = ", ".join(f"{key}={own[key]}" for key in differing)
    return f"{model.label} ({detail})" if detail else model.label


def _repeats(splitter: Splitter, asked: bool | None) -> tuple[bool, list[str]]:
    """Whether seen items count, and a sentence on that where it matters."""
    if asked not in (None, True, False):
        raise HeedfulError(f"repeats must be True or False, not {asked!r}", field="repeats")
    data = splitter.data
    if isinstance(splitter, RandomFolds):
        if asked:
            raise HeedfulError('a random fold holds out whole pairs; for repeats, split by "time"')
        repeated = data.history is not None and len(data.history) > 1.25 * data.ratings.nnz
        advice = "People often come back to an item here; to judge that too, split by time."
        return False, [advice] * (repeated and data.times is not None)
    share = splitter.split().repeat_share()
    counted = data.feedback.adds and share >= _USUALLY_REPEATS if asked is None else asked
    judged = (
        "so lists may hold seen items, as with repeats=True"
        if counted
        else "which are not judged, since lists hold no seen items; --repeats judges them"
    )
    return counted, [f"{share:.0%} of the held-out likes are repeats, {judged}."] * (share >= 0.05)


def _with_sweep(contenders: list[Contender]) -> list[Contender]:
    if not any(isinstance(contender.model, HTPF) for contender in contenders):
        raise HeedfulError("w is a setting of HTPF; add the model htpf to sweep over it")
    return [
        Contender(one.name, one.model, sweep=SWEEP if isinstance(one.model, HTPF) else ())
        for one in contenders
    ]


def _with_controls(data: Dataset, contenders: list[Contender]) -> list[Contender]:
    checks.with_follows(data, "a control for the graph")
    if not any(contender.model.uses_follows for contender in contenders):
        raise HeedfulError("none of these models uses follows; add blend or htpf for the controls")
    widened = []
    for contender in contenders:
        widened.append(contender)
        if contender.model.uses_follows:
            widened += [contender.control("removed"), contender.control("shuffled")]
    return widened


def _given_test(data: Dataset, source: Any, reading: ReadOptions) -> GivenTest:
    test = read_ratings(source, data.feedback, **reading).merged()
    users, items = data.users.copy(), data.items.copy()
    rows, columns = users.extend(test.users), items.extend(test.items)
    for role, found, known, ids in (
        ("user", rows, data.users, test.users),
        ("item", columns, data.items, test.items),
    ):
        if found.min() >= len(known):
            raise HeedfulError(
                f'no {role} of the test table, such as "{ids.texts[0]}", is in the training data, '
                f'whose {role}s look like "{known.texts[0]}"; check the columns'
            )
    matrix = Csr.from_pairs(rows, columns, (len(users), len(items)), test.values)
    return GivenTest(data, matrix, users, items)


def _outside_lists(splitter: Splitter, sources: Any, reading: ReadOptions) -> list[OutsideLists]:
    if not isinstance(sources, Mapping):
        raise HeedfulError('lists must map a name to a table, as in {"current": "lists.csv"}')
    if sources and isinstance(splitter, RandomFolds):
        raise HeedfulError(
            "another system has seen the ratings that a random fold holds out; give a test table "
            'of ratings that came after its lists, or use the split "time" or "last"'
        )
    users, items = splitter.vocabularies
    found = []
    for name, source in sources.items():
        table = read_lists(source, **reading)
        rows, columns = users.lookup(table.users), items.lookup(table.items)
        for role, known, ids in (("user", rows, table.users), ("item", columns, table.items)):
            if known.max() < 0:
                raise HeedfulError(
                    f'no {role} in the lists "{name}", such as "{ids.texts[0]}", is in the data; '
                    "check the columns"
                )
        order = np.lexsort((table.ranks, rows))
        found.append(OutsideLists(str(name), rows[order], columns[order]))
    return found


def _method(splitter: Splitter, depth: Depth) -> list[str]:
    feedback, k = splitter.data.feedback, depth.ks[0]
    least = feedback.liked_above + feedback.lowest
    liked = "" if feedback.adds else f" if it is rated above {least:g}"
    if isinstance(splitter, Live):
        relevant = f"An event is a like{liked}. " * bool(liked)
        return [
            splitter.describe(),
            f"{relevant}The hit rate is the share of those in the top {k}.",
        ]
    unseen = "" if depth.repeats else ", less the user's training items,"
    method = [
        splitter.describe(),
        f"A held-out item is relevant{liked}. Every item is ranked{unseen} for each user with a "
        "relevant item. A user of whom a model knows nothing gets what is trending, as they would "
        "when served.",
        f"Pre@{k} is the hits in the top {k}, over {k} or the user's relevant items if fewer.",
    ]
    if depth.ndcg_users != 0:
        sample = (
            f", for up to {depth.ndcg_users:,} sampled users a fold" if depth.ndcg_users else ""
        )
        method[-1] += f" NDCG with no cut-off is over the whole ranking{sample}."
    return method
