"""Runs confluent-kafka, which wraps librdkafka."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from protocol import RETENTION, Command, Connection, Event, report_event, report_revoked, run


def fail_if_final(error: KafkaError) -> None:
    """librdkafka would otherwise retry a wrong password for ever."""
    if error.fatal() or (error.code() == KafkaError._AUTHENTICATION and "Disconnected" not in error.str()):
        raise KafkaException(error)


def only(futures: dict[Any, Any]) -> Any:
    (future,) = futures.values()
    return future.result()


class Librdkafka:
    producer: Producer

    def __init__(self, connection: Connection) -> None:
        self.common: dict[str, Any] = {
            "bootstrap.servers": connection.address,
            "client.id": connection.client_id,
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": connection.ca_file,
            "sasl.mechanism": "PLAIN",
            "sasl.username": connection.user,
            "sasl.password": connection.password,
            "reconnect.backoff.max.ms": 1000,
            "error_cb": fail_if_final,
        }

    def open_producer(self, command: Command) -> None:
        settings = {
            "compression.type": command.codec,
            "acks": command.acks,
            "enable.idempotence": command.idempotent,
            "linger.ms": 20,
        }
        self.producer = Producer(self.common | settings)

    def close_producer(self) -> None:
        self.__dict__.pop("producer", None)

    def send(self, command: Command) -> list[tuple[Any, Any]]:
        acks: list[tuple[Any, Any]] = [(None, None)] * len(command.events)

        def delivered(index: int, error: KafkaError | None, message: Message) -> None:
            if error:
                raise KafkaException(error)
            acks[index] = message.partition(), message.offset()

        for index, e in enumerate(command.events):
            callback = partial(delivered, index)
            self.producer.produce(
                command.topic, e.value, e.key, timestamp=e.timestamp, headers=e.headers, on_delivery=callback
            )
        while len(self.producer):
            self.producer.poll(0.05)
        return acks

    def consume(self, command: Command, running: Callable[[], bool]) -> None:
        settings = {
            "group.id": command.group,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 200,
            "check.crcs": True,
        }
        if command.assignor == "uniform":
            settings["group.protocol"] = "consumer"
        else:
            settings |= {"partition.assignment.strategy": command.assignor, "heartbeat.interval.ms": 200}
        if command.instance:
            settings["group.instance.id"] = command.instance
        consumer = Consumer(self.common | settings)
        consumer.subscribe(command.topics, on_revoke=lambda _, partitions: report_revoked(partitions))
        while running():
            if (m := consumer.poll(0.1)) is None:
                continue
            if m.error():
                raise KafkaException(m.error())
            headers: Any = m.headers() or []
            report_event(m.topic(), m.partition(), m.offset(), Event(m.timestamp()[1], m.key(), m.value(), headers))
        consumer.close()

    def offset_at(self, command: Command) -> int:
        consumer = Consumer(self.common | {"group.id": "unused"})
        (found,) = consumer.offsets_for_times([TopicPartition(command.topic, 0, command.number)])
        consumer.close()
        if found.error:
            raise KafkaException(found.error)
        return found.offset

    def administer(self, command: Command) -> Iterable[object]:
        admin, topic, group = AdminClient(self.common), command.topic, command.group
        match command.op:
            case "brokers":
                return [f"{node.host}:{node.port}" for node in admin.describe_cluster().result().nodes]
            case "topics":
                return admin.list_topics().topics
            case "create-topic":
                only(admin.create_topics([NewTopic(topic, command.number)]))
            case "grow-topic":
                only(admin.create_partitions([NewPartitions(topic, command.number)]))
            case "partitions":
                return [len(admin.list_topics(topic).topics[topic].partitions)]
            case "set-retention":
                entry = ConfigEntry(RETENTION, str(command.number), incremental_operation=AlterConfigOpType.SET)
                resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
                only(admin.incremental_alter_configs([resource]))
            case "retention":
                return [only(admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]))[RETENTION].value]
            case "delete-topic":
                only(admin.delete_topics([topic]))
            case "groups":
                return [listing.group_id for listing in admin.list_consumer_groups().result().valid]
            case "group-state":
                return [only(admin.describe_consumer_groups([group])).state.name]
            case "committed":
                offsets = only(admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)]))
                return [p.offset for p in offsets.topic_partitions]
            case "delete-group":
                only(admin.delete_consumer_groups([group]))
            case _:
                raise ValueError(f"unknown op {command.op}")
        return []


if __name__ == "__main__":
    run(Librdkafka)
