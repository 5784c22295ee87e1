"""Grouping a long table under a memory limit.

python -m tests.benchmarks.grouping [EVENTS], when idle.

The events are in random order, so every group spans the whole file. One user has a tenth of all.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from tests.benchmarks import workloads

ITEMS = 100_000
EVENTS_PER_USER = 25
ROW_GROUP = 1_000_000

# The stages of a build, up to the grouped lines.
GROUP = """
import sys
from distembed.config import BuildOptions, Resources
from distembed.corpus.given_texts import find_sources
from distembed.runtime.runner import open_runner
from distembed.store.location import Location
from distembed.words.pipeline import reading_stages

table, model, report = sys.argv[1:]
options = BuildOptions.pick({"recipe": "items", "group_by": "user", "order_by": "time"})
with open_runner(Location.of(model), Resources(memory="2GB"), False) as runner:
    stages = runner.run(reading_stages(find_sources(table, None), options))
with open(report, "w") as file:
    for name, stage in stages.items():
        record = stage.record
        print(name, record["summary"], record["seconds"], record["usage"], file=file)
"""


def write_events(path, count):
    generator = np.random.default_rng(0)
    schema = pyarrow.schema({"user": "int64", "item": "int64", "time": pyarrow.timestamp("s")})
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for start in range(0, count, ROW_GROUP):
            rows = min(ROW_GROUP, count - start)
            users = generator.integers(count // EVENTS_PER_USER, size=rows)
            users[generator.random(rows) < 0.1] = 0
            items = (ITEMS ** generator.random(rows)).astype(np.int64)
            times = generator.integers(1_700_000_000, 1_730_000_000, rows)
            writer.write_table(pyarrow.table([users, items, times], schema=schema))


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 50_000_000
    with tempfile.TemporaryDirectory() as temporary:
        table, model, report = (Path(temporary) / name for name in ("a.parquet", "m", "report"))
        write_events(table, count)
        seconds, peak = workloads.measure("-c", GROUP, table, model, report)
        print(report.read_text())
    row = [f"{count:,}", f"{seconds:.0f} s", f"{peak / 1e9:.2f} GB"]
    workloads.print_markdown(["Events", "Time", "Peak memory"], [row])


if __name__ == "__main__":
    main()
