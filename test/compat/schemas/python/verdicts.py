"""Holds the registry's verdicts on seeded pairs of Avro schemas to what fastavro can really read.

fastavro resolves schemas as it meets each value, so a pair fails only if some data does.
"""

import collections
import io
import json
import random
import sys
from typing import Any

import fastavro
import requests

server: dict[str, str] = json.load(sys.stdin)
session = requests.Session()
session.auth = ("$ConnectionString", server["connection_string"])
session.verify, session.trust_env = server["ca_file"], False

PRIMITIVES: dict[str, Any] = {"int": 1, "long": 2**40, "float": 1.5, "double": 2.5, "string": "s", "bytes": b"b"}


class Maker:
    """Two makers with one seed choose alike, but for a share of their choices."""

    def __init__(self, seed: int, drift: float) -> None:
        self.seed, self.drift = seed, drift

    def pick(self, place: str, choices: list[Any]) -> Any:
        drifts = random.Random(f"{self.seed} {place} drift").random() < self.drift
        return random.Random(f"{self.seed} {place} {drifts}").choice(choices)

    def type(self, name: str, depth: int) -> tuple[Any, list[Any]]:
        """Returns a type, and values that between them take every branch and symbol."""
        kind = self.pick(name, [*PRIMITIVES, "enum"] + ["array", "union", "union", "record"] * (depth > 0))
        if kind == "enum":
            symbols = self.pick(name + " symbols", [["A"], ["A", "B"], ["B", "A", "C"]])
            default = self.pick(name + " default", [{}, {"default": "A"}])
            return {"type": "enum", "name": name + "E", "symbols": symbols, **default}, symbols
        if kind == "array":
            items, values = self.type(name + "i", depth - 1)
            return {"type": "array", "items": items}, [values]
        if kind == "union":
            branch, values = self.type(name + "b", 0)
            return ["null", branch], [None, *values]
        return self.record(name, depth) if kind == "record" else (kind, [PRIMITIVES[kind]])

    def record(self, name: str, depth: int) -> tuple[Any, list[Any]]:
        fields, choices = [], {}
        for own in "abc":
            place = name + own
            if self.pick(place + " absent", [True, False, False, False]):
                continue
            names: list[Any] = [{"name": own}, {"name": own}, {"name": own + "2", "aliases": [own]}]
            field = dict(self.pick(place + " name", names))
            field["type"], values = self.type(place, depth - 1)
            if self.pick(place + " optional", [True, False]) and not isinstance(values[0], bytes | list | dict):
                field["default"] = values[0]
            fields.append(field)
            choices[field["name"]] = values
        first = {field: values[0] for field, values in choices.items()}
        others = [{**first, field: value} for field, values in choices.items() for value in values[1:]]
        return {"type": "record", "name": name, "fields": fields}, [first, *others]


def reads(writer: Any, reader: Any, value: Any) -> bool:
    data = io.BytesIO()
    fastavro.schemaless_writer(data, writer, value)
    try:
        fastavro.schemaless_reader(io.BytesIO(data.getvalue()), writer, reader)
    except fastavro.read.SchemaResolutionError:
        return False
    return True


def post(path: str, schema: Any) -> Any:
    answer = session.post(f"https://{server['https']}/registry{path}", json={"schema": json.dumps(schema)})
    assert answer.ok, answer.text
    return answer.json()


verdicts: collections.Counter[bool] = collections.Counter()
for seed in range(50):
    writer, values = Maker(seed, 0).record("R", 3)
    post(f"/subjects/verdict-{seed}/versions", writer)
    for drift in 0.05, 0.1, 0.2, 0.4:
        reader, _ = Maker(seed, drift).record("R", 3)
        if reader != writer:
            verdict = post(f"/compatibility/subjects/verdict-{seed}/versions?verbose=true", reader)
            verdicts[verdict["is_compatible"]] += 1
            readable = all(reads(writer, reader, value) for value in values)
            assert verdict["is_compatible"] == readable, (seed, writer, reader, verdict)
assert min(verdicts[True], verdicts[False]) >= 30, verdicts
