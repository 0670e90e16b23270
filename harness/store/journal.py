"""Each reply, kept from the moment it arrives until its sample's record is safe."""

from collections.abc import Callable, Iterator
from hashlib import blake2b
from pathlib import Path

import msgspec

from harness.core.calls import Reply, Request, Role
from harness.core.records import Sample
from harness.store.log import Log, line_at, read_log

_encode = msgspec.json.Encoder(order="sorted").encode


class Arrival(msgspec.Struct):
    key: str
    row: int
    repeat: int
    role: Role
    model: str
    reply: Reply


def call_key(sample: Sample, role: Role, model: str, request: Request) -> str:
    digest = blake2b(_encode((role, model, request.content)), digest_size=12).hexdigest()
    return f"{sample.row}-{sample.repeat}-{digest}"


def arrivals(path: Path) -> Iterator[Arrival]:
    return (arrival for _, arrival in read_log(path, Arrival))


class Journal:
    def __init__(self, path: Path, is_done: Callable[[int, int], bool]) -> None:
        self._path = path
        self._log = Log(path)
        self._waiting = {
            arrival.key: offset
            for offset, arrival in read_log(path, Arrival)
            if not is_done(arrival.row, arrival.repeat)
        }

    def add(self, arrival: Arrival) -> None:
        self._log.append(arrival)

    def find(self, key: str) -> Reply | None:
        """A reply that arrived before this journal was opened."""
        if key not in self._waiting:
            return None
        return msgspec.json.decode(line_at(self._path, self._waiting[key]), type=Arrival).reply

    def close(self) -> None:
        self._log.close()
