// Runs KafkaJS as package protocol describes.
const { once } = require('node:events')
const { readFileSync } = require('node:fs')
const { createInterface } = require('node:readline')
const { setTimeout } = require('node:timers/promises')
const { CompressionTypes, ConfigResourceTypes, Kafka, Partitioners, logLevel } = require('kafkajs')

/**
 * @typedef {{ key: string, value: string }} Header
 * @typedef {{ timestamp: number, key: string | null, value: string | null, headers?: Header[] }} Event
 * @typedef {{ op: string, topic: string, topics: string[], group: string, number: number, codec: string, acks: number,
 *   idempotent: boolean, events: Event[] }} Command
 */

const retentionKey = 'retention.ms'
const retry = { retries: 200, maxRetryTime: 1000 }

/** @param {string | null} text */
const decode = text => (text === null ? null : Buffer.from(text, 'base64'))
/** @param {Buffer | string | null | undefined} data */
const encode = data => data?.toString('base64') ?? null
/** @param {object} fields */
const reply = fields => console.log(JSON.stringify(fields))

/** @param {Kafka} kafka @param {Command} settings */
async function openProducer(kafka, { codec, acks, idempotent }) {
  // KafkaJS reports only each partition's first offset, so the partition of each message is noted as it is chosen.
  const chosen = new WeakMap()
  const partitioner = Partitioners.DefaultPartitioner()
  const producer = kafka.producer({
    idempotent,
    createPartitioner: () => args => chosen.set(args.message, partitioner(args)).get(args.message),
  })
  await producer.connect()
  const compression = codec === 'gzip' ? CompressionTypes.GZIP : CompressionTypes.None

  /** @param {Command} command */
  async function send({ topic, events }) {
    const messages = events.map(event => {
      /** @type {Record<string, Buffer[]>} */
      const headers = {}
      for (const { key, value } of event.headers ?? []) (headers[key] ??= []).push(Buffer.from(value, 'base64'))
      return { key: decode(event.key), value: decode(event.value), timestamp: String(event.timestamp), headers }
    })
    const results = await producer.send({ topic, messages, acks, compression })
    const next = Object.fromEntries(results.map(r => [r.partition, Number(r.baseOffset)]))
    return messages.map(m => ({ partition: chosen.get(m), offset: next[chosen.get(m)]++ }))
  }
  return { send, close: producer.disconnect }
}

/** @param {Kafka} kafka @param {Command} command @param {Promise<unknown>} endOfInput */
async function consume(kafka, { group, topics }, endOfInput) {
  const consumer = kafka.consumer({ groupId: group, heartbeatInterval: 200, maxWaitTimeInMs: 500, retry })
  await consumer.connect()
  await consumer.subscribe({ topics, fromBeginning: true })
  await consumer.run({
    eachMessage: async ({ topic, partition, message }) => {
      const headers = Object.entries(message.headers ?? {}).flatMap(([key, values]) =>
        [values].flat().map(value => ({ key, value: encode(value) })))
      const [offset, timestamp] = [Number(message.offset), Number(message.timestamp)]
      reply({ event: { topic, partition, offset, timestamp, key: encode(message.key), value: encode(message.value), headers } })
    },
  })
  await endOfInput
  // After a lost connection, KafkaJS has been seen not to finish.
  await Promise.race([consumer.disconnect(), setTimeout(30000)])
}

/** @param {import('kafkajs').Admin} admin @param {Command} command @returns {Promise<unknown[]>} */
async function administer(admin, { op, topic, group, number }) {
  const resource = { type: ConfigResourceTypes.TOPIC, name: topic }
  switch (op) {
    case 'offset-at':
      return (await admin.fetchTopicOffsetsByTimestamp(topic, number)).map(p => p.offset)
    case 'brokers':
      return (await admin.describeCluster()).brokers.map(b => `${b.host}:${b.port}`)
    case 'topics':
      return admin.listTopics()
    case 'create-topic':
      // Its wait for leaders fails if Kafka has not yet learned of the topic.
      await admin.createTopics({ topics: [{ topic, numPartitions: number }], waitForLeaders: false })
      return []
    case 'grow-topic':
      await admin.createPartitions({ topicPartitions: [{ topic, count: number }] })
      return []
    case 'partitions':
      return (await admin.fetchTopicMetadata({ topics: [topic] })).topics.map(t => t.partitions.length)
    case 'set-retention': {
      const configEntries = [{ name: retentionKey, value: String(number) }]
      await admin.alterConfigs({ validateOnly: false, resources: [{ ...resource, configEntries }] })
      return []
    }
    case 'retention': {
      const resources = [{ ...resource, configNames: [retentionKey] }]
      return (await admin.describeConfigs({ includeSynonyms: true, resources })).resources[0].configEntries.map(e => e.configValue)
    }
    case 'delete-topic':
      await admin.deleteTopics({ topics: [topic] })
      return []
    case 'groups':
      return (await admin.listGroups()).groups.map(g => g.groupId)
    case 'group-state':
      return (await admin.describeGroups([group])).groups.map(g => g.state)
    case 'committed':
      return (await admin.fetchOffsets({ groupId: group, topics: [topic] }))[0].partitions.map(p => p.offset)
    case 'delete-group':
      await admin.deleteGroups([group])
      return []
    default:
      throw new Error(`unknown op ${op}`)
  }
}

async function main() {
  const input = createInterface({ input: process.stdin })
  const endOfInput = once(input, 'close')
  const lines = input[Symbol.asyncIterator]()
  const connection = JSON.parse((await lines.next()).value)
  const kafka = new Kafka({
    brokers: [connection.address],
    clientId: connection.client_id,
    ssl: { ca: readFileSync(connection.ca_file) },
    sasl: { mechanism: 'plain', username: connection.user, password: connection.password },
    connectionTimeout: 10000,
    retry,
    logLevel: logLevel.WARN,
    logCreator: () => entry => console.error(JSON.stringify(entry.log)),
  })
  let producer
  for await (const line of lines) {
    /** @type {Command} */
    const command = JSON.parse(line)
    if (command.op === 'open-producer') {
      await producer?.close()
      producer = await openProducer(kafka, command)
      reply({})
    } else if (command.op === 'send') {
      reply({ acks: await producer?.send(command) })
    } else if (command.op === 'consume') {
      await consume(kafka, command, endOfInput)
    } else {
      const admin = kafka.admin()
      await admin.connect()
      reply({ values: (await administer(admin, command)).map(String) })
      await admin.disconnect()
    }
  }
  await producer?.close()
}

// Exiting at once would drop the replies that still wait for room in the pipe.
main().then(() => process.stdout.write('', () => process.exit()))
