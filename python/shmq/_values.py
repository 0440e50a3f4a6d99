"""Python's values as the C API takes them. ctypes would silently wrap what does not fit."""

from __future__ import annotations

import math
import operator
import os
from datetime import datetime, timedelta
from typing import Literal, Union

from . import _native

Data = Union[bytes, bytearray, memoryview, str]
Seconds = Union[float, timedelta]
Path = Union[str, bytes, "os.PathLike[str]"]
Start = Union[Literal["oldest", "newest"], int, datetime]

UNLIMITED: int = _native.FOREVER


def data(value: Data) -> bytes:
    if isinstance(value, bytes):
        return value
    # Through a memoryview, since bytes(3) is three zeros.
    return value.encode() if isinstance(value, str) else memoryview(value).tobytes()


def view(value: Data) -> _native.Bytes:
    encoded = data(value)
    return _native.Bytes(encoded, len(encoded))


def text(value: Path) -> bytes:
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError(f"{value!r} has a NUL character, which no name or path can")
    return encoded


def seconds(value: Seconds | None) -> float:
    """None is for ever."""
    if value is None:
        return math.inf
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if math.isnan(number):
        raise ValueError("a duration cannot be NaN")
    return number


def nanoseconds(value: Seconds) -> int:
    """Saturates at zero and at for ever."""
    return math.ceil(min(max(seconds(value) * 1e9, 0), _native.FOREVER))


def delay(value: Seconds) -> int:
    if seconds(value) < 0:
        raise ValueError("a delay cannot be negative; use 0 for none")
    return nanoseconds(value)


def count(name: str, value: int, limit: int = UNLIMITED) -> int:
    if not 0 <= operator.index(value) <= limit:
        raise ValueError(f"{name} cannot be {value}; it goes from 0 to {limit}")
    return operator.index(value)


def counts(**options: int | None) -> dict[str, int]:
    """The counts and flags that are set, as fields of a struct."""
    return {name: count(name, value) or _native.OFF
            for name, value in options.items() if value is not None}


def durations(**options: Seconds | None) -> dict[str, int]:
    """The durations that are set, as fields of a struct."""
    for name, value in options.items():
        if seconds(value) < 0:
            raise ValueError(f"{name} cannot be negative")
    return {name: nanoseconds(value) or _native.OFF
            for name, value in options.items() if value is not None}


def start(value: Start) -> _native.Start:
    if isinstance(value, datetime):
        return _native.Start(_native.AT_TIME, _since_epoch(value))
    if not isinstance(value, str):
        return _native.Start(_native.AT_OFFSET, count("start", value))
    if value not in ("oldest", "newest"):
        raise ValueError(f'start is "oldest", "newest", an offset or a datetime, not {value!r}')
    return _native.Start(_native.OLDEST if value == "oldest" else _native.NEWEST)


def _since_epoch(time: datetime) -> int:
    # Whole microseconds first, so that floating point cannot put a `sent_at` after its message.
    return min(max(round(time.timestamp() * 1e6) * 1000, 0), _native.FOREVER)
