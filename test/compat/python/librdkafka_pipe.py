"""Copies ten values from "source" to "copy", after an abort and a fenced attempt, and prints the copy."""

import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

COUNT = 10
servers = {"bootstrap.servers": sys.argv[1]}


def read(topic: str) -> tuple[Consumer, list[bytes]]:
    settings = {"group.id": topic + "-readers", "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({**servers, **settings})
    consumer.subscribe([topic])
    return consumer, [message.value() or b"" for message in consumer.consume(COUNT, timeout=120)]


def new_producer() -> Producer:
    producer = Producer({**servers, "transactional.id": "librdkafka"})
    producer.init_transactions()
    producer.list_topics("copy")
    return producer


def copy(producer: Producer, prefix: bytes) -> None:
    producer.begin_transaction()
    for value in values:
        producer.produce("copy", prefix + value, key=value)
    producer.flush()
    producer.send_offsets_to_transaction(source.position(source.assignment()), source.consumer_group_metadata())


source, values = read("source")
old = new_producer()
copy(old, b"aborted-")
old.abort_transaction()
copy(old, b"fenced-")
new = new_producer()
try:
    old.commit_transaction()
    sys.exit("a fenced producer has committed")
except KafkaException as refusal:
    if refusal.args[0].code() != KafkaError._FENCED:
        raise
copy(new, b"committed-")
new.commit_transaction()
print(*sorted(value.decode() for value in read("copy")[1]))
