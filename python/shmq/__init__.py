"""A durable work queue between processes on one Linux host, in shared memory.

    queue = shmq.Queue.open("emails")
    queue.producer().send(b"order 4127")
    for message in queue.consumer("email"):
        with message:
            deliver(message.body)
"""

from ._consumer import Consumer
from ._error import Errc, Error
from ._message import Message, Record
from ._native import library as _library
from ._producer import Producer
from ._queue import Queue, Stats
from ._reader import Reader
from ._values import UNLIMITED

__all__ = ["UNLIMITED", "Consumer", "Errc", "Error", "Message", "Producer", "Queue", "Reader",
           "Record", "Stats"]
__version__: str = _library.shmq_version().decode()
