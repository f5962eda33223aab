"""Drives Azure's schema registry SDK and its Avro encoder. The server is described on standard input."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

from azure.core.credentials import AccessToken
from azure.core.exceptions import HttpResponseError
from azure.eventhub import EventData, EventHubConsumerClient, EventHubProducerClient
from azure.eventhub.exceptions import EventHubError
from azure.schemaregistry import SchemaFormat, SchemaRegistryClient
from azure.schemaregistry.encoder.avroencoder import AvroEncoder

server: dict[str, str] = json.load(sys.stdin)
hub: dict[str, Any] = {
    "conn_str": server["connection_string"],
    "eventhub_name": "azure",
    "custom_endpoint_address": "sb://" + server["amqp"],
    "connection_verify": server["ca_file"],
    "retry_total": 0,
}
ORDER = json.dumps({"type": "record", "name": "Order", "namespace": "shop", "fields": [{"name": "id", "type": "long"}]})


class Credential:
    def __init__(self, token: str) -> None:
        self.token = token

    def get_token(self, *_scopes: str, **_options: Any) -> AccessToken:
        return AccessToken(self.token, int(time.time()) + 3600)


def client(who: str) -> Any:
    return SchemaRegistryClient(server["https"], Credential(server[who]), connection_verify=server["ca_file"])


def refusal(call: Callable[[], Any]) -> tuple[Any, Any]:
    try:
        call()
    except HttpResponseError as error:
        return error.status_code, error.error and error.error.code
    raise AssertionError("it was not refused")


def write() -> None:
    encoder = AvroEncoder(client=client("contributor"), group_name="shop", auto_register=True)
    event: Any = encoder.encode({"id": 7}, schema=ORDER, message_type=EventData)
    damaged = EventData(b"\x80")
    damaged.content_type = event.content_type
    with EventHubProducerClient.from_connection_string(**hub) as producer:
        producer.send_batch([event])
        try:
            producer.send_batch([event, damaged])
            raise AssertionError("a damaged event was taken")
        except EventHubError as error:
            assert 'event 2 of 2: schema mismatch: field "id"' in str(error), error

    c, reader = client("contributor"), client("reader")
    found = reader.get_schema_properties("shop", "shop.Order", ORDER, "Avro")
    assert (found.group_name, found.name, found.version) == ("shop", "shop.Order", 1), found
    assert event.content_type == "avro/binary+" + found.id
    second = c.register_schema("shop", "shop.Order", ORDER.replace("long", "double"), "Avro")
    assert reader.get_schema(group_name="shop", name="shop.Order", version=2).properties.id == second.id != found.id
    for group, kind, text in ("notes", SchemaFormat.JSON, '{"type": "string"}'), ("texts", SchemaFormat.CUSTOM, "Zoë"):
        schema = reader.get_schema(c.register_schema(group, "n", text, kind).id)
        assert (schema.definition, schema.properties.format) == (text, kind), schema

    assert refusal(lambda: c.register_schema("shop", "shop.Order", ORDER, "Json")) == (415, "InvalidSchemaType")
    assert refusal(lambda: c.register_schema("shop", "shop.Order", '"int"', "Avro")) == (409, "Conflict")
    assert refusal(lambda: c.get_schema("a" * 32)) == (404, "ItemNotFound")
    assert refusal(lambda: reader.register_schema("shop", "other", ORDER, "Avro")) == (403, "Forbidden")


def read() -> None:
    encoder, orders = AvroEncoder(client=client("reader")), []
    consumer = EventHubConsumerClient.from_connection_string(consumer_group="$Default", **hub)

    def on_event(_: Any, event: Any) -> None:
        orders.append(event and encoder.decode(event))
        if len(orders) == 2:
            consumer.close()

    consumer.receive(on_event, partition_id="0", starting_position="-1", max_wait_time=30)
    assert orders == [{"id": 7}, {"id": 8}], orders


{"write": write, "read": read}[sys.argv[1]]()
