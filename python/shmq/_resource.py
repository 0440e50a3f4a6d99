"""What every object with a native handle shares: closing, threads and fork."""

from __future__ import annotations

import atexit
import os
import threading
from typing import Callable, TypeVar
from weakref import WeakValueDictionary

from ._error import Error
from ._native import Handle, check

_Self = TypeVar("_Self", bound="Resource")
_open: WeakValueDictionary[int, Resource] = WeakValueDictionary()


class Closed(Error):
    """Ends an iteration quietly. To anyone else it is an Error."""


class Resource:
    def __init__(self, handle: Handle, queue: Resource | None) -> None:
        self._handle: Handle | None = handle
        self._queue = queue
        # The library's handles are for one thread at a time. Reentrant for signal handlers.
        self._lock = threading.RLock()
        _open[id(self)] = self

    def close(self) -> None:
        self._handle = None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _pinned(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise Closed(f"this {type(self).__name__} is closed")
        return handle

    def _call(self, function: Callable[..., int], *arguments: object) -> int:
        with self._lock:
            return check(function(self._pinned(), *arguments))


def open_resources() -> list[Resource]:
    # valuerefs() copies at once, where values() would trip over other threads' additions.
    return [resource for ref in _open.valuerefs() if (resource := ref()) is not None]


@atexit.register
def _close_all() -> None:
    for resource in open_resources():
        resource.close()


def _forget_lock_holders() -> None:
    for resource in open_resources():
        resource._lock = threading.RLock()


os.register_at_fork(after_in_child=_forget_lock_holders)
