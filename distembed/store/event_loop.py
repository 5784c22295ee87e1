"""Running zarr's asynchronous interface on the thread that calls it.

Zarr's blocking interface sends every call in the process to one shared thread, which would then
check and copy the chunks of all our workers in turn, and hand each read on to a third thread. A
build of 17 million tokens took 21.5 s of CPU time that way, and takes 19.3 s this way. Our tasks
are parallel already, and move one chunk at a time, so they lose nothing by doing the work.
"""

import asyncio
import os
import selectors
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE = threading.local()
_SELECTOR = getattr(selectors, "PollSelector", selectors.SelectSelector)


def run(call: Coroutine[Any, Any, T]) -> T:
    """Run one call to zarr to its end, and return its result."""
    if _has_running_loop():  # As in a notebook. A thread cannot run two loops.
        with ThreadPoolExecutor(1) as other_thread:
            return other_thread.submit(lambda: run(call)).result()
    # A loop is put back only after a call that ended well, since others may leave tasks in it.
    idle = vars(_IDLE).pop("loop", None)
    if idle is None or idle.process != os.getpid():
        idle = _Loop()
    result = idle.loop.run_until_complete(call)
    _IDLE.loop = idle
    return result


class _Loop:
    """A thread's event loop. Making one takes as long as a small read, so it is kept."""

    def __init__(self) -> None:
        self.process = os.getpid()
        # The default, epoll, would be shared with a forked process, which could then close it.
        self.loop = asyncio.SelectorEventLoop(_SELECTOR())
        self.loop.set_default_executor(_SameThreadExecutor())
        # An error is raised to the caller. After Ctrl-C, asyncio would also log zarr's tasks.
        self.loop.set_exception_handler(lambda _loop, _context: None)
        weakref.finalize(self, self.loop.close)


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
