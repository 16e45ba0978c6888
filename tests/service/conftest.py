import shutil
import signal

import pytest

import heedful as hf
from heedful.recommender.recommender import Recommender
from tests.service import postgres
from tests.service.running import Service

WARMED = set()


@pytest.fixture(autouse=True)
def no_hanging(monkeypatch):
    """`heedful serve` in this process ends where it would start to listen, and any wait ends."""
    monkeypatch.setattr("heedful.cli.commands.serve.serve", lambda *_: None)
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hung"))
    signal.alarm(900)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture(autouse=True)
def patient_followers(monkeypatch):
    """On a busy machine a replica would take a slow database for a lost one, and serve old data."""
    monkeypatch.setattr("heedful.service.log.follower._PROBE_SECONDS", 30)
    monkeypatch.setattr("heedful.service.log.follower._CATCH_UP_SECONDS", 30)


@pytest.fixture(autouse=True)
def warm_once(monkeypatch):
    """Kernels stay loaded in this process, so one rehearsal for each kind of model is enough."""
    warm = Recommender.warm

    def once(rec):
        facts = rec.summary()
        kind = *map(facts.get, ("model", "fitted", "times", "feedback")), bool(facts["attributes"])
        if kind not in WARMED:
            warm(rec)
            WARMED.add(kind)

    monkeypatch.setattr(Recommender, "warm", once)


@pytest.fixture(scope="session")
def cluster():
    pytest.importorskip("psycopg")
    if postgres.binaries() is None:
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    cluster = postgres.Cluster()
    yield cluster
    cluster.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, monkeypatch):
    """A `--db` for each database. SQLite's is the default."""
    if request.param == "sqlite":
        return None
    cluster = request.getfixturevalue("cluster")
    monkeypatch.setenv("PGPASSWORD", cluster.password)
    return cluster.new_database()


@pytest.fixture(scope="session")
def stays_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("stays") / "site.heedful"
    hf.fit(hf.example(), hf.HTPF(iterations=20), threads=1).save(path)
    return path


@pytest.fixture
def stays(stays_file, tmp_path):
    """The example, with stars, follows, attributes and profiles."""
    return shutil.copyfile(stays_file, tmp_path / "site.heedful")


@pytest.fixture
def play_rows():
    return [
        {"user": f"u{u}", "item": f"s{(u + s) % 9}", "plays": 1} for u in range(9) for s in (0, 1)
    ]


@pytest.fixture
def plays(tmp_path, play_rows):
    """A tiny model of counts. They add up, so an event that was applied twice would show."""
    hf.fit(play_rows, "popular").save(tmp_path / "plays.heedful")
    return tmp_path / "plays.heedful"


@pytest.fixture
def serve():
    """Starts services, and stops those that the test leaves running."""
    started = []
    yield lambda *given, **settings: started.append(Service(*given, **settings)) or started[-1]
    for service in started:
        service.stop()


@pytest.fixture(scope="module")
def shared(stays_file, tmp_path_factory):
    """One service on the example for a whole module."""
    service = Service(
        shutil.copyfile(stays_file, tmp_path_factory.mktemp("shared") / "site.heedful")
    )
    yield service
    service.stop()
