"""The files through which a monitor learns how a rebuild ended."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from distembed.releases.configuration import Monitor
from distembed.store.location import Location

# The ways in which a rebuild can end.
_STATUSES = ("published", "unchanged", "refused", "failed")


def write_monitor_files(
    monitor: Monitor, summary: Mapping[str, Any], storage_options: Mapping[str, Any] | None
) -> None:
    """Write a rebuild's summary to the files that the `[monitor]` table names."""
    if monitor.summary:
        text = json.dumps(summary, indent=2) + "\n"
        Location.of(monitor.summary, storage_options).write(text.encode())
    if monitor.prometheus:
        Location.of(monitor.prometheus, storage_options).write(_prometheus_metrics(summary))


def _prometheus_metrics(summary: Mapping[str, Any]) -> bytes:
    """Return the summary as gauges in Prometheus's text format, labelled with the collection."""
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()
    collection = summary["collection"]

    def gauge(name: str, description: str, value: float | None) -> None:
        metric = Gauge(f"distembed_{name}", description, ["collection"], registry=registry)
        if value is not None:
            metric.labels(collection).set(value)

    def gauges(name: str, description: str, label: str, values: Mapping[str, float | None]) -> None:
        metric = Gauge(f"distembed_{name}", description, ["collection", label], registry=registry)
        for label_value, value in values.items():
            if value is not None:
                metric.labels(collection, label_value).set(value)

    ended_as = {status: status == summary["status"] for status in _STATUSES}
    gauges("rebuild_status", "How the last run ended.", "status", ended_as)
    gauge("rebuild_timestamp_seconds", "When the last run ended.", _unix_time(summary["finished"]))
    gauge("rebuild_duration_seconds", "How long the last run took.", summary["seconds"])

    current = summary["current"]
    if current:
        gauge("release_number", "The current release.", current["number"])
        gauge("release_timestamp_seconds", "When it was made.", _unix_time(current["created"]))
        gauge("release_tokens", "The tokens of its corpus.", current["tokens"])
        gauge("release_tokens_since_fit", "Those from updates.", current["tokens_since_fit"])
        gauge("release_words", "The words that have vectors.", current["words"])
        gauge("release_line", "The first release that it is aligned with.", current["line"])
        gauge("release_median_cosine", "Its likeness to the one before.", current["median_cosine"])
        gauges("release_score", "Its score on each gate's file.", "file", current["scores"])
    return generate_latest(registry)


def _unix_time(iso_time: str) -> float:
    return datetime.fromisoformat(iso_time).timestamp()
