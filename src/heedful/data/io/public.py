"""The four public rating sets: found under HEEDFUL_DATA, or else downloaded once and checked."""

import hashlib
import io
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
lazy import pooch
lazy from scipy.io import loadmat

from heedful.data.dataset import Dataset
from heedful.data.io.reading import read, with_note
from heedful.data.tables.column import listed
from heedful.data.tables.content import file_content, unpacked
from heedful.errors import HeedfulError
from heedful.files import replacing


@dataclass(frozen=True)
class PublicSet:
    """`url` is a folder or a zip that holds the `files`, each given with its SHA-256.

    They are the ratings, the follows and the items, or one zip of MATLAB files.
    """

    about: str
    credit: str
    url: str
    files: dict[str, str]


SETS = {
    "epinions": PublicSet(
        "664,824 product ratings and 487,002 trust links",
        "Massa and Avesani 2007; no licence is stated",
        "http://www.trustlet.org/datasets/downloaded_epinions/",
        {
            "ratings_data.txt.bz2": (
                "7ab4ed8c38bddf4a197f9ab60c71ce4b60264e91e2c98644fc129ac1cdff0176"
            ),
            "trust_data.txt.bz2": (
                "c31e4eaaf36ee6c9344372b362126ff289d90866b16344425d645332b8e57599"
            ),
        },
    ),
    "ciao": PublicSet(
        "282,650 product ratings and 111,781 trust links",
        "Tang, Gao and Liu 2012; no licence is stated",
        "https://www.cse.msu.edu/~tangjili/datasetcode/",
        {"ciao.zip": "dee78c18b4a0843791e82b522f632a1166296e6048537b13b18c281a12e8f741"},
    ),
    "filmtrust": PublicSet(
        "35,494 film ratings and 1,853 trust links",
        "Guo, Zhang and Yorke-Smith 2013; a citation is requested",
        "https://guoguibing.github.io/librec/datasets/filmtrust.zip",
        {
            "ratings.txt": "241167424e24d588e8871d68641e94ead98d5b3a4f0db01ef3181a74ad35e7a1",
            "trust.txt": "64573a033add72b988a0fb140fdbc0ad3464cb9821f940007aff6fda44b09603",
        },
    ),
    "lastfm": PublicSet(
        "92,834 play counts and 25,434 friend links",
        "Last.fm; Cantador, Brusilovsky and Kuflik 2011; non-commercial use only",
        "https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip",
        {
            "user_artists.dat": "254272fa721c3935e8be286d28c051b206844307128698ab4eaa41d483379416",
            "user_friends.dat": "0360883a3557776e04fdebda851f2e5dd23e796cad7059b968acdebd528d13fa",
            "artists.dat": "c173881362c6b28551368fecb3c0be5a6a30a6cd859e1f5775413dfe46d48648",
        },
    ),
}


def public_data(name: str) -> Dataset:
    """`epinions`, `ciao`, `filmtrust` or `lastfm`, with its follows."""
    return with_note(read(*public_tables(name)), f"{name}: {SETS[name].credit}")


def public_tables(name: str) -> list[Any]:
    """A set's ratings, follows and, if it has them, items, in forms that `read` takes."""
    if name not in SETS:
        raise HeedfulError(f"there is no public set {name!r}; the sets are {listed(list(SETS))}")
    paths = _present(name) or _downloaded(name)
    if name != "ciao":
        return list(paths)
    archive = file_content(str(paths[0]))
    rated, trusted = (
        loadmat(io.BytesIO(unpacked(archive, str(paths[0]), f"{table}.mat")))[table]
        for table in ("rating", "trustnetwork")
    )
    # As floats, the ids come back as text, like those of every other set.
    return [rated[:, [0, 1, 3]].astype(np.float64), trusted.astype(np.float64)]


def _present(name: str) -> list[Path] | None:
    folder = os.environ.get("HEEDFUL_DATA")
    paths = [Path(folder or "", name, file).expanduser() for file in SETS[name].files]
    return paths if folder and all(path.is_file() for path in paths) else None


def _downloaded(name: str) -> list[Path]:
    """Fetch what the cache lacks. A file takes its name only once it has passed its check."""
    folder, entry = Path(pooch.os_cache("heedful"), name), SETS[name]
    zipped, fetch = entry.url.endswith(".zip"), cache(_fetched)
    for file, sha256 in entry.files.items():
        if (folder / file).is_file():
            continue
        url = entry.url if zipped else entry.url + file
        try:
            folder.mkdir(parents=True, exist_ok=True)
            content = fetch(url)
        except OSError as error:
            raise HeedfulError(
                f"cannot download {url} ({type(error).__name__}); get a copy elsewhere, and put "
                f"{listed(list(entry.files))} in {folder}, or in a folder called "
                f"{name} under the one that HEEDFUL_DATA names"
            ) from error
        if zipped:  # The digests are taken with Unix line ends, whichever the zip uses.
            content = unpacked(content, url, file)[:].replace(b"\r\n", b"\n")
        if hashlib.sha256(content).hexdigest() != sha256:
            raise HeedfulError(
                f"{file} is not the file that was expected (its SHA-256 differs), "
                f"so it was not kept; try again, or put a copy that you trust in {folder}",
                source=url,
            )
        with replacing(folder / file) as kept:
            kept.write(content)
    return [folder / file for file in entry.files]


def _fetched(url: str) -> bytes:
    pooch.HTTPDownloader(timeout=30)(url, download := io.BytesIO(), None)
    return download.getvalue()
