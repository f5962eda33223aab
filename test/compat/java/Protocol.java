import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.List;

/** The messages of package protocol. */
interface Protocol {
    record Connection(String address, String user, String password,
                      @JsonProperty("ca_file") String caFile, @JsonProperty("client_id") String clientId) {}

    record Command(String op, String topic, List<String> topics, String group, long number, String codec, int acks,
                   boolean idempotent, List<Event> events, String assignor, String instance) {}

    record Position(int partition, long offset) {}

    record Header(String key, byte[] value) {}

    record Event(String topic, int partition, long offset, long timestamp, byte[] key, byte[] value, List<Header> headers) {}
}
