"""`heedful serve`."""

from contextlib import closing
from typing import Annotated

from typer import Option

from heedful.cli.compiling import note_compiling
from heedful.cli.options import ModelFile, ModelName, choose_model
from heedful.cli.printing import note
from heedful.cli.service import Database, Holds, Port, require_service
from heedful.errors import HeedfulError, check_number
from heedful.files import check_writable, editing
lazy from heedful.service import changes
lazy from heedful.service.http.keys import VARIABLE, settle_key
lazy from heedful.service.log.store import Store
lazy from heedful.service.server import bind, serve
lazy from heedful.service.snapshots import Snapshots
lazy from heedful.service.worker import Settings
lazy from heedful.storage.archive import peek


def command(
    file: ModelFile,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Port = 8000,
    db: Database = None,
    workers: Annotated[
        int, Option(metavar="N", min=1, max=256, help="Processes; each uses one core.")
    ] = 1,
    create: Annotated[
        bool, Option("--create", help="If there is no FILE, start a site with no data.")
    ] = False,
    model: ModelName = None,
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="With --create: stars, counts or visits.")
    ] = None,
    scale: Annotated[
        float | None, Option(metavar="TOP", help="With --create: the highest star rating.")
    ] = None,
    refit: Annotated[bool, Option(help="Refit whenever the data has grown or aged enough.")] = True,
    keep_days: Annotated[
        float,
        Option(metavar="DAYS", help="Prune older events that the model holds. 0 keeps them all."),
    ] = 90,
    holdback: Annotated[
        float,
        Option(
            metavar="SHARE", help="Give this share of people the trending list, to compare with."
        ),
    ] = 0,
    public_activity: Annotated[
        bool,
        Option("--public-activity", help="Let reasons name the people whom the reader follows."),
    ] = False,
    new_key: Annotated[bool, Option("--new-key", help="Replace the key that was made.")] = False,
    holds: Holds = None,
    accept_loss: Annotated[
        bool,
        Option(
            "--accept-loss", help="Go on from the saved model, though the database lost events."
        ),
    ] = False,
) -> None:
    """Serve lists over HTTP, and learn from events as they arrive."""
    require_service()
    check_number("--holdback", holdback, 0, 1)
    check_number("--keep-days", keep_days, 0, 36_500)
    if not create and (model or kind or scale):
        raise HeedfulError("--model, --kind and --scale go with --create; or use `heedful refit`")
    note_compiling()
    with bind(host, port) as listener:
        empty = None
        if create and not file.exists():
            check_writable(file)
            empty = changes.empty_site(choose_model(model), kind, scale)
        elif file.exists():
            peek(file)
        else:
            raise HeedfulError(f"cannot read {file}: make it with `heedful fit`, or give --create")
        with closing(Store(db, file, checked=not accept_loss)) as store:
            snapshots = Snapshots(store)
            if empty is not None:
                changes.create(snapshots, empty)
            if accept_loss:
                changes.accept_loss(snapshots)
            if holds is not None:
                with editing(store.model):
                    snapshots.save_model(snapshots.open(holds=holds))
            digest, key = settle_key(store, new_key)
        if key:
            note(f"Your API key, which is shown only this once: {key}")
            note(f"If you lose it, start with --new-key, or set {VARIABLE}.")
        options = holdback, public_activity, refit, keep_days
        serve(Settings(file, digest, db, False, *options), listener, workers)
