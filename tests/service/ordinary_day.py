"""A seeded mix of all that an operator does, beside a plain record of what should be served."""

import random
import shutil
import threading
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field

import httpx
import polars as pl

from tests.cli.running import run
from tests.service.running import Client, event, eventually, free_port, is_ready, start_process

PEOPLE, ITEMS = [f"person-{n}" for n in range(5)], [f"s{n}" for n in range(5)]
STEPS = (
    *("events", "events", "events", "resend", "update", "export", "fit", "refit", "prune"),
    *("erase", "forget", "backup", "restore", "kill", "restart"),
)


@dataclass
class Oracle:
    plays: list = field(default_factory=list)
    follows: set = field(default_factory=set)
    prices: dict = field(default_factory=dict)
    hidden: set = field(default_factory=set)
    sent: list = field(default_factory=list)

    def take(self, e):
        match e["type"]:
            case "rating":
                self.plays.append((e["user"], e["item"], e["rating"], e.get("time")))
            case "retract":
                self.plays = [row for row in self.plays if row[:2] != (e["user"], e["item"])]
            case "follow":
                self.follows.add((e["user"], e["target"]))
            case "unfollow":
                self.follows.discard((e["user"], e["target"]))
            case "item":
                self.prices[e["item"]] = e["attributes"]["price"]
            case "hide":
                self.hidden.add(e["item"])
            case "show":
                self.hidden.discard(e["item"])

    def erase(self, user):
        self.plays = [row for row in self.plays if row[0] != user]
        self.follows = {pair for pair in self.follows if user not in pair}


class Day:
    """The site counts plays, so that an event that was lost or doubled shows."""

    def __init__(self, folder, db, seed, timed):
        self.folder, self.model, self.timed = folder, folder / "site.heedful", timed
        self.db, self.draw, self.clock = ["--db", db] if db else [], random.Random(seed), 16 * 10**8
        self.oracle, self.saved, self.pruned = Oracle(), None, False
        self.client, self.process = Client(f"http://127.0.0.1:{free_port()}"), None

    def live(self, rounds):
        """Each round takes every step, in a new order. Returns how often each was taken."""
        done = []
        self.oracle.prices = {item: 100 + n for n, item in enumerate(ITEMS)}
        self.oracle.follows = {("founder", "partner")}
        for user in "founder", "partner", *PEOPLE[:3]:
            self.oracle.take(
                {"type": "rating", "user": user, "item": "s0", "rating": 20, **self.now()}
            )
        try:
            self.fit()
            self.start()
            for step in (s for _ in range(rounds) for s in self.draw.sample(STEPS, len(STEPS))):
                done.append(step)
                getattr(self, step)()
                self.compare(done)
        finally:
            self.client.close()
            self.stop("kill")
        return Counter(done)

    def compare(self, done):
        for user in PEOPLE:
            held, plays = self.client.read("history", user=user), Counter()
            for _, item, count, _ in (row for row in self.oracle.plays if row[0] == user):
                plays[item] += count
            assert {each["item"]: each["rating"] for each in held["ratings"]} == plays, done
            assert set(held["follows"]) == {b for a, b in self.oracle.follows if a == user}, done
        listed = self.client.ask("recommendations", user="nobody", details=True)["items"]
        shown = {i: price for i, price in self.oracle.prices.items() if i not in self.oracle.hidden}
        assert {each["item"]: each["attributes"]["price"] for each in listed} == shown, done

    def now(self):
        self.clock += 100
        return {"time": self.clock} if self.timed else {}

    def any_event(
        self, kinds=("rating",) * 6 + ("retract", "follow", "unfollow", "item", "hide", "show")
    ):
        kind, item = self.draw.choice(kinds), self.draw.choice(ITEMS)
        user, target = self.draw.sample(PEOPLE, 2)
        fields = {
            "rating": {"user": user, "item": item, "rating": self.draw.randint(1, 9)},
            "retract": {"user": user, "item": item},
            "item": {"item": item, "attributes": {"price": self.draw.randint(2, 500)}},
        } | {name: {"user": user, "target": target} for name in ("follow", "unfollow")}
        return event(kind, **fields.get(kind, {"item": item}), **self.now())

    def new_batch(self):
        batch = [self.any_event() for _ in range(self.draw.randint(4, 12))]
        for each in batch:
            self.oracle.take(each)
        self.oracle.sent.append(batch)
        return batch

    def table(self, name, rows, *columns):
        frame = pl.DataFrame(list(rows), columns, orient="row")
        frame.drop([] if self.timed else ["time"], strict=False).write_csv(self.folder / name)
        return self.folder / name

    def start(self):
        port = self.client.base_url.port
        self.process = start_process(self.model, "--port", port, "--no-refit", *self.db)
        eventually(lambda: is_ready(self.client) or not self.process.is_alive(), 600)
        assert self.process.is_alive()

    def stop(self, how):
        if self.process is not None:
            getattr(self.process, how)()
            self.process.join()

    def events(self):
        batch = self.new_batch()
        assert self.client.tell(*batch)["accepted"] == len(batch)

    def resend(self):
        for batch in self.draw.sample(self.oracle.sent, min(len(self.oracle.sent), 4)):
            assert self.client.tell(*batch)["accepted"] == 0

    def update(self):
        rated, priced, left = (self.any_event([kind]) for kind in ("rating", "item", "unfollow"))
        for each in rated, priced, left:
            self.oracle.take(each)
        price = priced["item"], priced["attributes"]["price"]
        run(
            *("update", self.model, *self.db, *["--lacks-events"] * self.pruned, "--ratings"),
            self.table("more.csv", self.oracle.plays[-1:], "user", "item", "plays", "time"),
            *("--items", self.table("prices.csv", [price], "item", "price"), "--unfollows"),
            self.table("left.csv", [(left["user"], left["target"])], "user", "target"),
        )

    def export(self):
        shutil.rmtree(out := self.folder / "export", ignore_errors=True)
        run("events", self.model, "-o", out, *self.db)
        if (out / "ratings.csv").exists():
            said = run("update", self.model, "--ratings", out / "ratings.csv", *self.db).stderr
            assert "no change" in said

    def fit(self):
        oracle, served = self.oracle, self.process is not None
        run(
            *("fit", self.table("dump.csv", oracle.plays, "user", "item", "plays", "time")),
            *("--follows", self.table("follows.csv", sorted(oracle.follows), "user", "target")),
            *("--items", self.table("items.csv", oracle.prices.items(), "item", "price")),
            *("--model", "popular", "-o", self.model, *self.db * served),
            *["--holds-events"] * (served and (self.pruned or not self.timed)),
        )

    def refit(self):
        run("refit", self.model, *self.db)

    def prune(self):
        run("prune", self.model, "--older-than", 0, *self.db)
        self.pruned = True

    def erase(self, by_command=False):
        user = self.draw.choice(PEOPLE)
        run("forget", self.model, "-u", user, *self.db) if by_command else self.client.erase(user)
        for oracle in filter(None, (self.oracle, self.saved)):
            oracle.erase(user)
        for path in self.folder.glob("site.heedful*"):
            with suppress(FileNotFoundError):
                assert user.encode() not in path.read_bytes(), path

    def forget(self):
        self.erase(by_command=True)

    def backup(self):
        run("backup", self.model, "-o", self.folder / "backup", "--force", *self.db)
        self.saved = deepcopy(self.oracle)

    def restore(self):
        if self.saved is None:
            self.backup()
            self.events()
        self.stop("kill")
        run("restore", self.folder / "backup", "-o", self.model, "--force", *self.db)
        self.oracle = deepcopy(self.saved)
        self.start()

    def kill(self):
        """In the middle of a batch, which is then sent again."""
        batch, killer = (
            self.new_batch(),
            threading.Timer(self.draw.uniform(0, 0.02), self.process.kill),
        )
        killer.start()
        with suppress(httpx.TransportError):
            self.client.tell(*batch)
        killer.join()
        self.restart()
        assert self.client.tell(*batch)["accepted"] in (0, len(batch))

    def restart(self):
        self.stop("terminate")
        self.start()
