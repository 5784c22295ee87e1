"""The files through which a monitor learns how a rebuild ended."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from distembed.releases.configuration import Monitor
from distembed.store.location import Location

STATUSES = ("published", "unchanged", "refused", "failed")


def write_monitor_files(monitor: Monitor, summary: Mapping[str, Any], storage_options: Any) -> None:
    if monitor.summary:
        text = json.dumps(summary, indent=2) + "\n"
        Location.of(monitor.summary, storage_options).write(text.encode())
    if monitor.prometheus:
        Location.of(monitor.prometheus, storage_options).write(_metrics(summary))


def _metrics(summary: Mapping[str, Any]) -> bytes:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry, current = CollectorRegistry(), summary["current"] or {}

    def gauge(name: str, text: str, values: Any, label: str | None = None) -> None:
        metric = Gauge(
            f"distembed_{name}", text, ["collection", *filter(None, [label])], registry=registry
        )
        for key, value in values.items() if label else [(None, values)]:
            if value is not None:
                metric.labels(summary["collection"], *filter(None, [key])).set(value)

    ended = {status: status == summary["status"] for status in STATUSES}
    gauge("rebuild_status", "How the last run ended.", ended, "status")
    gauge("rebuild_timestamp_seconds", "When the last run ended.", _seconds(summary["finished"]))
    gauge("rebuild_duration_seconds", "How long the last run took.", summary["seconds"])
    if current:
        gauge("release_number", "The current release.", current["number"])
        gauge("release_timestamp_seconds", "When it was made.", _seconds(current["created"]))
        gauge("release_tokens", "The tokens of its corpus.", current["tokens"])
        gauge("release_words", "The words that have vectors.", current["words"])
        gauge("release_line", "The first release that it is aligned with.", current["line"])
        gauge("release_median_cosine", "Its likeness to the one before.", current["median_cosine"])
        gauge("release_score", "Its score on each gate's file.", current["scores"], "file")
    return generate_latest(registry)


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
