"""Real services on loopback, in a thread or in a process, and events to send them."""

import multiprocessing
import os
import socket
import threading
import time
import uuid

import httpx

from heedful.cli.main import build
from heedful.service.http.keys import key_digest
from heedful.service.server import address, bind, prepare
from heedful.service.worker import Settings

KEY = "key-for-tests"


class Client(httpx.Client):
    def __init__(self, url, key=KEY):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)

    def read(self, route, **query):
        return answered(self.get(f"/v1/{route}", params=query))

    def ask(self, route, **body):
        return answered(self.post(f"/v1/{route}", json=body))

    def tell(self, *events):
        return answered(self.post("/v1/events", json=list(events)))

    def erase(self, user):
        return answered(self.delete("/v1/users", params={"user": user}))

    def listed(self, user, **query):
        return [each["item"] for each in self.read("recommendations", user=user, **query)["items"]]

    def ratings(self, user):
        return {each["item"]: each["rating"] for each in self.read("history", user=user)["ratings"]}

    def lineage(self):
        return self.read("model")["lineage"]


class Service(Client):
    """A service in a thread of this process, and a client of it."""

    def __init__(self, model, db=None, **settings):
        self.listener = bind("127.0.0.1", 0)
        self.server, self.worker = prepare(
            Settings(model, key_digest(KEY.encode()), db, **{"refit": False} | settings),
            self.listener,
        )
        self.thread = threading.Thread(target=self.server.run, args=[[self.listener]], daemon=True)
        self.thread.start()
        super().__init__(address(self.listener))
        answered(self.get("/readyz"))

    def stop(self):
        self.close()
        self.worker.stop()
        self.thread.join(120)
        self.listener.close()
        assert not self.thread.is_alive()
        assert not self.worker.failed


def start_process(*arguments):
    """`heedful serve` in a process of its own, forked with the libraries already imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.service.preloaded", "psycopg", "pytest", __name__])
    process = context.Process(target=_command, args=[["serve", *map(str, arguments)]])
    process.start()
    return process


def _command(arguments):
    os.environ["HEEDFUL_API_KEY"] = KEY
    build()(arguments)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def answered(response):
    assert response.status_code == 200, response.text
    return response.json()


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)


def is_ready(client):
    try:
        return client.get("/readyz").status_code == 200
    except httpx.TransportError:
        return False


def event(type, **fields):
    return {"id": str(uuid.uuid4()), "type": type, **fields}


def rating(user, item, value=5, **more):
    return event("rating", user=user, item=item, rating=value, **more)


def follow(user, target, type="follow"):
    return event(type, user=user, target=target)


def item(item, title=None, **attributes):
    return event("item", item=item, title=title, attributes=attributes)


def choice(user, shown, chosen):
    return event("choice", user=user, shown=shown, chosen=chosen)
