"""The Dockerfile's command and health check, with the compose file's settings, in no container."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.service.running import Client, eventually, free_port, rating, start_process

ROOT = Path(__file__).parents[2]


def test_the_images_command_serves_a_new_site_on_the_compose_files_database(cluster, tmp_path):
    port, steps = free_port(), (ROOT / "Dockerfile").read_text()
    steps = steps.replace("8000", str(port)).replace("0.0.0.0", "127.0.0.1")
    check, command = (json.loads(found) for found in re.findall(r"CMD (\[.*\])", steps))
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    ours, theirs = (services[name]["environment"] for name in ("heedful", "db"))
    assert ours["PGPASSWORD"] == theirs["POSTGRES_PASSWORD"]
    user, name = theirs["POSTGRES_USER"], theirs["POSTGRES_DB"]
    cluster.execute(f"CREATE USER {user} PASSWORD 'word'", f"CREATE DATABASE {name} OWNER {user}")
    db = ours["HEEDFUL_DB"].replace("@db/", f":word@127.0.0.1:{cluster.port}/")

    assert command[0] == "serve"
    process = start_process(tmp_path / command[1], *command[2:], "--db", db)
    try:

        def healthy():
            return not subprocess.call([sys.executable, *check[1:]], stderr=subprocess.DEVNULL)

        eventually(lambda: healthy() or not process.is_alive(), 900)
        with Client(f"http://127.0.0.1:{port}") as client:
            client.tell(rating("ann", "h7"))
            assert client.listed("bob") == ["h7"]
    finally:
        process.terminate()
        process.join()
    assert process.exitcode == 0
