"""Drives Confluent's client and serializers. The server is described on standard input."""

import importlib
import json
import pathlib
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.serialization import MessageField, SerializationContext

# The package does not say which of its names are public.
registry: Any = importlib.import_module("confluent_kafka.schema_registry")
avro: Any = importlib.import_module("confluent_kafka.schema_registry.avro")
json_schema: Any = importlib.import_module("confluent_kafka.schema_registry.json_schema")
protobuf: Any = importlib.import_module("confluent_kafka.schema_registry.protobuf")
Schema, SchemaReference = registry.Schema, registry.SchemaReference

server: dict[str, str] = json.load(sys.stdin)
kafka: dict[str, Any] = {
    "bootstrap.servers": server["kafka"],
    "security.protocol": "SASL_SSL",
    "ssl.ca.location": server["ca_file"],
    "sasl.mechanism": "PLAIN",
    "sasl.username": "$ConnectionString",
    "sasl.password": server["connection_string"],
    "enable.metrics.push": False,
}


def client() -> Any:
    """Each has an empty cache, as a new process would."""
    return registry.SchemaRegistryClient(
        {
            "url": f"https://{server['https']}/registry",
            "ssl.ca.location": server["ca_file"],
            "basic.auth.user.info": "$ConnectionString:" + server["connection_string"],
        }
    )


def refusal(call: Callable[[], Any]) -> Any:
    try:
        call()
    except registry.SchemaRegistryError as error:
        return error
    raise AssertionError("it was not refused")


def round_trip(topic: str, value: Any, serializers: list[Any], deserializer: Any) -> None:
    producer, errors = Producer(kafka), []
    for serializer in serializers:
        headers: list[Any] = []
        data = serializer(value, SerializationContext(topic, MessageField.VALUE, headers))
        for payload in data, data[:-1]:
            producer.produce(topic, payload, headers=headers, on_delivery=lambda e, _: errors.append(e and e.code()))
            producer.flush()
    assert errors == [None, KafkaError.INVALID_RECORD] * len(serializers), errors

    consumer = Consumer({**kafka, "group.id": topic, "enable.auto.commit": False, "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic, 0, 0)])
    for _ in serializers:
        message: Any = consumer.poll(60)
        read = deserializer(message.value(), SerializationContext(topic, MessageField.VALUE, message.headers()))
        assert read == value, read
    consumer.close()


IN_HEADER = {"schema.id.serializer": registry.header_schema_id_serializer}
LOOK_UP = {"auto.register.schemas": False}
LATEST = {"auto.register.schemas": False, "use.latest.version": True}
ORDER = {"id": 7, "buyer": {"name": "Zoë"}}


def record(name: str, *fields: dict[str, Any]) -> str:
    return json.dumps({"type": "record", "name": name, "namespace": "shop", "fields": fields})


def use_avro() -> None:
    client().register_schema("buyer", Schema(record("Buyer", {"name": "name", "type": "string"}), "AVRO"))
    fields: list[dict[str, Any]] = [{"name": "id", "type": "long"}, {"name": "buyer", "type": "shop.Buyer"}]
    references = [SchemaReference("shop.Buyer", "buyer", 1)]
    schema = Schema(record("Order", *fields), "AVRO", references)
    serializers = [avro.AvroSerializer(client(), schema, conf=conf) for conf in ({}, IN_HEADER, LOOK_UP, LATEST)]
    round_trip("avro", ORDER, serializers, avro.AvroDeserializer(client()))

    breaking = Schema(record("Order", *fields, {"name": "note", "type": "string"}), "AVRO", references)
    error = refusal(lambda: client().register_schema("avro-value", breaking))
    assert error.http_status_code == 409 and '"note"' in error.error_message, error


def use_json() -> None:
    buyer = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    client().register_schema("buyer.json", Schema(json.dumps(buyer), "JSON"))
    order = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "https://example.com/order.json",
        "title": "Order",
        "properties": {"id": {"type": "integer"}, "buyer": {"$ref": "https://example.com/buyer.json"}},
    }
    schema = Schema(json.dumps(order), "JSON", [SchemaReference("https://example.com/buyer.json", "buyer.json", 1)])
    serializers = [json_schema.JSONSerializer(schema, client(), conf=conf) for conf in ({}, IN_HEADER, LOOK_UP, LATEST)]
    round_trip("json", ORDER, serializers, json_schema.JSONDeserializer(None, schema_registry_client=client()))


def use_protobuf() -> None:
    protoc: Any = importlib.import_module("grpc_tools.protoc")
    tools = pathlib.Path(protoc.__file__).parent
    with tempfile.TemporaryDirectory() as generated:
        paths = [f"-I{path}" for path in ("testdata", tools / "_proto", tools.parent)]
        assert protoc.main(["", *paths, "--python_out=" + generated, "shop/customer.proto", "shop/order.proto"]) == 0
        sys.path.append(generated)
        order = importlib.import_module("shop.order_pb2").Order
    line = order.Line
    value = line(buyer={"full_name": "Zoë"}, price={"units": 3}, at={"seconds": 60}, note="gift")
    confs: list[Any] = [{}, IN_HEADER, LOOK_UP, {"normalize.schemas": True}]
    serializers = [protobuf.ProtobufSerializer(line, client(), conf) for conf in confs]
    round_trip("protobuf", value, serializers, protobuf.ProtobufDeserializer(line, {}, client()))

    # The client can use the latest version only for a message that is not nested.
    whole, context = order(lines=[value]), SerializationContext("protobuf", MessageField.VALUE)
    data = protobuf.ProtobufSerializer(order, client(), LATEST)(whole, context)
    assert protobuf.ProtobufDeserializer(order, {}, client())(data, context) == whole

    # The serializer sent protoc's descriptor. Java's sends the source, which is the same schema.
    source = pathlib.Path("testdata/shop/order.proto").read_text()
    references = [SchemaReference("shop/customer.proto", "shop/customer.proto", 1)]
    assert client().lookup_schema("protobuf-value", Schema(source, "PROTOBUF", references)).version == 1
    assert "message Line {" in client().get_latest_version("protobuf-value").schema.schema_str


def use_management() -> None:
    c, first, second = client(), Schema('"int"', "AVRO"), Schema('"long"', "AVRO")
    registered = c.register_schema_full_response("a/b c", first, normalize_schemas=True)
    assert client().get_schema_by_guid(registered.guid).schema_str == '"int"'
    assert [(v.subject, v.version) for v in c.get_schema_versions(registered.schema_id)] == [("a/b c", 1)]
    assert c.get_subjects(subject_prefix="a/") == c.get_subjects_by_schema_id(registered.schema_id) == ["a/b c"]
    assert sorted(c.get_schema_types()) == ["AVRO", "JSON", "PROTOBUF"]
    assert c.test_compatibility("a/b c", second) and c.get_compatibility() == "BACKWARD"
    c.set_compatibility("a/b c", "full")
    assert c.get_compatibility("a/b c") == "FULL" and not c.test_compatibility_all_versions("a/b c", second)
    c.delete_config("a/b c")
    assert c.update_mode("a/b c", "READONLY") == c.get_mode("a/b c") and c.get_global_mode() == "READWRITE"
    assert refusal(lambda: c.register_schema("a/b c", second)).error_code == 42205
    c.delete_mode("a/b c")
    c.register_schema("a/b c", second)
    assert c.delete_version("a/b c", 1) == 1 and c.get_versions("a/b c") == [2]
    assert c.delete_subject("a/b c") == [2] and c.delete_subject("a/b c", permanent=True) == [1, 2]
    assert refusal(lambda: client().get_schema(registered.schema_id)).error_code == 40403


{"avro": use_avro, "json": use_json, "protobuf": use_protobuf, "management": use_management}[sys.argv[1]]()
