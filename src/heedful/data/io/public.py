"""The four public rating sets: found under HEEDFUL_DATA, or else downloaded once and checked."""

import hashlib
import io
import os
import tempfile
from dataclasses import dataclass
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
class File:
    """A file in a set's folder. With `inside`, the download is a zip that holds it."""

    name: str
    sha256: str
    url: str
    inside: bool = False


@dataclass(frozen=True)
class PublicSet:
    """`files` are the ratings, the follows and the items, or one zip of MATLAB files."""

    about: str
    credit: str
    files: tuple[File, ...]


_TRUSTLET = "http://www.trustlet.org/datasets/downloaded_epinions/"
_FILMTRUST = "https://guoguibing.github.io/librec/datasets/filmtrust.zip"
_LASTFM = "https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip"

SETS = {
    "epinions": PublicSet(
        "664,824 product ratings and 487,002 trust links",
        "Massa and Avesani 2007; no licence is stated",
        (
            File(
                "ratings_data.txt.bz2",
                "7ab4ed8c38bddf4a197f9ab60c71ce4b60264e91e2c98644fc129ac1cdff0176",
                _TRUSTLET + "ratings_data.txt.bz2",
            ),
            File(
                "trust_data.txt.bz2",
                "c31e4eaaf36ee6c9344372b362126ff289d90866b16344425d645332b8e57599",
                _TRUSTLET + "trust_data.txt.bz2",
            ),
        ),
    ),
    "ciao": PublicSet(
        "282,650 product ratings and 111,781 trust links",
        "Tang, Gao and Liu 2012; no licence is stated",
        (
            File(
                "ciao.zip",
                "dee78c18b4a0843791e82b522f632a1166296e6048537b13b18c281a12e8f741",
                "https://www.cse.msu.edu/~tangjili/datasetcode/ciao.zip",
            ),
        ),
    ),
    "filmtrust": PublicSet(
        "35,494 film ratings and 1,853 trust links",
        "Guo, Zhang and Yorke-Smith 2013; a citation is requested",
        (
            File(
                "ratings.txt",
                "241167424e24d588e8871d68641e94ead98d5b3a4f0db01ef3181a74ad35e7a1",
                _FILMTRUST,
                inside=True,
            ),
            File(
                "trust.txt",
                "64573a033add72b988a0fb140fdbc0ad3464cb9821f940007aff6fda44b09603",
                _FILMTRUST,
                inside=True,
            ),
        ),
    ),
    "lastfm": PublicSet(
        "92,834 play counts and 25,434 friend links",
        "Last.fm; Cantador, Brusilovsky and Kuflik 2011; non-commercial use only",
        (
            File(
                "user_artists.dat",
                "254272fa721c3935e8be286d28c051b206844307128698ab4eaa41d483379416",
                _LASTFM,
                inside=True,
            ),
            File(
                "user_friends.dat",
                "0360883a3557776e04fdebda851f2e5dd23e796cad7059b968acdebd528d13fa",
                _LASTFM,
                inside=True,
            ),
            File(
                "artists.dat",
                "c173881362c6b28551368fecb3c0be5a6a30a6cd859e1f5775413dfe46d48648",
                _LASTFM,
                inside=True,
            ),
        ),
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
    paths = [Path(folder or "", name, file.name).expanduser() for file in SETS[name].files]
    return paths if folder and all(path.is_file() for path in paths) else None


def _downloaded(name: str) -> list[Path]:
    """Fetch what the cache lacks. A file takes its name only once it has passed its check."""
    folder = Path(pooch.os_cache("heedful"), name)
    files = SETS[name].files
    missing = [file for file in files if not (folder / file.name).is_file()]
    for url in dict.fromkeys(file.url for file in missing):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder) as download:
                pooch.HTTPDownloader(timeout=30)(url, download, None)
                download.seek(0)
                content = download.read()
        except OSError as error:
            raise HeedfulError(
                f"cannot download {url} ({type(error).__name__}); get a copy elsewhere, and put "
                f"{listed([file.name for file in files])} in {folder}, or in a folder called "
                f"{name} under the one that HEEDFUL_DATA names"
            ) from error
        for file in missing:
            if file.url == url:
                _keep(
                    file, unpacked(content, url, file.name)[:] if file.inside else content, folder
                )
    return [folder / file.name for file in files]


def _keep(file: File, content: bytes, folder: Path) -> None:
    # The digests of text files are taken with Unix line ends, whichever the zip uses.
    content = content.replace(b"\r\n", b"\n") if file.inside else content
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise HeedfulError(
            f"{file.name} is not the file that was expected (its SHA-256 differs), "
            f"so it was not kept; try again, or put a copy that you trust in {folder}",
            source=file.url,
        )
    with replacing(folder / file.name) as kept:
        kept.write(content)
