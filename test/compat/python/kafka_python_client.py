"""Runs kafka-python. Release 2.0 gets no admin commands, since 3.0 redesigned those calls."""

import logging
import ssl
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import KafkaConnectionError

from protocol import RETENTION, Command, Connection, Event, report_event, report_revoked, run


class Listener(ConsumerRebalanceListener):  # type: ignore[misc]  # the library has no type annotations
    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        pass

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        report_revoked(revoked)


class ResetError(KafkaConnectionError, ssl.SSLError):  # type: ignore[misc]  # the library has no type annotations
    """Release 3 retries after the first kind of error, and release 2 after the second."""


class Context(ssl.SSLContext):
    """Neither release expects a server to die between accepting a connection and the start of TLS."""

    def wrap_socket(self, *args: Any, **kwargs: Any) -> ssl.SSLSocket:
        try:
            return super().wrap_socket(*args, **kwargs)
        except ConnectionError as error:
            raise ResetError(str(error)) from error


class KafkaPython:
    producer: Any = None

    def __init__(self, connection: Connection) -> None:
        context = Context(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(connection.ca_file)
        self.common = {
            "bootstrap_servers": connection.address,
            "client_id": connection.client_id,
            "security_protocol": "SASL_SSL",
            "ssl_context": context,
            "sasl_mechanism": "PLAIN",
            "sasl_plain_username": connection.user,
            "sasl_plain_password": connection.password,
            "reconnect_backoff_max_ms": 1000,
        }

    def open_producer(self, command: Command) -> None:
        settings = {
            "compression_type": None if command.codec == "none" else command.codec,
            "acks": command.acks,
            "linger_ms": 20,
            "retries": 600,
            "request_timeout_ms": 90_000,  # 2.0 also expires waiting batches after this
        }
        if "enable_idempotence" in KafkaProducer.DEFAULT_CONFIG:
            settings["enable_idempotence"] = command.idempotent
        self.producer = KafkaProducer(**self.common, **settings)

    def close_producer(self) -> None:
        if self.producer:
            self.producer.close()

    def send(self, command: Command) -> list[tuple[Any, Any]]:
        futures = [
            self.producer.send(command.topic, e.value, e.key, e.headers, timestamp_ms=e.timestamp)
            for e in command.events
        ]
        return [(future.get().partition, future.get().offset) for future in futures]

    def consume(self, command: Command, running: Callable[[], bool]) -> None:
        settings = {
            "group_id": command.group,
            "auto_offset_reset": "earliest",
            "auto_commit_interval_ms": 200,
            "heartbeat_interval_ms": 200,
            "session_timeout_ms": 45_000,
        }
        if command.instance:
            settings["group_instance_id"] = command.instance
        if command.assignor == "cooperative-sticky":
            # Release 2.0 lacks this module.
            from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

            settings["partition_assignment_strategy"] = [CooperativeStickyAssignor]
        with closing(KafkaConsumer(**self.common, **settings)) as consumer:
            consumer.subscribe(command.topics, listener=Listener())
            # Without the topics' metadata, release 3 joins twice, and hangs if a poll ends during the second join.
            consumer.topics()
            while running():
                try:
                    fetched = consumer.poll(100)
                except KafkaConnectionError:  # release 3 raises it if the server is away while it seeks its coordinator
                    continue
                for records in fetched.values():
                    for r in records:
                        report_event(r.topic, r.partition, r.offset, Event(r.timestamp, r.key, r.value, r.headers))

    def offset_at(self, command: Command) -> int:
        partition = TopicPartition(command.topic, 0)
        with closing(KafkaConsumer(**self.common)) as consumer:
            found = consumer.offsets_for_times({partition: command.number})[partition]
        return int(found.offset) if found else -1

    def administer(self, command: Command) -> Iterable[object]:
        topic, group = command.topic, command.group
        with closing(KafkaAdminClient(**self.common)) as admin:
            match command.op:
                case "brokers":
                    return [f"{b['host']}:{b['port']}" for b in admin.describe_cluster()["brokers"]]
                case "topics":
                    return list(admin.list_topics())
                case "create-topic":
                    admin.create_topics({topic: {"num_partitions": command.number}})
                case "grow-topic":
                    admin.create_partitions({topic: command.number})
                case "partitions":
                    return [len(admin.describe_topics([topic])[0]["partitions"])]
                case "set-retention":
                    change = {RETENTION: str(command.number)}
                    admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, change)])
                case "retention":
                    configs = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
                    return [configs["topic"][topic][RETENTION]["value"]]
                case "delete-topic":
                    admin.delete_topics([topic])
                case "groups":
                    return [listing["group_id"] for listing in admin.list_groups()]
                case "group-state":
                    return [admin.describe_groups([group])[group]["group_state"]]
                case "committed":
                    return [admin.list_group_offsets(group)[group][TopicPartition(topic, 0)].offset]
                case "delete-group":
                    admin.delete_groups([group])
                case _:
                    raise ValueError(f"unknown op {command.op}")
        return []


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    run(KafkaPython)
