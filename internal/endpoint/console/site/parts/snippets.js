// Each snippet sends one event. None holds a secret: all read the variable that the page's first step sets.

/**
 * @typedef {object} Target
 * @property {string} topic
 * @property {string} namespace
 * @property {string} origin is the HTTP port's
 * @property {string} kafka is a host and port
 * @property {string} [amqp] is one too, if the SDKs cannot take it from the connection string
 * @property {boolean} tls is for Kafka and AMQP
 * @property {string} ca is the authority's file, or "" for the system's
 */
/** @typedef {{id: string, title: string, protocol: "kafka" | "amqp" | "http", needs: string, code: (target: Target) => string}} Snippet */

export const variable = "CAUDAL_CONNECTION_STRING";
const quoted = JSON.stringify;

/** @param {string} text */
export const shellWord = (text) => (/^[\w./:=-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

/** @param {(string | false | undefined)[]} all */
const lines = (...all) => all.filter((line) => typeof line === "string").join("\n");

/** @param {Target} target */
const trusts = ({ tls, ca }) => tls && ca !== "";

/** With a custom endpoint, the SDKs want no port in the string. @param {Target} target @param {string} read */
function withoutPort({ amqp }, read) {
  return amqp ? `${read}.replace(${quoted(`:${amqp.split(":").at(-1)}/`)}, "/")` : read;
}

/** @type {Snippet[]} */
export const snippets = [
  {
    id: "curl", title: "curl", protocol: "http", needs: "It sends an event, and reads the newest ones.",
    code: ({ origin, topic, namespace, ca }) => {
      const curl = `curl --fail-with-body${origin.startsWith("https") && ca ? ` --cacert ${shellWord(ca)}` : ""} --user "\\$ConnectionString:$${variable}"`;
      const events = `${origin}/api/v1/namespaces/${namespace}/topics/${topic}/events`;
      return lines(`${curl} \\`, `  --json '{"key": {"text": "alice"}, "value": {"text": "hello"}}' \\`, `  ${shellWord(events)}`, "",
        `${curl} \\`, `  --json '{"limit": 5}' \\`, `  ${shellWord(`${events}/search`)}`);
    },
  },
  {
    id: "cli", title: "caudal", protocol: "kafka", needs: "The command line sends an event, and reads the topic.",
    code: (target) => {
      const flags = shellWord(target.topic) + (trusts(target) ? ` --ca-file ${shellWord(target.ca)}` : "");
      return lines(`echo hello | caudal produce ${flags}`, `caudal consume ${flags} --from-beginning --exit-at-end`);
    },
  },
  {
    id: "kafka-java", title: "Java properties", protocol: "kafka", needs: "For any Java client, Kafka Streams, Connect and Kafka's own tools.",
    code: (target) => lines(
      "cat > client.properties <<EOF",
      `bootstrap.servers=${target.kafka}`,
      `security.protocol=${target.tls ? "SASL_SSL" : "SASL_PLAINTEXT"}`,
      "sasl.mechanism=PLAIN",
      `sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="\\$ConnectionString" password="$${variable}";`,
      trusts(target) && "ssl.truststore.type=PEM",
      trusts(target) && `ssl.truststore.location=${target.ca.replaceAll("\\", "/").replace(/[$`]/g, "\\$&")}`,
      "EOF",
      "",
      `echo hello | kafka-console-producer.sh --bootstrap-server ${shellWord(target.kafka)} --command-config client.properties --topic ${shellWord(target.topic)}`),
  },
  {
    id: "kafka-python", title: "Python", protocol: "kafka", needs: "pip install confluent-kafka. The settings serve every client that is built on librdkafka.",
    code: (target) => lines(
      "import os", "", "from confluent_kafka import Producer", "",
      "producer = Producer({",
      `    "bootstrap.servers": ${quoted(target.kafka)},`,
      `    "security.protocol": "${target.tls ? "SASL_SSL" : "SASL_PLAINTEXT"}",`,
      '    "sasl.mechanism": "PLAIN",',
      '    "sasl.username": "$ConnectionString",',
      `    "sasl.password": os.environ["${variable}"],`,
      trusts(target) && `    "ssl.ca.location": ${quoted(target.ca)},`,
      "})",
      `producer.produce(${quoted(target.topic)}, key="alice", value="hello", on_delivery=lambda error, sent: print(error or sent.offset()))`,
      "producer.flush()"),
  },
  {
    id: "kafka-node", title: "Node.js", protocol: "kafka", needs: "npm install kafkajs. Save it as send.mjs.",
    code: (target) => lines(
      trusts(target) && 'import { readFileSync } from "node:fs";',
      'import { Kafka } from "kafkajs";', "",
      "const producer = new Kafka({",
      `  brokers: [${quoted(target.kafka)}],`,
      target.tls && `  ssl: ${target.ca ? `{ ca: readFileSync(${quoted(target.ca)}) }` : "true"},`,
      `  sasl: { mechanism: "plain", username: "$ConnectionString", password: process.env.${variable} },`,
      "}).producer();",
      "await producer.connect();",
      `await producer.send({ topic: ${quoted(target.topic)}, messages: [{ key: "alice", value: "hello" }] });`,
      "await producer.disconnect();"),
  },
  {
    id: "hubs-python", title: "Python", protocol: "amqp", needs: "pip install azure-eventhub.",
    code: (target) => lines(
      "import os", "", `from azure.eventhub import EventData, EventHubProducerClient${target.amqp ? ", TransportType" : ""}`, "",
      "with EventHubProducerClient.from_connection_string(",
      `    ${withoutPort(target, `os.environ["${variable}"]`)},`,
      `    eventhub_name=${quoted(target.topic)},`,
      target.amqp && `    custom_endpoint_address="sb://${target.amqp}",\n    transport_type=TransportType.Amqp,`,
      trusts(target) && `    connection_verify=${quoted(target.ca)},`,
      ") as producer:",
      '    producer.send_batch([EventData("hello")], partition_key="alice")'),
  },
  {
    id: "hubs-node", title: "Node.js", protocol: "amqp", needs: "npm install @azure/event-hubs. Save it as send.mjs.",
    code: (target) => lines(
      trusts(target) && `// Run it with NODE_EXTRA_CA_CERTS=${shellWord(target.ca)}`,
      'import { EventHubProducerClient } from "@azure/event-hubs";', "",
      `const connectionString = ${withoutPort(target, `process.env.${variable}`)};`,
      `const producer = new EventHubProducerClient(connectionString, ${quoted(target.topic)}${target.amqp ? `, { customEndpointAddress: "sb://${target.amqp}" }` : ""});`,
      'await producer.sendBatch([{ body: "hello" }], { partitionKey: "alice" });',
      "await producer.close();"),
  },
  {
    id: "hubs-java", title: "Java", protocol: "amqp", needs: "With com.azure:azure-messaging-eventhubs. Save it as Send.java.",
    code: (target) => lines(
      trusts(target) && `// keytool -importcert -noprompt -file ${shellWord(target.ca)} -keystore trust.p12 -storepass changeit`,
      trusts(target) && "// Run it with -Djavax.net.ssl.trustStore=trust.p12 -Djavax.net.ssl.trustStorePassword=changeit",
      "import com.azure.messaging.eventhubs.EventData;", "import com.azure.messaging.eventhubs.EventHubClientBuilder;", "import java.util.List;", "",
      "public class Send {",
      "  public static void main(String[] args) {",
      "    try (var producer = new EventHubClientBuilder()",
      `        .connectionString(${withoutPort(target, `System.getenv("${variable}")`)}, ${quoted(target.topic)})`,
      target.amqp && `        .customEndpointAddress("https://${target.amqp}")`,
      "        .buildProducerClient()) {",
      '      producer.send(List.of(new EventData("hello")));',
      "    }", "  }", "}"),
  },
  {
    id: "hubs-go", title: "Go", protocol: "amqp", needs: "If the connection string has an EntityPath, give \"\" as the hub's name.",
    code: (target) => lines(
      trusts(target) && `// Run it with SSL_CERT_FILE=${shellWord(target.ca)}`,
      "package main", "", "import (", '\t"context"', '\t"log"', '\t"os"', target.amqp && '\t"strings"', "",
      '\t"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"', ")", "",
      "func main() {",
      `\tctx, connectionString := context.Background(), os.Getenv("${variable}")`,
      target.amqp && `\tconnectionString = strings.Replace(connectionString, ":${target.amqp.split(":").at(-1)}/", "/", 1)`,
      `\tproducer, err := azeventhubs.NewProducerClientFromConnectionString(connectionString, ${quoted(target.topic)},`,
      target.amqp ? `\t\t&azeventhubs.ProducerClientOptions{CustomEndpoint: "${target.amqp}"})` : "\t\tnil)",
      "\tcheck(err)", "\tdefer producer.Close(ctx)",
      "\tbatch, err := producer.NewEventDataBatch(ctx, nil)", "\tcheck(err)",
      '\tcheck(batch.AddEventData(&azeventhubs.EventData{Body: []byte("hello")}, nil))',
      "\tcheck(producer.SendEventDataBatch(ctx, batch, nil))", "}", "",
      "func check(err error) {", "\tif err != nil {", "\t\tlog.Fatal(err)", "\t}", "}"),
  },
];
