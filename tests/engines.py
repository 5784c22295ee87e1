"""Running graphs outside a build."""

from contextlib import contextmanager

from distembed.config import Workers
from distembed.runtime.connection import open_engine
from distembed.runtime.memory import MemoryNeed
from distembed.runtime.progress import StageProgress
from distembed.runtime.stage_context import StageContext
from distembed.store.location import Location


@contextmanager
def open_work(folder, **resources):
    with open_engine(Workers(**resources)) as engine:
        yield StageContext(
            engine, StageProgress("test", None), MemoryNeed(), *[Location.of(folder)] * 2
        )
