"""Logs in with SCRAM and sends two events of 150 kB. Prints whether it was throttled, or why it failed."""

import sys

from confluent_kafka import KafkaError, Producer


def main(address: str, ca_file: str, mechanism: str, user: str, password: str, topic: str) -> None:
    outcomes: list[KafkaError | None] = []
    pauses: list[float] = []
    producer = Producer(
        {
            "bootstrap.servers": address,
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": ca_file,
            "sasl.mechanism": mechanism,
            "sasl.username": user,
            "sasl.password": password,
            "enable.idempotence": True,
            "error_cb": outcomes.append,
            "throttle_cb": lambda event: pauses.append(event.throttle_time),
        }
    )
    for sent in range(2):
        producer.produce(topic, b"x" * 150_000, on_delivery=lambda error, _: outcomes.append(error))
        while len(outcomes) <= sent:
            producer.poll(0.1)
        if failure := outcomes[sent]:
            print(failure.str())
            return
    producer.poll(0)
    print("throttled" if any(pauses) else "not throttled")


if __name__ == "__main__":
    main(*sys.argv[1:])
