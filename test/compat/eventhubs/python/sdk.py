"""Runs the commands of protocol.go with azure-eventhub."""

import base64
import json
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from azure.eventhub import EventData, EventHubConsumerClient, EventHubProducerClient, PartitionContext, TransportType
from azure.eventhub.amqp import AmqpMessageBodyType
from azure.eventhub.extensions.checkpointstoreblob import BlobCheckpointStore

Json = dict[str, Any]

connection: Json = json.loads(sys.stdin.readline())
output = threading.Lock()


def say(reply: Json) -> None:
    with output:
        print(json.dumps(reply), flush=True)


def options(command: Json) -> Json:
    chosen = {"conn_str": connection["connection_string"], "eventhub_name": command["hub"], "retry_backoff_factor": 0.2}
    if command["no_retries"]:
        chosen["retry_total"] = 0
    if connection["transport"] != "plain":
        over_websocket = connection["transport"] == "websocket"
        chosen["transport_type"] = TransportType.AmqpOverWebsocket if over_websocket else TransportType.Amqp
        chosen["custom_endpoint_address"] = "sb://" + connection["address"]
        chosen["connection_verify"] = connection["ca_file"]
    return chosen


def outgoing(event: Json) -> EventData:
    data = EventData(base64.b64decode(event["body"]))
    data.properties = event["properties"] or {}
    return data


def text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def incoming(context: PartitionContext, data: EventData, names_only: bool = False) -> Json:
    assert data.enqueued_time
    sections = data.raw_amqp_message.body if data.body_type == AmqpMessageBodyType.DATA else []
    return {
        "body": base64.b64encode(b"".join(sections)).decode(),
        "properties": {text(n): None if names_only else text(value) for n, value in data.properties.items()} or None,
        "key": text(data.partition_key),
        "partition": context.partition_id,
        "sequence": data.sequence_number,
        "offset": data.offset,
        "enqueued": round(data.enqueued_time.timestamp() * 1000),
        "last": (context.last_enqueued_event_properties or {}).get("sequence_number"),
    }


def describe(command: Json) -> Json:
    with EventHubProducerClient.from_connection_string(**options(command)) as producer:
        partition = producer.get_partition_properties(command["partition"])
        return {
            "partitions": producer.get_partition_ids(),
            "begin": partition["beginning_sequence_number"],
            "last": partition["last_enqueued_sequence_number"],
            "empty": partition["is_empty"],
        }


def send(command: Json) -> Json:
    with EventHubProducerClient.from_connection_string(**options(command)) as producer:
        batch = producer.create_batch(partition_id=command["partition"] or None, partition_key=command["key"] or None)
        for event in command["events"]:
            batch.add(outgoing(event))
        try:
            while command["op"] == "fill":
                batch.add(outgoing(command["events"][0]))
        except ValueError:
            pass
        producer.send_batch(batch)
        return {"count": len(batch)}


def buffer(command: Json) -> Json:
    errors: list[Exception] = []
    with EventHubProducerClient.from_connection_string(
        **options(command),
        buffered_mode=True,
        on_success=lambda events, partition: None,
        on_error=lambda events, partition, error: errors.append(error),
    ) as producer:
        for event in command["events"]:
            producer.send_event(outgoing(event), partition_key=event["key"])
    if errors:
        raise errors[0]
    return {}


def receive(command: Json) -> Json:
    start = {
        "earliest": "-1",
        "latest": "@latest",
        "offset": str(command["at"]),
        "sequence": command["at"],
        "time": datetime.fromtimestamp(command["at"] / 1000, UTC),
    }[command["from"]]
    finished = threading.Event()
    errors: list[Exception] = []
    left = command["count"]

    def on_event(context: PartitionContext, data: EventData | None) -> None:
        nonlocal left
        if data and left > 0:
            say({"event": incoming(context, data, command["names_only"])})
            left -= 1
        if left == 0:
            finished.set()

    def on_error(context: PartitionContext, error: Exception) -> None:
        errors.append(error)
        finished.set()

    with EventHubConsumerClient.from_connection_string(**options(command), consumer_group=command["group"]) as consumer:
        arguments = {
            "on_event": on_event,
            "on_error": on_error,
            "partition_id": command["partition"],
            "starting_position": start,
            "owner_level": command["owner_level"],
            "track_last_enqueued_event_properties": True,
        }
        threading.Thread(target=consumer.receive, kwargs=arguments, daemon=True).start()
        finished.wait()
        failures = errors[:1]
    if failures:
        raise failures[0]
    return {}


def process(command: Json) -> Json:
    def on_event(context: PartitionContext, data: EventData | None) -> None:
        if data:
            say({"event": incoming(context, data)})
            context.update_checkpoint(data)

    EventHubConsumerClient.from_connection_string(
        **options(command),
        consumer_group=command["group"],
        checkpoint_store=BlobCheckpointStore.from_connection_string(command["storage"], command["hub"]),
        load_balancing_interval=0.5,
        partition_ownership_expiration_interval=5,
    ).receive(on_event, starting_position="-1")
    return {}


operations = {
    "describe": describe,
    "send": send,
    "fill": send,
    "buffer": buffer,
    "receive": receive,
    "process": process,
}
for line in sys.stdin:
    asked = json.loads(line)
    try:
        say(operations[asked["op"]](asked) | {"done": True})
    except Exception as failure:
        say({"done": True, "error": f"{type(failure).__name__}: {failure}"})
