"""`heedful update`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from heedful.cli.options import (
    Attributes,
    Choices,
    Follows,
    Format,
    Items,
    ModelFile,
    Mutual,
    Threads,
    table_option,
)
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.progress import progress_bar
from heedful.cli.service import Database, Holds, is_served, open_served
from heedful.cli.sources import Copy, open_model
from heedful.errors import HeedfulError
from heedful.files import editing
lazy from heedful.data.io.items import read_items
lazy from heedful.service import changes as logged
lazy from heedful.service import refitting


def _item(meaning: str) -> Any:
    return Option(metavar="ITEM", help=meaning)


def command(
    file: ModelFile,
    form: Format,
    ratings: Annotated[Path | None, table_option("new ratings or events")] = None,
    follows: Follows = None,
    unfollows: Annotated[Path | None, table_option("follows to remove")] = None,
    items: Items = None,
    choices: Choices = None,
    dislikes: Annotated[Path | None, table_option("user, item: not interested")] = None,
    retract: Annotated[Path | None, table_option("user, item: events to take back")] = None,
    blocks: Annotated[Path | None, table_option("user, target: blocks")] = None,
    unblocks: Annotated[Path | None, table_option("user, target: blocks to lift")] = None,
    hide: Annotated[list[str] | None, _item("Take this item out of every list.")] = None,
    show: Annotated[list[str] | None, _item("List a hidden item again.")] = None,
    remove: Annotated[list[str] | None, _item("Delete this item, with its events.")] = None,
    hide_from: Annotated[Path | None, table_option("items to hide")] = None,
    show_from: Annotated[Path | None, table_option("items to show")] = None,
    remove_from: Annotated[Path | None, table_option("items to remove")] = None,
    mutual: Mutual = False,
    attributes: Attributes = None,
    refit: Annotated[bool, Option("--refit", help="Then fit afresh, keeping profiles.")] = False,
    output: Copy = None,
    db: Database = None,
    holds: Holds = None,
    threads: Threads = None,
) -> None:
    """Change a model's data without a refit. For a served file, the changes become events."""
    tables = {"ratings": ratings, "follows": follows, "unfollows": unfollows, "items": items}
    tables |= {"choices": choices, "dislikes": dislikes, "retract": retract}
    tables |= {"blocks": blocks, "unblocks": unblocks}
    listed = {"hide": (hide, hide_from), "show": (show, show_from), "remove": (remove, remove_from)}
    target = output or file
    check_output(target, *tables.values(), hide_from, show_from, remove_from, table=False)
    changes: dict[str, Any] = {name: table for name, table in tables.items() if table}
    options = {name: value for name, value in form.options.items() if name != "signs"}
    for name, (ids, table) in listed.items():
        if ids or table:
            read = read_items(table, None, {}, empty_ok=True, **options).ids.texts if table else []
            changes[name] = [*(ids or ()), *read]
    if not changes and not refit:
        raise HeedfulError(
            "give --ratings, --follows, --unfollows, --items, --choices, --dislikes, --retract, "
            "--blocks, --unblocks, --hide, --show, --remove or --refit"
        )
    changes |= {"mutual": mutual, "attributes": attributes, **form.options} if changes else {}
    with ExitStack() as stack:
        served = (
            stack.enter_context(open_served(file, db, threads)) if is_served(file, db) else None
        )
        if served is not None and target.resolve() == file.resolve():
            if changes:
                note(f"Wrote {file}: {logged.update(served, holds, **changes)}")
            if refit:
                with progress_bar("loading") as progress:
                    refitting.refit(served, progress=progress)
                note(f"Wrote {file}: fitted afresh")
            return
        rec = served and served.open_level().rec
        with editing(target):
            rec = rec or open_model(file, threads)
            done = [str(rec.update(**changes))] if changes else []
            if refit:
                with progress_bar(f"fitting {rec.model.label}") as progress:
                    rec = rec.refitted(progress=progress)
            rec.save(target)
    note(f"Wrote {target}: {'; '.join(done + ['fitted afresh'] * refit)}")
