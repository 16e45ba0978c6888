"""The public sets, from a folder and from a server on loopback."""

import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest

import heedful as hf
from heedful.data.io import public
from tests.data.plain import follows_of, ratings_of, refusal

FILES = {"ratings.txt": b"1 2 4\n", "trust.txt": b"1 3 1\n", "names.txt": b"id,name\n2,Two\n"}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """One set in a zip, tiny, and as loose files. Gives the folder and the requests."""
    site, requests = tmp_path / "site", []
    site.mkdir()
    with zipfile.ZipFile(site / "tiny.zip", "w") as archive:
        for name in FILES:
            (site / name).write_bytes(FILES[name])
            archive.writestr(f"tiny/{name}", FILES[name].replace(b"\n", b"\r\n"))

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=site))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    sources = {"tiny": url + "tiny.zip", "loose": url}
    sets = {name: public.PublicSet("", "its credit", at, digests) for name, at in sources.items()}
    monkeypatch.setattr(public, "SETS", sets)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HEEDFUL_DATA", str(tmp_path / "data"))
    yield site, requests
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("name", "fetched"), [("tiny", ["tiny.zip"]), ("loose", FILES)])
def test_a_set_is_downloaded_once(served, name, fetched):
    for _ in range(2):
        data = hf.public_data(name)
        assert (ratings_of(data), follows_of(data)) == ({("1", "2"): 4}, {("1", "3")})
        assert data.catalogue.titles == ["Two"]
        assert "its credit" in str(data.report)
    assert served[1] == [f"/{file}" for file in fetched]


def test_a_set_in_the_data_folder_is_not_downloaded(served, tmp_path):
    (folder := tmp_path / "data" / "tiny").mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    assert hf.public_data("tiny").ratings.nnz == 1
    assert served[1] == []


def test_a_changed_download_is_not_kept(served, tmp_path):
    (served[0] / "names.txt").write_text("id,name\n2,Other\n")
    assert "SHA-256 differs" in refusal(hf.public_data, "loose")
    kept = {path.name for path in (tmp_path / "cache" / "loose").iterdir()}
    assert kept == {"ratings.txt", "trust.txt"}


def test_a_failed_download_says_what_to_do(served):
    (served[0] / "tiny.zip").unlink()
    assert "HEEDFUL_DATA" in refusal(hf.public_data, "tiny")
    assert 'the sets are "tiny"' in refusal(hf.public_data, "huge")


@pytest.mark.parametrize(
    ("name", "rows", "items", "follows", "feedback"),
    [
        ("epinions", 664_824, 139_738, 487_183, "stars out of 5"),
        ("ciao", 284_086, 105_114, 111_781, "stars out of 5"),
        ("filmtrust", 35_497, 2071, 1853, "stars out of 4, with halves"),
        ("lastfm", 92_834, 17_632, 25_434, "counts"),
    ],
)
def test_each_set_has_its_published_size(public_folder, name, rows, items, follows, feedback):
    entry = public.SETS[name]
    for file, digest in entry.files.items():
        content = (public_folder / name / file).read_bytes()
        content = content.replace(b"\r\n", b"\n") if entry.url.endswith(".zip") else content
        assert hashlib.sha256(content).hexdigest() == digest
    report = hf.public_data(name).report
    assert (report.rows, report.items, report.feedback) == (rows, items, feedback)
    assert report.follows + report.self_follows == follows
    assert f"{report.ratings:,} " in public.SETS[name].about
