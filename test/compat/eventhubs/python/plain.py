"""Sends standard input to a hub with Qpid Proton and SASL PLAIN, and prints the bodies that partition 0 holds."""

import sys

from proton import Message
from proton.utils import BlockingConnection

address, user, password, hub, count = sys.argv[1:]
connection = BlockingConnection(
    "amqp://" + address, timeout=120, user=user, password=password, allowed_mechs="PLAIN", allow_insecure_mechs=True
)
connection.create_sender(hub).send(Message(body=sys.stdin.read(), subject="proton"))
receiver = connection.create_receiver(f"{hub}/ConsumerGroups/$Default/Partitions/0")
for _ in range(int(count)):
    message = receiver.receive()
    assert isinstance(message.body, str | bytes | memoryview) and message.annotations is not None
    body = message.body if isinstance(message.body, str) else bytes(message.body).decode()
    print(message.annotations["x-opt-sequence-number"], message.subject or "-", body)
connection.close()
