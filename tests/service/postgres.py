"""A throwaway PostgreSQL cluster on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

lazy import psycopg


def binaries():
    """The folder of the server's programs: on PATH, or where Debian puts them."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="heedful-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        self.password = secrets.token_hex(8)
        (self.folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(self.folder, self.user)
            shutil.chown(self.folder / "password", self.user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", "-U", "tester", "-A", "password", "--pwfile", "password", "--no-sync")
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -F -c unix_socket_directories=''"
        self._run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, name="postgres"):
        return f"postgresql://tester:{self.password}@127.0.0.1:{self.port}/{name}"

    def execute(self, *statements):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self.user, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
