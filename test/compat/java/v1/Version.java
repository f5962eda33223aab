import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.config.ConfigResource;

/** Calls that only kafka-clients 1.x has. */
class Version {
    static ConsumerRecords<byte[], byte[]> poll(Consumer<byte[], byte[]> consumer) {
        return consumer.poll(100);
    }

    static void subscribe(Consumer<byte[], byte[]> consumer, List<String> topics, ConsumerRebalanceListener listener) {
        consumer.subscribe(topics, listener);
    }

    static List<?> administer(AdminClient admin, Protocol.Command command) throws Exception {
        var topic = command.topic();
        return switch (command.op()) {
            case "partitions" -> List.of(admin.describeTopics(List.of(topic)).all().get().get(topic).partitions().size());
            case "set-retention" -> Client.done(admin.alterConfigs(Map.of(new ConfigResource(ConfigResource.Type.TOPIC, topic),
                new Config(List.of(new ConfigEntry("retention.ms", String.valueOf(command.number())))))).all());
            default -> throw new IllegalArgumentException("unknown op " + command.op());
        };
    }
}
