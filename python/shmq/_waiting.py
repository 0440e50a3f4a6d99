"""Waiting in a way that Ctrl-C, another thread's close or a task's cancellation can end."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Callable, Iterator, TypeVar

from ._error import Errc, Error
from ._native import Handle
from ._values import Seconds, nanoseconds, seconds

if TYPE_CHECKING:
    import asyncio

_Result = TypeVar("_Result")

# Python runs signal handlers only between native calls, so none may last longer than this.
_STEP_SECONDS = 0.1
_STEP = nanoseconds(_STEP_SECONDS)


class Deadline:
    def __init__(self, timeout: Seconds | None) -> None:
        self._end = time.monotonic() + seconds(timeout)

    def left(self) -> float:
        return self._end - time.monotonic()

    def steps(self) -> Iterator[int]:
        """Timeouts, in nanoseconds, that add up to the time left. There is always one."""
        while (left := self.left()) > _STEP_SECONDS:
            yield _STEP
            time.sleep(1e-4)  # Locks are not fair: a thread that shares the handle gets its turn.
        yield nanoseconds(left)

    def persist(self, call: Callable[[int], _Result]) -> _Result:
        """Repeats a call that fails with Errc.TIMED_OUT, until there is no time left."""
        for step in self.steps():
            try:
                return call(step)
            except Error as error:
                if error.code is not Errc.TIMED_OUT or step < _STEP:
                    raise
        return call(0)


class Waiters:
    """The tasks that wait on one descriptor. An event loop takes only one reader for each."""

    def __init__(self) -> None:
        self._next: asyncio.Future[None] | None = None
        self._count = 0

    async def wait(self, owner: Handle, fd: int, on_readable: Callable[[], object],
                   deadline: Deadline) -> None:
        """Returns after `wake`, which `on_readable` must call, or at the deadline.

        Holding `owner` keeps the descriptor open for as long as the event loop watches it.
        """
        import asyncio  # Here, since it would triple the time that importing shmq takes.

        loop = asyncio.get_running_loop()
        if self._count == 0:
            loop.add_reader(fd, on_readable)
            self._next = None
        if self._next is None or self._next.done():
            self._next = loop.create_future()
        self._count += 1
        try:
            left = deadline.left()
            await asyncio.wait([self._next], timeout=None if left == math.inf else left)
        finally:
            self._count -= 1
            if self._count == 0:
                loop.remove_reader(fd)

    def wake(self) -> None:
        if self._next is not None and not self._next.done():
            self._next.set_result(None)

    def wake_from_any_thread(self) -> None:
        waited = self._next
        if self._count > 0 and waited is not None and not waited.get_loop().is_closed():
            waited.get_loop().call_soon_threadsafe(self.wake)
