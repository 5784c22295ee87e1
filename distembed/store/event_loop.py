"""Running zarr's asynchronous interface on the thread that calls it.

Zarr's blocking interface sends every call in the process to one shared thread, which would then
check and copy the chunks of all our workers in turn, and hand each read on to a third thread. A
build of 17 million tokens took 21.5 s of CPU time that way, and takes 19.3 s this way. Our tasks
are parallel already, and move one chunk at a time, so they lose nothing by doing the work.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

T = TypeVar("T")


def run(call: Coroutine[Any, Any, T]) -> T:
    """Run one call to zarr to its end, and return its result."""
    if _has_running_loop():  # As in a notebook. A thread cannot run two loops.
        with ThreadPoolExecutor(1) as other_thread:
            return other_thread.submit(lambda: run(call)).result()
    # `asyncio.run` would start a thread for every call, only to shut its executor down.
    with closing(asyncio.new_event_loop()) as loop:
        loop.set_default_executor(_SameThreadExecutor())
        # An error is raised to the caller. After Ctrl-C, asyncio would also log zarr's tasks.
        loop.set_exception_handler(lambda _loop, _context: None)
        return loop.run_until_complete(call)


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class _SameThreadExecutor(ThreadPoolExecutor):
    """Does at once what zarr would hand to a thread, such as decompressing a chunk.

    asyncio accepts no other base class.
    """

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(function(*arguments, **keywords))
        return future
