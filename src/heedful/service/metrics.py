"""Prometheus metrics, and the summary of them that the page shows."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from heedful.service.log.follower import Follower

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics(Collector):
    """Counts cover all of a server's workers. Gauges are those of the worker that answers."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self.registry = follower, CollectorRegistry()
        own = None if SHARED_FOLDER in os.environ else self.registry
        if own is None:
            MultiProcessCollector(self.registry)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        self._seconds = Histogram(
            "heedful_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=own,
        )
        self._series: dict[tuple[str, int], Any] = {}
        events = Counter("heedful_events", "Events acknowledged.", ["outcome"], registry=own)
        self._accepted, self._duplicates = map(events.labels, ("accepted", "duplicate"))

    def count_events(self, accepted: int, duplicates: int) -> None:
        self._accepted.inc(accepted)
        self._duplicates.inc(duplicates)

    def observe(self, route: str, status: int, seconds: float) -> None:
        series = self._series.get((route, status))
        if series is None:
            series = self._series[route, status] = self._seconds.labels(route, status)
        series.observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        follower, replica = self._follower, self._follower.replica
        for name, meaning, value in (
            ("database_up", "1 if the database answers.", follower.database_up),
            ("log_position", "The last event applied.", replica.position),
            ("log_lag", "Stored events not yet applied.", max(follower.head - replica.position, 0)),
            ("events_passed_over", "Stored events that do not fit the model.", replica.passed_over),
            ("events_set_aside", "Stored events that keep failing.", len(replica.set_aside)),
            ("replay_seconds", "Time spent on events since the snapshot.", replica.replay_seconds),
        ):
            yield GaugeMetricFamily(f"heedful_{name}", meaning, float(value))

    def traffic(self) -> list[dict[str, Any]]:
        """For each route: its requests, those refused and failed, and their mean and 99% times."""
        totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for family in self.registry.collect():
            for sample in family.samples if family.name == "heedful_request_seconds" else ():
                total, part = totals[sample.labels["route"]], sample.name.rpartition("_")[2]
                total[sample.labels.get("le", part)] += sample.value
                if part == "count":
                    total[f"{sample.labels['status'][0]}xx"] += sample.value
        return [
            {
                "route": route,
                "requests": int(total["count"]),
                "refused": int(total["4xx"]),
                "failed": int(total["5xx"]),
                "mean_ms": 1000 * total["sum"] / total["count"],
                "p99_within_ms": next(
                    (1000 * b for b in _BUCKETS if total[str(float(b))] >= 0.99 * total["count"]),
                    None,
                ),
            }
            for route, total in sorted(totals.items(), key=lambda pair: -pair[1]["count"])
            if total["count"]
        ]
