// Runs the commands of protocol.go with @azure/event-hubs.
const readline = require("node:readline");
const hubs = require("@azure/event-hubs");
// @ts-expect-error: it comes without types, and is only handed on.
const WebSocket = require("ws");

/**
 * @typedef {{connection_string: string, transport: string, address: string}} Connection
 * @typedef {{body: string, properties: Record<string, unknown> | null, key: string}} Event
 * @typedef {{op: string, hub: string, partition: string, key: string, events: Event[], group: string,
 *   from: string, at: number, count: number, owner_level: number | null, names_only: boolean}} Command
 */

/** @type {Connection} */
let connection;

/** @param {object} reply */
const say = (reply) => console.log(JSON.stringify(reply));

const options = () => ({
  retryOptions: { retryDelayInMs: 500, maxRetries: 6 },
  customEndpointAddress: connection.transport === "plain" ? undefined : `sb://${connection.address}`,
  webSocketOptions: connection.transport === "websocket" ? { webSocket: WebSocket } : undefined,
});

/** @param {Event} event */
const outgoing = (event) => ({ body: Buffer.from(event.body, "base64"), properties: event.properties ?? undefined });

/**
 * @template {{close(): Promise<void>}} Client
 * @param {Client} client
 * @param {(client: Client) => Promise<object>} use
 */
async function using(client, use) {
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}

/** @param {Command} command */
const newProducer = (command) => new hubs.EventHubProducerClient(connection.connection_string, command.hub, options());

/** @param {Command} command */
const describe = (command) =>
  using(newProducer(command), async (producer) => {
    const partition = await producer.getPartitionProperties(command.partition);
    return {
      partitions: await producer.getPartitionIds(),
      begin: partition.beginningSequenceNumber,
      last: partition.lastEnqueuedSequenceNumber,
      empty: partition.isEmpty,
    };
  });

/** @param {Command} command */
const send = (command) =>
  using(newProducer(command), async (producer) => {
    const batch = await producer.createBatch({ partitionId: command.partition || undefined, partitionKey: command.key || undefined });
    for (const event of command.events) batch.tryAdd(outgoing(event));
    while (command.op === "fill" && batch.tryAdd(outgoing(command.events[0])));
    await producer.sendBatch(batch);
    return { count: batch.count };
  });

/** @param {Command} command */
async function buffer(command) {
  /** @type {Error[]} */
  const errors = [];
  const producer = new hubs.EventHubBufferedProducerClient(connection.connection_string, command.hub, {
    ...options(),
    enableIdempotentRetries: true,
    onSendEventsErrorHandler: ({ error }) => errors.push(error),
  });
  await using(producer, async () => {
    for (const event of command.events) await producer.enqueueEvent(outgoing(event), { partitionKey: event.key });
    return {};
  });
  if (errors.length > 0) throw errors[0];
  return {};
}

/** @param {Command} command */
function receive(command) {
  const startPosition = {
    earliest: hubs.earliestEventPosition,
    latest: hubs.latestEventPosition,
    offset: { offset: String(command.at) },
    sequence: { sequenceNumber: command.at },
    time: { enqueuedOn: command.at },
  }[command.from];
  let left = command.count;
  const consumer = new hubs.EventHubConsumerClient(command.group, connection.connection_string, command.hub, options());
  return using(consumer, () => new Promise((resolve, reject) => {
    /** @type {import("@azure/event-hubs").SubscriptionEventHandlers} */
    const handlers = {
      async processEvents(events, context) {
        for (const event of events.slice(0, left)) {
          for (const name in event.properties) if (command.names_only) event.properties[name] = null;
          say({ event: {
            body: Buffer.isBuffer(event.body) ? event.body.toString("base64") : null,
            properties: event.properties,
            key: event.partitionKey,
            partition: context.partitionId,
            sequence: event.sequenceNumber,
            offset: event.offset,
            enqueued: event.enqueuedTimeUtc.getTime(),
            last: context.lastEnqueuedEventProperties?.sequenceNumber,
          } });
          if (--left === 0) resolve({});
        }
      },
      async processError(error) {
        reject(error);
      },
    };
    consumer.subscribe(command.partition, handlers, {
      startPosition,
      ownerLevel: command.owner_level ?? undefined,
      maxBatchSize: 100,
      trackLastEnqueuedEventProperties: true,
      skipParsingBodyAsJson: true,
    });
  }));
}

async function main() {
  /** @type {Record<string, (command: Command) => Promise<object>>} */
  const operations = { describe, send, fill: send, buffer, receive };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (!connection) {
      connection = message;
      continue;
    }
    // After retries, the SDK throws all of their errors as one.
    const explain = (/** @type {any} */ error) => `${error.code}: ${error.message}`;
    const failed = (/** @type {any} */ error) => ({ error: explain(error.errors?.at(-1) ?? error) });
    say({ ...(await operations[message.op](message).catch(failed)), done: true });
  }
}

main();
