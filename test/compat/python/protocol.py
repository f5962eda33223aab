"""The Python side of package protocol: reads commands, calls a client, prints replies."""

import base64
import json
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

RETENTION = "retention.ms"

Headers = list[tuple[str, Any]]


@dataclass
class Connection:
    address: str
    user: str
    password: str
    ca_file: str
    client_id: str


@dataclass
class Event:
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass
class Command:
    op: str
    topic: str
    topics: list[str]
    group: str
    number: int
    codec: str
    acks: int
    idempotent: bool
    events: list[Event]
    assignor: str
    instance: str


class Client(Protocol):
    def open_producer(self, command: Command) -> None: ...
    def close_producer(self) -> None: ...
    def send(self, command: Command) -> list[tuple[Any, Any]]: ...
    def consume(self, command: Command, running: Callable[[], bool]) -> None: ...
    def offset_at(self, command: Command) -> int: ...
    def administer(self, command: Command) -> Iterable[object]: ...


def run(connect: Callable[[Connection], Client]) -> None:
    client = connect(Connection(**json.loads(sys.stdin.readline())))
    for line in sys.stdin:
        fields = json.loads(line)
        command = Command(**fields | {"events": [_parse_event(e) for e in fields["events"] or []]})
        match command.op:
            case "open-producer":
                client.close_producer()
                client.open_producer(command)
                _reply()
            case "send":
                _reply(acks=[{"partition": p, "offset": o} for p, o in client.send(command)])
            case "consume":
                reader = threading.Thread(target=sys.stdin.read, daemon=True)
                reader.start()
                client.consume(command, reader.is_alive)
            case "offset-at":
                _reply(values=[str(client.offset_at(command))])
            case _:
                _reply(values=[str(value) for value in client.administer(command)])
    client.close_producer()


def report_event(topic: str | None, partition: int | None, offset: int | None, event: Event) -> None:
    _reply(
        event={
            "topic": topic,
            "partition": partition,
            "offset": offset,
            "timestamp": event.timestamp,
            "key": _encode(event.key),
            "value": _encode(event.value),
            "headers": [{"key": key, "value": _encode(value)} for key, value in event.headers],
        }
    )


def report_revoked(partitions: Iterable[Any]) -> None:
    _reply(revoked=[p.partition for p in partitions])


def _parse_event(fields: dict[str, Any]) -> Event:
    headers = [(h["key"], _decode(h["value"])) for h in fields.get("headers", [])]
    return Event(fields["timestamp"], _decode(fields["key"]), _decode(fields["value"]), headers)


def _decode(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


def _encode(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def _reply(**fields: object) -> None:
    print(json.dumps(fields), flush=True)
