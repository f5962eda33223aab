"""Sends and receives for some seconds with librdkafka's own OAuth login."""

import sys
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, Producer


def main(address: str, ca_file: str, token_url: str, client_id: str, topic: str, seconds: str) -> None:
    errors: list[KafkaError] = []
    config: dict[str, Any] = {
        "bootstrap.servers": address,
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": ca_file,
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.token.endpoint.url": token_url,
        "sasl.oauthbearer.client.id": client_id,
        "sasl.oauthbearer.client.secret": "any",
        "sasl.oauthbearer.extensions": "namespace=shop",
        "enable.metrics.push": False,
        "error_cb": errors.append,
    }
    events = LogCounter()
    producer = Producer(config | {"enable.idempotence": True, "debug": "broker,security", "logger": events})
    consumer = Consumer(config | {"group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    unread, end = 0, time.monotonic() + int(seconds)
    while not errors and (unread > 0 or time.monotonic() < end):
        if time.monotonic() < end:
            producer.produce(topic, b"event")
            unread += 1
        producer.poll(0)
        unread -= sum(not message.error() for message in consumer.consume(100, 0.1))
    if errors:
        sys.exit(errors[0].str())
    consumer.close()
    print(f"unread: {unread}, renewed: {str(events.renewals > 0).lower()}, disconnects: {events.disconnects}")


class LogCounter:
    """Only librdkafka's log tells of a second login."""

    renewals = disconnects = 0

    def log(self, _level: int, text: str, *details: object) -> None:
        line = text % details
        self.renewals += "UP -> REAUTH" in line
        self.disconnects += "Disconnected" in line


if __name__ == "__main__":
    main(*sys.argv[1:])
