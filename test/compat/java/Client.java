import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Runs kafka-clients, 1.x or 4.x, as package protocol describes. Class Version holds what differs between them. */
public class Client implements Protocol {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

    private final Map<String, Object> common;
    private KafkaProducer<byte[], byte[]> producer;

    public static void main(String[] args) throws Exception {
        var client = new Client(JSON.readValue(INPUT.readLine(), Connection.class));
        for (String line; (line = INPUT.readLine()) != null; ) {
            var command = JSON.readValue(line, Command.class);
            switch (command.op()) {
                case "open-producer" -> client.openProducer(command);
                case "send" -> client.send(command);
                case "consume" -> client.consume(command);
                case "offset-at" -> client.offsetAt(command);
                default -> client.administer(command);
            }
        }
        client.closeProducer();
    }

    private Client(Connection connection) throws Exception {
        // 1.x cannot read PEM.
        var trusted = KeyStore.getInstance("JKS");
        trusted.load(null, null);
        try (var pem = new FileInputStream(connection.caFile()); var file = new FileOutputStream("trusted.jks")) {
            trusted.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(pem));
            trusted.store(file, "public".toCharArray());
        }
        common = Map.of(
            "bootstrap.servers", connection.address(),
            "client.id", connection.clientId(),
            "security.protocol", "SASL_SSL",
            "ssl.truststore.location", "trusted.jks",
            "ssl.truststore.password", "public",
            "sasl.mechanism", "PLAIN",
            "sasl.jaas.config", "org.apache.kafka.common.security.plain.PlainLoginModule required username=\"%s\" password=\"%s\";"
                .formatted(connection.user(), connection.password()));
    }

    private void openProducer(Command command) {
        closeProducer();
        var config = new HashMap<>(common);
        config.put("compression.type", command.codec());
        config.put("acks", String.valueOf(command.acks()));
        config.put("enable.idempotence", command.idempotent());
        config.put("linger.ms", 20);
        config.put("retries", Integer.MAX_VALUE);
        config.put("request.timeout.ms", 90_000); // 1.x also expires waiting batches after this
        producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
        reply(Map.of());
    }

    private void closeProducer() {
        if (producer != null) producer.close();
    }

    private void send(Command command) throws Exception {
        var pending = new ArrayList<Future<RecordMetadata>>();
        for (var event : command.events()) {
            var record = new ProducerRecord<>(command.topic(), null, event.timestamp(), event.key(), event.value());
            if (event.headers() != null) event.headers().forEach(h -> record.headers().add(h.key(), h.value()));
            pending.add(producer.send(record));
        }
        var acks = new ArrayList<Position>();
        for (var ack : pending) acks.add(new Position(ack.get().partition(), ack.get().offset()));
        reply(Map.of("acks", acks));
    }

    private void consume(Command command) {
        var config = new HashMap<>(common);
        config.put("group.id", command.group());
        config.put("auto.offset.reset", "earliest");
        config.put("auto.commit.interval.ms", 200);
        if (command.assignor().equals("uniform")) {
            config.put("group.protocol", "consumer");
        } else {
            config.put("heartbeat.interval.ms", 200);
            config.put("session.timeout.ms", 45_000);
        }
        if (!command.instance().isEmpty()) config.put("group.instance.id", command.instance());
        if (command.assignor().equals("cooperative-sticky")) {
            config.put("partition.assignment.strategy", "org.apache.kafka.clients.consumer.CooperativeStickyAssignor");
        }
        var endOfInput = CompletableFuture.runAsync(() -> INPUT.lines().count());
        try (var consumer = consumer(config)) {
            Version.subscribe(consumer, command.topics(), new ConsumerRebalanceListener() {
                public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}

                public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
                    // A cooperative member reads on after the automatic commit with which a rebalance begins.
                    if (command.assignor().equals("cooperative-sticky")) consumer.commitSync();
                    reply(Map.of("revoked", partitions.stream().map(TopicPartition::partition).toList()));
                }
            });
            while (!endOfInput.isDone()) {
                for (var r : Version.poll(consumer)) {
                    var headers = Arrays.stream(r.headers().toArray()).map(h -> new Header(h.key(), h.value())).toList();
                    reply(Map.of("event", new Event(r.topic(), r.partition(), r.offset(), r.timestamp(), r.key(), r.value(), headers)));
                }
            }
        }
    }

    private void offsetAt(Command command) {
        try (var consumer = consumer(common)) {
            var partition = new TopicPartition(command.topic(), 0);
            var found = consumer.offsetsForTimes(Map.of(partition, command.number())).get(partition);
            replyValues(List.of(found == null ? -1 : found.offset()));
        }
    }

    private void administer(Command command) throws Exception {
        var topic = command.topic();
        int number = (int) command.number();
        try (var admin = AdminClient.create(common)) {
            replyValues(switch (command.op()) {
                case "brokers" -> admin.describeCluster().nodes().get().stream().map(n -> n.host() + ":" + n.port()).toList();
                case "topics" -> admin.listTopics().names().get();
                case "create-topic" -> done(admin.createTopics(List.of(new NewTopic(topic, number, (short) 1))).all());
                case "grow-topic" -> done(admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(number))).all());
                case "delete-topic" -> done(admin.deleteTopics(List.of(topic)).all());
                default -> Version.administer(admin, command);
            });
        }
    }

    static List<?> done(Future<Void> result) throws Exception {
        result.get();
        return List.of();
    }

    private static KafkaConsumer<byte[], byte[]> consumer(Map<String, Object> config) {
        return new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    private static void replyValues(Collection<?> values) {
        reply(Map.of("values", values.stream().map(Object::toString).toList()));
    }

    private static void reply(Map<String, ?> reply) {
        System.out.println(JSON.valueToTree(reply).toString());
    }
}
