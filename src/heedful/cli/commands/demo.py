"""`heedful demo`."""

import secrets
import sys
import tempfile
import threading
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

from typer import Option

from heedful.cli.options import ModelName, choose_model
from heedful.cli.printing import note, say
from heedful.cli.progress import progress_bar
from heedful.cli.service import Port, require_service


def command(
    port: Port = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    model: ModelName = None,
) -> None:
    """Try the service's web page on generated places to stay. Nothing is kept."""
    require_service()
    import webbrowser

    from heedful.data.example import ABOUT, example
    from heedful.recommender.fitting import fit
    from heedful.service.http.keys import given_key, key_digest
    from heedful.service.server import address, bind, serve
    from heedful.service.worker import Settings

    chosen, given = choose_model(model, None), given_key()
    key = given or secrets.token_urlsafe(16)
    with bind("127.0.0.1", port) as listener, tempfile.TemporaryDirectory() as folder:
        note(ABOUT)
        file = Path(folder, "example.heedful")
        with progress_bar(f"fitting {chosen.label}") as progress:
            fit(example(), chosen, progress=progress).save(file)
        # A browser never sends the part after #, so the key reaches no log.
        page = f"{address(listener)}/#user=ann&example=1"
        link = f"{page}&{urlencode({'key': key})}"

        def ready() -> None:
            say(page if given else link)
            sys.stdout.flush()
            note("Press Ctrl-C to stop.")
            if browser:
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

        serve(Settings(file, key_digest(key.encode()), evaluate=True), listener, ready=ready)
