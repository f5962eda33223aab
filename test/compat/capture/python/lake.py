"""Reads an archive as a data engineer would, through pyarrow's own file systems.

lake.py STORE read        prints the events that each reader finds, as JSON by reader and topic
lake.py STORE put NAME    writes a file of another program's

STORE is JSON with kind, root and, for a server, address, id and secret.
"""

import base64
import json
import sys
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import pyarrow.fs  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]

FOREIGN = b"another program wrote this"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
Event = dict[str, Any]


def connect(store: dict[str, str]) -> Any:
    if store["kind"] == "s3":
        return pyarrow.fs.S3FileSystem(
            access_key=store["id"], secret_key=store["secret"], region="us-east-1",
            endpoint_override=store["address"], scheme="http",
        )  # fmt: skip
    if store["kind"] == "azure":
        return pyarrow.fs.AzureFileSystem(
            account_name=store["id"], account_key=store["secret"],
            blob_storage_authority=store["address"], blob_storage_scheme="http",
            dfs_storage_authority=store["address"], dfs_storage_scheme="http",
        )  # fmt: skip
    return pyarrow.fs.LocalFileSystem()


def from_avro(row: Any, partition: int) -> Event:
    system = row["SystemProperties"]
    ms = system["x-opt-enqueued-time"]
    enqueued = datetime.strptime(row["EnqueuedTimeUtc"], "%m/%d/%Y %I:%M:%S %p").replace(tzinfo=UTC)
    assert enqueued.timestamp() == ms // 1000 and row["Offset"] == str(row["SequenceNumber"]), row
    headers = [{"key": key, "value": as_bytes(value)} for key, value in row["Properties"].items()]
    key = system.get("x-opt-partition-key", system.get("x-opt-kafka-key"))
    return {
        "partition": partition, "offset": row["SequenceNumber"], "ms": ms,
        "key": as_bytes(key), "headers": headers, "body": row["Body"],
    }  # fmt: skip


def as_bytes(value: str | bytes | None) -> bytes | None:
    return value.encode() if isinstance(value, str) else value


def from_pyarrow(row: Event) -> Event:
    row["ms"] = (row.pop("timestamp") - EPOCH) // timedelta(milliseconds=1)
    return row


def from_duckdb(files: list[str]) -> list[Event]:
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    query = "SELECT * EXCLUDE (timestamp), epoch_ms(timestamp) AS ms FROM read_parquet(?)"
    table: Any = db.execute(query, [files]).to_arrow_table()
    rows: list[Event] = table.to_pylist()
    return rows


def read(fs: Any, root: str, scratch: Path) -> dict[str, dict[str, list[Event]]]:
    found: dict[str, dict[str, list[Event]]] = defaultdict(lambda: defaultdict(list))
    copies: dict[str, list[str]] = defaultdict(list)
    listing = fs.get_file_info(pyarrow.fs.FileSelector(root, recursive=True))
    for number, path in enumerate(sorted(info.path for info in listing if info.is_file)):
        _namespace, topic, partition, *_time = path.removeprefix(root + "/").split("/")
        with fs.open_input_file(path) as file:
            data = file.read()
        copy = scratch / str(number)
        copy.write_bytes(data)
        if data == FOREIGN:
            found["foreign"][topic].append({})
        elif path.endswith(".parquet"):
            with fs.open_input_file(path) as file:
                found["pyarrow"][topic] += map(from_pyarrow, pyarrow.parquet.read_table(file).to_pylist())
            copies[topic].append(str(copy))
        else:
            with copy.open("rb") as local:
                events = [from_avro(row, int(partition)) for row in fastavro.reader(local)]
            assert bool(events) == (len(data) > 508) or "deflate" in topic, path
            found["fastavro"][topic] += events
    for topic, files in copies.items():
        found["duckdb"][topic] = from_duckdb(files)
    return found


def spell(value: bytes | datetime) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.astimezone(UTC).isoformat()


def main() -> None:
    store = json.loads(sys.argv[1])
    fs = connect(store)
    if sys.argv[2] == "put":
        with fs.open_output_stream(sys.argv[3]) as file:
            file.write(FOREIGN)
        return
    with tempfile.TemporaryDirectory() as scratch:
        json.dump(read(fs, store["root"], Path(scratch)), sys.stdout, default=spell)


main()
