from __future__ import annotations

import ctypes
from collections.abc import Mapping
from ctypes import c_uint64
from typing import Any, Callable, Iterable, Union

from . import _native, _values
from ._error import Errc, Error
from ._native import OK, Handle, library
from ._resource import Resource
from ._values import Data, Seconds
from ._waiting import Deadline, Waiters

Headers = Union["Mapping[str, Data]", "Mapping[bytes, Data]", Iterable["tuple[Data, Data]"]]


class Producer(Resource):
    """Sends messages. A str is sent as UTF-8. A timeout raises Errc.TIMED_OUT."""

    def __init__(self, handle: Handle, queue: Resource) -> None:
        self._waiters = Waiters()
        self._synced: int | Error = 0
        super().__init__(handle, queue)

    def send(self, body: Data, *, key: Data = b"", delay: Seconds = 0, dedup_id: Data = b"",
             timeout: Seconds | None = None, headers: Headers = (), sequence: int | None = None,
             tombstone: bool = False, sync: bool = True) -> int:
        """Returns the message's offset once it is on disk.

        With `sync=False` it waits only for room, and the offset is provisional until `flush`.
        """
        deadline = Deadline(timeout)
        message = _Outgoing(body, key, delay, dedup_id, headers, sequence, tombstone)
        deadline.persist(lambda step: self._publish(library.shmq_send_async, message, step))
        if sync:
            try:
                self._flush(deadline)
            except Error as error:
                error.maybe_sent = True
                raise
        return message.offset.value

    async def asend(self, body: Data, *, key: Data = b"", delay: Seconds = 0, dedup_id: Data = b"",
                    timeout: Seconds | None = None, headers: Headers = (),
                    sequence: int | None = None, tombstone: bool = False) -> int:
        """`send`, for asyncio. Concurrent sends share syncs. A cancelled one may still appear."""
        deadline = Deadline(timeout)
        message = _Outgoing(body, key, delay, dedup_id, headers, sequence, tombstone)
        fd = self._call(library.shmq_producer_fd)
        while not self._publish(library.shmq_try_send_async, message, 0):
            await self._wait_for_news(fd, deadline, "room in the queue", maybe_sent=False)
        self._poll()
        while isinstance(self._synced, int) and self._synced <= message.offset.value:
            await self._wait_for_news(fd, deadline, "the disk", maybe_sent=True)
        if isinstance(failure := self._synced, Error):
            raise Error(str(failure), failure.code, failure.errno, maybe_sent=True)
        return message.offset.value

    def flush(self, timeout: Seconds | None = None) -> None:
        """Returns once everything that this producer sent is on disk."""
        self._flush(Deadline(timeout))

    @property
    def last_sequence(self) -> int | None:
        """The highest `sequence` on disk under this producer's name."""
        sequence = c_uint64()
        stored = self._call(library.shmq_producer_last_sequence, sequence) == OK
        return sequence.value if stored else None

    def close(self) -> None:
        super().close()
        self._synced = Error("this Producer is closed")
        self._waiters.wake_from_any_thread()

    def _publish(self, function: Callable[..., int], message: _Outgoing, timeout: int) -> bool:
        message.options.timeout = timeout or _native.OFF
        return self._call(function, message.body, len(message.body), message.options,
                          message.offset) == OK

    def _flush(self, deadline: Deadline) -> None:
        deadline.persist(lambda step: self._call(library.shmq_producer_flush, step))

    def _poll(self) -> None:
        """Resets the descriptor, so every waiting task has to hear what it said."""
        synced = c_uint64()
        try:
            self._call(library.shmq_producer_poll_synced, synced)
            self._synced = synced.value
        except Error as error:
            self._synced = error
        self._waiters.wake()

    async def _wait_for_news(self, fd: int, deadline: Deadline, awaited: str,
                             maybe_sent: bool) -> None:
        if deadline.left() <= 0:
            raise Error(f"the send timed out waiting for {awaited}; allow it more time",
                        Errc.TIMED_OUT, maybe_sent=maybe_sent)
        await self._waiters.wait(self._pinned(), fd, self._poll, deadline)


class _Outgoing:
    """The arguments of one native send."""

    def __init__(self, body: Data, key: Data, delay: Seconds, dedup_id: Data, headers: Headers,
                 sequence: int | None, tombstone: bool) -> None:
        self.body = _values.data(body)
        self.offset = c_uint64()
        self.options = options = _native.SendOptions()
        # Each field costs as much as the send itself, so only those that are used are set.
        if key != b"":
            options.key = _values.view(key)
        if delay:
            options.delay = _values.delay(delay)
        if dedup_id != b"":
            options.dedup_id = _values.view(dedup_id)
        if headers:
            pairs: Iterable[Any] = headers.items() if isinstance(headers, Mapping) else headers
            native = [_native.Header(_values.view(name), _values.view(value))
                      for name, value in pairs]
            options.headers = (_native.Header * len(native))(*native)
            options.header_count = len(native)
        if sequence is not None:
            number = _values.count("sequence", sequence, 2**64 - 1)
            options.sequence = ctypes.pointer(c_uint64(number))
        if tombstone:
            options.tombstone = 1
