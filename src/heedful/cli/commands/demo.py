"""`heedful demo`."""

import secrets
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode
lazy import webbrowser

from typer import Argument, Option

from heedful.cli.options import ModelName, choose_model
from heedful.cli.printing import note, say
from heedful.cli.progress import progress_bar
from heedful.cli.service import Port, require_service
lazy from heedful.data.example import ABOUT, example
lazy from heedful.recommender.fitting import fit
lazy from heedful.service.http.keys import given_key, key_digest
lazy from heedful.service.log.entries import Entry
lazy from heedful.service.log.store import Store
lazy from heedful.service.outcomes import arms, invented, table
lazy from heedful.service.server import address, bind, serve
lazy from heedful.service.worker import Settings


def command(
    name: Annotated[
        str, Argument(metavar="[DATA]", help="Which generated set: rentals, shop or example.")
    ] = "rentals",
    port: Port = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    model: ModelName = None,
) -> None:
    """Try the service's web page on generated data. Nothing is kept."""
    require_service()
    data, chosen, given = example(name=name), choose_model(model, None), given_key()
    key = given or secrets.token_urlsafe(16)
    with bind("127.0.0.1", port) as listener, tempfile.TemporaryDirectory() as folder:
        note(ABOUT)
        file = Path(folder, "example.heedful")
        with progress_bar(f"fitting {chosen.label}") as progress:
            fit(data, chosen, progress=progress).save(file)
        _invent_outcomes(file)
        # A browser never sends the part after #, so the key reaches no log.
        page = f"{address(listener)}/#user=ann&example=1"
        link = f"{page}&{urlencode({'key': key})}"

        def ready() -> None:
            say(page if given else link)
            sys.stdout.flush()
            note("Press Ctrl-C to stop.")
            if browser:
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

        digest = key_digest(key.encode())
        settings = Settings(file, digest, evaluate=True, public_activity=True, refit=False)
        serve(settings, listener, ready=ready)


def _invent_outcomes(file: Path) -> None:
    """Two weeks of visitors, with a lift that is planted and not measured."""
    now = time.time_ns() // 1000
    events = invented.visits({arms.MODEL: (2400, 0.2), arms.HOLDBACK: (600, 0.14)}, 14, now)
    with closing(Store(None, file)) as store, store.engine.begin() as database:
        table.record(database, [Entry(0, 0, now, event) for event in events], store.digest, None)
