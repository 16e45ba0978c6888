"""Running the command line: in this process, as a process of its own, or on a terminal."""

import csv
import io
import os
import pty
import subprocess
import sys
from contextlib import suppress

from typer.testing import CliRunner

from heedful.cli.main import build


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(build(), [str(part) for part in arguments], **options)
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


def rows(*arguments, **options):
    return list(csv.DictReader(io.StringIO(run(*arguments, **options).stdout)))


def refusal(*arguments):
    """The one message of a command that must fail."""
    result = run(*arguments, status=2)
    assert result.stdout == ""
    return result.stderr.splitlines()[-1]


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, "-m", "heedful", *map(str, arguments)], **options)


def on_terminal(*arguments):
    """All that a terminal is sent."""
    ours, theirs = pty.openpty()
    settings = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = start(*arguments, stdout=theirs, stderr=theirs, env=settings)
    os.close(theirs)
    sent = b""
    with suppress(OSError):  # How a terminal reports that the other end has closed.
        while chunk := os.read(ours, 65536):
            sent += chunk
    os.close(ours)
    assert process.wait() == 0, sent
    return sent.decode()
