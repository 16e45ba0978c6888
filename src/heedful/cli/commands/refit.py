"""`heedful refit`."""

from heedful.cli.options import ModelFile, ModelName, Settings, Threads, choose_model
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.progress import progress_bar
from heedful.cli.service import Database, open_served
lazy from heedful.service.refitting import refit
lazy from heedful.storage.archive import peek


def command(
    file: ModelFile,
    db: Database = None,
    model: ModelName = None,
    settings: Settings = None,
    threads: Threads = None,
) -> None:
    """Fit a served model afresh, with its stored events. Running services swap it in."""
    with open_served(file, db, threads) as served:
        check_output(file, table=False)
        chosen = None
        if model or settings:
            chosen = choose_model(model or peek(file)[1].get("model"), settings)
        with progress_bar("loading") as progress:
            replica = refit(served, model=chosen, progress=progress)
    note(f"Wrote {file}: {replica.rec!r}, up to event {replica.position:,}")
