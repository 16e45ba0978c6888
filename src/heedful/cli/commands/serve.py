"""`heedful serve`."""

from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.printing import note
from heedful.cli.progress import note_compiling
from heedful.cli.service import Database, Port, open_store, require_service


def command(
    file: ModelFile,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Port = 8000,
    db: Database = None,
    workers: Annotated[
        int, Option(metavar="N", min=1, max=256, help="Processes; each uses one core.")
    ] = 1,
    new_key: Annotated[bool, Option("--new-key", help="Replace the key that was made.")] = False,
) -> None:
    """Serve lists over HTTP, and learn from events as they arrive."""
    require_service()
    from heedful.service.http.keys import VARIABLE, settle_key
    from heedful.service.server import bind, serve
    from heedful.service.worker import Settings

    note_compiling()
    with bind(host, port) as listener:
        with open_store(file, db, create=True) as store:
            digest, key = settle_key(store, new_key)
        if key:
            note(f"Your API key, which is shown only this once: {key}")
            note(f"If you lose it, start with --new-key, or set {VARIABLE}.")
        serve(Settings(file, digest, db), listener, workers)
