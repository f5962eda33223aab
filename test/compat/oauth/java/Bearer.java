import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends and receives for some seconds with Kafka's own OAuth login. Arguments: address, CA file, token URL, client id, topic, seconds. */
public class Bearer {
  public static void main(String[] args) throws Exception {
    String topic = args[4];
    System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", args[2]);
    Map<String, Object> config = new HashMap<>();
    config.put("bootstrap.servers", args[0]);
    config.put("security.protocol", "SASL_SSL");
    config.put("ssl.truststore.type", "PEM");
    config.put("ssl.truststore.location", args[1]);
    config.put("sasl.mechanism", "OAUTHBEARER");
    config.put("sasl.oauthbearer.token.endpoint.url", args[2]);
    config.put("sasl.oauthbearer.client.credentials.client.id", args[3]);
    config.put("sasl.oauthbearer.client.credentials.client.secret", "any");
    config.put("sasl.login.callback.handler.class", "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler");
    // The default validator needs jose4j, which only a broker has.
    config.put("sasl.oauthbearer.jwt.validator.class", "org.apache.kafka.common.security.oauthbearer.ClientJwtValidator");
    config.put("sasl.jaas.config", "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required extension_namespace=\"shop\";");
    // The defaults are for tokens that last minutes.
    config.put("sasl.login.refresh.min.period.seconds", "0");
    config.put("sasl.login.refresh.buffer.seconds", "0");
    config.put("sasl.login.refresh.window.factor", "0.5");
    config.put("enable.metrics.push", "false");
    config.put("group.id", topic);
    config.put("auto.offset.reset", "earliest");
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
        var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      producer.send(new ProducerRecord<>(topic, "event")).get();
      int unread = 1;
      for (long end = System.currentTimeMillis() + 1000 * Long.parseLong(args[5]); System.currentTimeMillis() < end; unread++) {
        unread -= consumer.poll(Duration.ofMillis(100)).count();
        producer.send(new ProducerRecord<>(topic, "event")).get();
        Thread.sleep(50);
      }
      while (unread > 0) {
        unread -= consumer.poll(Duration.ofMillis(100)).count();
      }
      System.out.printf("unread: %d, renewed: %b, disconnects: %.0f%n", unread,
          sum(producer.metrics().values(), "successful-reauthentication-total") > 0,
          sum(producer.metrics().values(), "connection-close-total"));
    }
  }

  static double sum(Collection<? extends Metric> metrics, String name) {
    return metrics.stream().filter(m -> m.metricName().name().equals(name)).mapToDouble(m -> (double) m.metricValue()).sum();
  }
}
