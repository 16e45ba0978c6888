"""A worker goes on with its batch after the client has stopped waiting for it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import pytest

from heedful import HeedfulError
from heedful.cluster.folders import part_name, replacing_folder
from heedful.files import replacing

ROUNDS = 40


def write(folder, number):
    with replacing(folder / part_name(number)) as file:
        file.write(b"whole")


@contextmanager
def late_writers():
    """A function that sets two threads writing a folder's first parts over and over."""
    over = Event()

    def rewrite(folder, number):
        with suppress(HeedfulError):
            while not over.is_set():
                write(folder, number)

    with ThreadPoolExecutor(2) as pool:
        try:
            yield lambda folder: [pool.submit(rewrite, folder, number) for number in range(2)]
        finally:
            over.set()


def fill(draft, start):
    start(draft.inbox)
    for number in range(8):
        write(draft.inbox, number)
        draft.accept(number)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_late_writers_leave_nothing_after_a_failure(tmp_path):
    def interrupted(start):
        with replacing_folder(tmp_path / "lists") as draft:
            fill(draft, start)
            raise KeyboardInterrupt

    for _ in range(ROUNDS):
        with late_writers() as start, pytest.raises(KeyboardInterrupt):
            interrupted(start)
        assert not list(tmp_path.iterdir())


def test_late_writers_leave_nothing_among_finished_parts(tmp_path):
    for _ in range(ROUNDS):
        with late_writers() as start, replacing_folder(tmp_path / "lists") as draft:
            fill(draft, start)
        assert contents(tmp_path / "lists") == {part_name(number): b"whole" for number in range(8)}
        assert list(tmp_path.iterdir()) == [tmp_path / "lists"]
