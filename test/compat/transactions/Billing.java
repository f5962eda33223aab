import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * A Kafka Streams application. It joins "orders" (order, customer) with "payments" (order, amount), and writes three
 * kinds of line to "report". Every order adds one of each, so the set of lines does not depend on the order of arrival.
 *
 * <p>Arguments: bootstrap servers, a state folder, and an order at which to hang inside a transaction.
 */
public final class Billing {
  private static final Duration WINDOW = Duration.ofSeconds(10);
  private static final Duration GRACE = Duration.ofHours(1);
  private static final String INVOICES = "invoices";

  public static void main(String[] args) {
    var builder = new StreamsBuilder();
    builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(INVOICES), Serdes.String(), Serdes.Long()));
    KStream<String, String> orders = builder.stream("orders");
    KStream<String, String> payments = builder.stream("payments");
    KStream<String, String> paid = orders
        .join(payments, (customer, amount) -> customer + " " + amount, JoinWindows.ofTimeDifferenceAndGrace(WINDOW, GRACE))
        .map((order, joined) -> KeyValue.pair(joined.split(" ")[0], order + " " + joined))
        .repartition();
    paid.mapValues(payment -> "paid " + payment).to("report");
    paid.groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE))
        .count()
        .toStream()
        .map((at, count) -> KeyValue.pair(at.key(), "window " + at.key() + " " + at.window().start() + " " + count))
        .to("report");
    paid.process(() -> new Invoicer(args[2]), INVOICES).to("report");

    var settings = new Properties();
    settings.put("application.id", "billing");
    settings.put("bootstrap.servers", args[0]);
    settings.put("state.dir", args[1]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("statestore.cache.max.bytes", 0); // every count is an output
    settings.put("group.instance.id", "only"); // a restart need not wait for the session to time out
    settings.put("transaction.timeout.ms", 600_000); // so that only fencing can end what a killed run left open
    var streams = new KafkaStreams(builder.build(), settings);
    streams.setUncaughtExceptionHandler(error -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
      return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
    });
    streams.start();
  }

  /** Numbers each customer's invoices. */
  private static final class Invoicer extends ContextualProcessor<String, String, String, String> {
    private final String hangAt;

    Invoicer(String hangAt) {
      this.hangAt = hangAt;
    }

    @Override
    public void process(Record<String, String> payment) {
      KeyValueStore<String, Long> invoices = context().getStateStore(INVOICES);
      Long last = invoices.get(payment.key());
      long number = last == null ? 1 : last + 1;
      invoices.put(payment.key(), number);
      context().forward(payment.withValue("invoice " + payment.key() + " " + number));
      if (payment.value().startsWith(hangAt + " ")) {
        System.out.println("hanging");
        while (true) {
          LockSupport.park();
        }
      }
    }
  }
}
