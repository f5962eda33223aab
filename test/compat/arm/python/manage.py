"""Manages a server through ARM. Arguments: the step, the server's URL, its CA file, and a token."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from azure.core.credentials import AccessToken
from azure.core.exceptions import HttpResponseError
from azure.eventhub import EventData, EventHubProducerClient, TransportType
from azure.mgmt.eventhub import EventHubManagementClient, models

STEP, URL, CA_FILE, TOKEN = sys.argv[1:]
SUBSCRIPTION = "11111111-2222-3333-4444-555555555555"
SHOP = ("retail", "shop")
ORDERS = ("retail", "shop", "orders")


class Credential:
    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        return AccessToken(TOKEN, int(time.time()) + 3600)


# Every property of the SDK's models is optional, so their types would only ask for checks against None.
client: Any = EventHubManagementClient(Credential(), SUBSCRIPTION, base_url=URL, connection_verify=CA_FILE)


def same(got: object, want: object) -> None:
    assert got == want, f"got {got!r}, want {want!r}"


def refused(status: int, words: str, call: Callable[[], object]) -> None:
    try:
        call()
    except HttpResponseError as error:
        same(error.status_code, status)
        assert words in error.message, error.message
    else:
        raise AssertionError(f"it was not refused with {status}")


def names(resources: Any) -> list[str]:
    return [resource.name for resource in resources]


def availability(name: str) -> Any:
    return client.namespaces.check_name_availability(models.CheckNameAvailabilityParameter(name=name))


def namespaces() -> None:
    same(availability("shop").name_available, True)
    asked = models.EHNamespace(
        location="westeurope",
        tags={"team": "a"},
        sku=models.Sku(name="Standard", tier="Standard", capacity=2),
        identity=models.Identity(type="SystemAssigned"),
        properties=models.EHNamespaceProperties(
            is_auto_inflate_enabled=True, maximum_throughput_units=10, kafka_enabled=True
        ),
    )
    shop = client.namespaces.begin_create_or_update(*SHOP, asked).result()
    same(shop.id, f"/subscriptions/{SUBSCRIPTION}/resourceGroups/retail/providers/Microsoft.EventHub/namespaces/shop")
    same((shop.location, shop.sku.capacity, shop.provisioning_state), ("westeurope", 2, "Succeeded"))
    assert shop.identity.principal_id and shop.created_at.year > 2000
    same((availability("shop").reason, availability("no good").reason), ("NameInUse", "InvalidName"))

    same(client.namespaces.begin_create_or_update(*SHOP, shop).result(), shop)
    patched = client.namespaces.update(*SHOP, models.EHNamespace(tags={"team": "b"}))
    same((patched.tags, patched.maximum_throughput_units, patched.identity), ({"team": "b"}, 10, shop.identity))
    client.namespaces.begin_create_or_update("other", "till", models.EHNamespace(location="here")).result()
    same(names(client.namespaces.list()), ["default", "shop", "till"])
    same(names(client.namespaces.list_by_resource_group("retail")), ["shop"])
    refused(404, "resource group", lambda: client.namespaces.get("other", "shop"))
    refused(409, "another", lambda: client.namespaces.begin_create_or_update("other", "shop", asked))
    for properties, words in [
        (models.EHNamespaceProperties(public_network_access="Disabled"), "can only be Enabled"),
        (models.EHNamespaceProperties(encryption=models.Encryption(key_source="Microsoft.KeyVault")), "encryption"),
    ]:
        refused(400, words, partial(client.namespaces.update, *SHOP, models.EHNamespace(properties=properties)))


def hubs() -> None:
    capture = models.CaptureDescription(
        enabled=True,
        encoding="AvroDeflate",
        interval_in_seconds=120,
        destination=models.Destination(
            name="EventHubArchive.AzureBlockBlob",
            properties=models.DestinationProperties(storage_account_resource_id="default", blob_container="archive"),
        ),
    )
    retention = models.RetentionDescription(cleanup_policy="Delete", retention_time_in_hours=5)
    asked = models.EventhubProperties(partition_count=2, retention_description=retention, capture_description=capture)
    hub = client.event_hubs.create_or_update(*ORDERS, models.Eventhub(properties=asked))
    same((hub.partition_ids, hub.status, hub.retention_description.retention_time_in_hours), (["0", "1"], "Active", 5))
    same(hub.capture_description.encoding, "AvroDeflate")
    same(hub.capture_description.destination.blob_container, "archive")

    hub.retention_description.retention_time_in_hours = 48
    hub.capture_description.enabled = False
    hub = client.event_hubs.create_or_update(*ORDERS, hub)
    same(hub, client.event_hubs.get(*ORDERS))
    same((hub.message_retention_in_days, hub.capture_description.enabled), (2, False))
    client.event_hubs.create_or_update(*SHOP, "returns", models.Eventhub())
    same(names(client.event_hubs.list_by_namespace(*SHOP, skip=1, top=5)), ["returns"])
    hub.partition_count = 3
    refused(409, "Standard", lambda: client.event_hubs.create_or_update(*ORDERS, hub))

    group = models.ConsumerGroup(properties=models.ConsumerGroupProperties(user_metadata="ours"))
    client.consumer_groups.create_or_update(*ORDERS, "billing", group)
    same(client.consumer_groups.get(*ORDERS, "billing").user_metadata, "ours")
    same(names(client.consumer_groups.list_by_event_hub(*ORDERS)), ["$Default", "billing"])


def rule(*rights: str) -> models.AuthorizationRule:
    return models.AuthorizationRule(properties=models.AuthorizationRuleProperties(rights=list(rights)))


def rules() -> None:
    for operations, scope in [(client.namespaces, SHOP), (client.event_hubs, ORDERS)]:
        operations.create_or_update_authorization_rule(*scope, "app", rule("Send", "Listen"))
        same(operations.get_authorization_rule(*scope, "app").rights, ["Send", "Listen"])
        same(names(operations.list_authorization_rules(*scope))[-1], "app")
        old = operations.list_keys(*scope, "app")
        new = operations.regenerate_keys(*scope, "app", models.RegenerateAccessKeyParameters(key_type="PrimaryKey"))
        assert new.primary_key != old.primary_key and new.secondary_key == old.secondary_key

    # With TLS, this SDK takes a port other than 5671 only as its custom endpoint.
    with EventHubProducerClient.from_connection_string(
        new.primary_connection_string,
        connection_verify=CA_FILE,
        custom_endpoint_address=new.primary_connection_string.split(";")[0].removeprefix("Endpoint="),
        transport_type=TransportType.Amqp,
    ) as producer:
        producer.send_batch([EventData("hello")])


def network_and_schemas() -> None:
    allowed = [models.NWRuleSetIpRules(ip_mask=mask, action="Allow") for mask in ("127.0.0.0/8", "::1")]
    asked = models.NetworkRuleSetProperties(default_action="Deny", ip_rules=allowed)
    client.namespaces.create_or_update_network_rule_set(*SHOP, models.NetworkRuleSet(properties=asked))
    stored = client.namespaces.get_network_rule_set(*SHOP)
    same((stored.default_action, stored.ip_rules), ("Deny", allowed))
    same(client.namespaces.create_or_update_network_rule_set(*SHOP, stored), stored)
    same(client.namespaces.list_network_rule_set(*SHOP).value, [stored])

    group = models.SchemaGroupProperties(schema_type="Avro", schema_compatibility="Backward")
    client.schema_registry.create_or_update(*SHOP, "events", models.SchemaGroup(properties=group))
    same(client.schema_registry.get(*SHOP, "events").schema_compatibility, "Backward")
    same(names(client.schema_registry.list_by_namespace(*SHOP)), ["events"])


def tenant() -> None:
    """The token is of a Data Owner of shop, and the address names no namespace."""
    client.event_hubs.create_or_update(*SHOP, "mine", models.Eventhub())
    assert client.namespaces.list_keys(*SHOP, "app").primary_key
    bigger = models.EHNamespace(sku=models.Sku(name="Standard", capacity=9))
    refused(403, "operator", lambda: client.namespaces.update(*SHOP, bigger))
    for name in ("till", "missing"):
        refused(403, "", partial(client.namespaces.get, "other", name))


def remove() -> None:
    for delete, get, name in [
        (client.consumer_groups.delete, client.consumer_groups.get, (*ORDERS, "billing")),
        (client.event_hubs.delete_authorization_rule, client.event_hubs.get_authorization_rule, (*ORDERS, "app")),
        (client.namespaces.delete_authorization_rule, client.namespaces.get_authorization_rule, (*SHOP, "app")),
        (client.schema_registry.delete, client.schema_registry.get, (*SHOP, "events")),
        (client.event_hubs.delete, client.event_hubs.get, ORDERS),
        (lambda *path: client.namespaces.begin_delete(*path).result(), client.namespaces.get, SHOP),
    ]:
        get(*name)
        delete(*name)
        refused(404, "", partial(get, *name))
        delete(*name)


for part in {"build": [namespaces, hubs, rules, network_and_schemas], "tenant": [tenant], "remove": [remove]}[STEP]:
    part()
print(STEP)
