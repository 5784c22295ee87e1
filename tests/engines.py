"""Running graphs outside a build."""

from contextlib import contextmanager

from distembed.config import Workers
from distembed.runtime.budget import Need
from distembed.runtime.connection import open_engine
from distembed.runtime.progress import StageProgress
from distembed.runtime.work import Work
from distembed.store.location import Location


@contextmanager
def open_work(folder, **resources):
    with open_engine(Workers(**resources)) as engine:
        yield Work(engine, StageProgress("test", None), Need(), *[Location.of(folder)] * 2)
