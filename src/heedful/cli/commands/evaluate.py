"""`heedful evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from heedful.cli import studies
from heedful.cli.options import Cluster, Json, Ratings, Tables, Threads, table_name
from heedful.cli.progress import progress_bar
from heedful.errors import HeedfulError
lazy from heedful.reports.evaluation import evaluation_page
lazy from heedful.studies.lists.evaluation import evaluate
lazy from heedful.studies.social.suggestions import evaluate_follows


def command(
    ratings: Ratings,
    tables: Tables,
    models: studies.Models = None,
    folds: Annotated[int | None, Option(metavar="N", help="Random folds; 5 by default.")] = None,
    split: Annotated[
        str | None,
        Option(
            metavar="random|time|last|live",
            help="Hold out at random, the latest, or each user's last; or replay the latest.",
        ),
    ] = None,
    test_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="What is held out (0.2; live, 0.1)."),
    ] = None,
    test: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            parser=table_name,
            help="Your own test ratings; RATINGS is all for training.",
        ),
    ] = None,
    lists: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Another system's lists: user, item, and rank or score."),
    ] = None,
    k: Annotated[
        list[int] | None,
        Option("-k", "--k", metavar="N", help="List length (20; live, 10). Repeat for more."),
    ] = None,
    repeats: Annotated[
        bool | None,
        Option(
            "--repeats/--no-repeats", help="Let seen items count. By default, if they often do."
        ),
    ] = None,
    ndcg_users: studies.NdcgUsers = "5000",
    controls: studies.Controls = False,
    sweep_w: Annotated[bool, Option("--sweep-w", help="Judge HTPF at every tenth of w.")] = False,
    suggestions: Annotated[
        bool, Option("--suggestions", help="Judge suggested follows, and not items.")
    ] = False,
    seed: studies.Seed = 0,
    threads: Threads = None,
    cluster: Cluster = None,
    as_json: Json = False,
    report: studies.Report = None,
) -> None:
    """Compare models on held-out ratings: by default, popular and blend."""
    lists = lists or []
    tuned = [Path(text) for text in models or ()]
    studies.prepare_report(report, ratings, test, *lists, *tuned, *tables.paths)
    chosen = studies.choose_models(models) if models else None
    stems = [path.stem for path in lists]
    for_items: dict[str, Any] = {
        "split": split,
        "test_share": test_share,
        "test": test,
        "lists": {path.stem if stems.count(path.stem) == 1 else str(path): path for path in lists},
        "repeats": repeats,
        "controls": controls,
        "sweep_w": sweep_w,
        "cluster": cluster,
    }
    if suggestions and (unused := [name for name, value in for_items.items() if value]):
        raise HeedfulError(f"--{unused[0].replace('_', '-')} does not go with --suggestions")
    for_items |= {"ndcg_users": studies.user_count(ndcg_users), "reading": tables.options}

    data = tables.read(ratings)
    with progress_bar() as progress:
        shared: dict[str, Any] = {
            "seed": seed,
            "threads": threads,
            "progress": progress,
        }
        shared |= {"k": k} if k else {}
        if suggestions:
            result = evaluate_follows(data, chosen, 5 if folds is None else folds, **shared)
        else:
            result = evaluate(data, chosen, folds, **for_items, **shared)
    text = result.to_json() if as_json else result
    studies.deliver(text, report, lambda: evaluation_page(result), ratings)
