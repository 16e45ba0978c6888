"""Prometheus metrics, and the summary of them that the page shows."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from heedful.service.log.follower import Follower

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_CPU = "process_cpu_seconds"
_CPU_EVERY = 100
_OUTCOMES = {
    "people": "People who were shown a list.",
    "lists": "Lists that were shown.",
    "clicks": "Lists that were chosen from.",
    "purchases": "Purchases after a list.",
}


class Metrics:
    """Counts cover all of a server's workers. Gauges are those of the worker that answers."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self.registry = follower, CollectorRegistry()
        own = None if SHARED_FOLDER in os.environ else self.registry
        if own is None:
            MultiProcessCollector(self.registry)
        self._process = ProcessCollector(registry=None)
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
        # The library's own figure is one worker's, so it would fall when another one answered.
        self._cpu = Counter(_CPU, "CPU time of all the workers.", registry=own)
        self._cpu_counted, self._requests = 0.0, 0

    def count_events(self, accepted: int, duplicates: int) -> None:
        self._accepted.inc(accepted)
        self._duplicates.inc(duplicates)

    def observe(self, route: str, status: int, seconds: float) -> None:
        series = self._series.get((route, status))
        if series is None:
            series = self._series[route, status] = self._seconds.labels(route, status)
        series.observe(seconds)
        self._requests += 1
        if not self._requests % _CPU_EVERY:
            self._count_cpu()

    def text(self, refits: dict[str, Any], outcomes: Sequence[dict[str, Any]]) -> bytes:
        """Everything, in Prometheus's format."""
        self._count_cpu()
        families = [
            *self.registry.collect(),
            *(family for family in self._process.collect() if family.name != _CPU),
            *self._gauges(refits),
            *_refit_families(refits),
            *_outcome_families(outcomes),
        ]
        collected: Any = SimpleNamespace(collect=lambda: families)
        return generate_latest(collected)

    def _count_cpu(self) -> None:
        used = max(time.process_time(), self._cpu_counted)
        self._cpu.inc(used - self._cpu_counted)
        self._cpu_counted = used

    def _gauges(self, refits: dict[str, Any]) -> Iterator[Metric]:
        follower, replica = self._follower, self._follower.replica
        for name, meaning, value in (
            ("database_up", "1 if the database answers and takes writes.", follower.database_up),
            ("log_position", "The last event applied.", replica.position),
            ("log_lag", "Stored events not yet applied.", max(follower.head - replica.position, 0)),
            ("events_passed_over", "Stored events that do not fit the model.", replica.passed_over),
            ("events_set_aside", "Stored events that keep failing.", len(replica.set_aside)),
            ("replay_seconds", "Time spent on events since the snapshot.", replica.replay_seconds),
            ("model_age_seconds", "Time since the model was fitted.", refits["age_seconds"]),
            ("events_since_fit", "Events taken in since then.", refits["events_since_fit"]),
            ("refit_running", "1 while a refit runs.", refits["running"]),
        ):
            if value is not None:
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


def _refit_families(refits: dict[str, Any]) -> tuple[Metric, Metric]:
    counts = CounterMetricFamily("heedful_refits", "Refits so far.", labels=["outcome"])
    last = GaugeMetricFamily("heedful_last_refit", "1 for how it ended.", labels=["outcome"])
    for outcome, count in refits["counts"].items():
        counts.add_metric([outcome], count)
        last.add_metric([outcome], outcome == (refits["last"] or {}).get("outcome"))
    return counts, last


def _outcome_families(reports: Sequence[dict[str, Any]]) -> Iterator[Metric]:
    arms = [([arm["arm"], str(each["days"])], arm) for each in reports for arm in each["arms"]]
    for name, meaning in _OUTCOMES.items():
        family = GaugeMetricFamily(f"heedful_outcome_{name}", meaning, labels=["arm", "days"])
        for labels, arm in arms:
            family.add_metric(labels, arm[name])
        yield family
    for name in "click_rate", "purchases_per_person":
        meaning, names = "Its mean and its 95% interval.", ["arm", "days", "bound"]
        family = GaugeMetricFamily(f"heedful_outcome_{name}", meaning, labels=names)
        for labels, arm in arms:
            for bound, value in arm[name].items():
                if value is not None:
                    family.add_metric([*labels, bound], value)
        yield family
    if reports:
        meaning = "1 if two arms differ by more than chance."
        yield GaugeMetricFamily("heedful_outcome_difference_real", meaning, reports[-1]["real"])
