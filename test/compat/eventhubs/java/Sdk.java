import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.core.amqp.AmqpTransportType;
import com.azure.core.amqp.exception.AmqpException;
import com.azure.messaging.eventhubs.EventData;
import com.azure.messaging.eventhubs.EventHubBufferedProducerClientBuilder;
import com.azure.messaging.eventhubs.EventHubClientBuilder;
import com.azure.messaging.eventhubs.models.CreateBatchOptions;
import com.azure.messaging.eventhubs.models.EventPosition;
import com.azure.messaging.eventhubs.models.PartitionEvent;
import com.azure.messaging.eventhubs.models.ReceiveOptions;
import com.azure.messaging.eventhubs.models.SendOptions;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import reactor.core.publisher.Flux;
import reactor.util.retry.Retry;

/** Runs the commands of protocol.go with azure-messaging-eventhubs. */
public class Sdk {
  static final ObjectMapper JSON = new ObjectMapper();
  static final AmqpRetryOptions RETRY = new AmqpRetryOptions().setDelay(Duration.ofMillis(300));
  static JsonNode connection;

  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    connection = JSON.readTree(input.readLine());
    trust(connection.get("ca_file").asText());
    for (String line; (line = input.readLine()) != null; ) {
      JsonNode command = JSON.readTree(line);
      ObjectNode reply = JSON.createObjectNode().put("done", true);
      try {
        switch (command.get("op").asText()) {
          case "describe" -> describe(command, reply);
          case "send", "fill" -> send(command, reply);
          case "buffer" -> buffer(command);
          default -> receive(command);
        }
      } catch (RuntimeException failure) {
        var text = new StringBuilder();
        for (Throwable t = failure; t != null; t = t.getCause()) {
          text.append(t instanceof AmqpException amqp ? amqp.getErrorCondition() : t.getClass()).append(": ").append(t.getMessage());
        }
        reply.put("error", text.toString());
      }
      say(reply);
    }
    System.exit(0);
  }

  static void trust(String caFile) throws Exception {
    var store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null, null);
    try (var pem = new FileInputStream(caFile)) {
      store.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    factory.init(store);
    var context = SSLContext.getInstance("TLS");
    context.init(null, factory.getTrustManagers(), null);
    SSLContext.setDefault(context);
  }

  static void say(JsonNode reply) {
    System.out.writeBytes((reply + "\n").getBytes(StandardCharsets.UTF_8));
    System.out.flush();
  }

  static AmqpTransportType transport() {
    return connection.get("transport").asText().equals("websocket") ? AmqpTransportType.AMQP_WEB_SOCKETS : AmqpTransportType.AMQP;
  }

  static String endpoint() {
    return connection.get("transport").asText().equals("plain") ? null : "https://" + connection.get("address").asText();
  }

  static EventHubClientBuilder builder(JsonNode command) {
    return new EventHubClientBuilder()
        .connectionString(connection.get("connection_string").asText(), command.get("hub").asText())
        .transportType(transport())
        .customEndpointAddress(endpoint())
        .retryOptions(RETRY);
  }

  static String optional(JsonNode command, String field) {
    return command.get(field).asText().isEmpty() ? null : command.get(field).asText();
  }

  static EventData outgoing(JsonNode event) {
    var data = new EventData(Base64.getDecoder().decode(event.get("body").asText()));
    if (!event.get("properties").isNull()) {
      data.getProperties().putAll(JSON.convertValue(event.get("properties"), new TypeReference<Map<String, Object>>() {}));
    }
    return data;
  }

  static void describe(JsonNode command, ObjectNode reply) {
    try (var producer = builder(command).buildProducerClient()) {
      var partition = producer.getPartitionProperties(command.get("partition").asText());
      producer.getPartitionIds().forEach(reply.putArray("partitions")::add);
      reply.put("begin", partition.getBeginningSequenceNumber()).put("last", partition.getLastEnqueuedSequenceNumber());
      reply.put("empty", partition.isEmpty());
    }
  }

  static void send(JsonNode command, ObjectNode reply) {
    try (var producer = builder(command).buildProducerClient()) {
      var batch = producer.createBatch(
          new CreateBatchOptions().setPartitionId(optional(command, "partition")).setPartitionKey(optional(command, "key")));
      command.get("events").forEach(event -> batch.tryAdd(outgoing(event)));
      while (command.get("op").asText().equals("fill") && batch.tryAdd(outgoing(command.get("events").get(0)))) {}
      producer.send(batch);
      reply.put("count", batch.getCount());
    }
  }

  static void buffer(JsonNode command) {
    var left = new AtomicInteger(command.get("events").size());
    var sent = new CompletableFuture<Void>();
    try (var producer = new EventHubBufferedProducerClientBuilder()
        .connectionString(connection.get("connection_string").asText(), command.get("hub").asText())
        .transportType(transport())
        .customEndpointAddress(endpoint())
        .maxWaitTime(Duration.ofMillis(200))
        .onSendBatchSucceeded(batch -> batch.getEvents().forEach(event -> {
          if (left.decrementAndGet() == 0) {
            sent.complete(null);
          }
        }))
        .onSendBatchFailed(batch -> sent.completeExceptionally(batch.getThrowable()))
        .buildClient()) {
      for (JsonNode event : command.get("events")) {
        producer.enqueueEvent(outgoing(event), new SendOptions().setPartitionKey(event.get("key").asText()));
      }
      sent.join();
    }
  }

  static void receive(JsonNode command) {
    long at = command.get("at").asLong();
    EventPosition start = switch (command.get("from").asText()) {
      case "earliest" -> EventPosition.earliest();
      case "latest" -> EventPosition.latest();
      case "offset" -> EventPosition.fromOffsetString(Long.toString(at));
      case "sequence" -> EventPosition.fromSequenceNumber(at);
      default -> EventPosition.fromEnqueuedTime(Instant.ofEpochMilli(at));
    };
    var options = new ReceiveOptions().setTrackLastEnqueuedEventProperties(true);
    if (!command.get("owner_level").isNull()) {
      options.setOwnerLevel(command.get("owner_level").asLong());
    }
    try (var consumer = builder(command).consumerGroup(command.get("group").asText()).buildAsyncConsumerClient()) {
      // This client ends with its connection, and leaves it to the application to go on.
      var next = new AtomicReference<>(start);
      Flux.defer(() -> consumer.receiveFromPartition(command.get("partition").asText(), next.get(), options))
          .doOnNext(received -> next.set(EventPosition.fromSequenceNumber(received.getData().getSequenceNumber())))
          .repeat()
          .retryWhen(Retry.fixedDelay(20, RETRY.getDelay()).filter(t -> t instanceof AmqpException amqp && amqp.isTransient()))
          .take(command.get("count").asInt())
          .doOnNext(received -> report(received, command.get("names_only").asBoolean()))
          .blockLast();
    }
  }

  static void report(PartitionEvent received, boolean namesOnly) {
    EventData data = received.getData();
    var properties = new HashMap<String, Object>();
    data.getProperties().forEach((name, value) -> properties.put(name, namesOnly ? null : value));
    ObjectNode reply = JSON.createObjectNode();
    reply.putObject("event")
        .put("body", data.getBody())
        .put("key", data.getPartitionKey())
        .put("partition", received.getPartitionContext().getPartitionId())
        .put("sequence", data.getSequenceNumber())
        .put("offset", data.getOffsetString())
        .put("enqueued", data.getEnqueuedTime().toEpochMilli())
        .put("last", received.getLastEnqueuedEventProperties().getSequenceNumber())
        .set("properties", properties.isEmpty() ? null : JSON.valueToTree(properties));
    say(reply);
  }
}
