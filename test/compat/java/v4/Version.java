import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/** Calls that only kafka-clients 4.x has. */
class Version {
    static ConsumerRecords<byte[], byte[]> poll(Consumer<byte[], byte[]> consumer) {
        return consumer.poll(Duration.ofMillis(100));
    }

    static void subscribe(Consumer<byte[], byte[]> consumer, List<String> topics, ConsumerRebalanceListener listener) {
        if (topics.get(0).startsWith("^")) {
            consumer.subscribe(new SubscriptionPattern(topics.get(0)), listener);
        } else {
            consumer.subscribe(topics, listener);
        }
    }

    static List<?> administer(AdminClient admin, Protocol.Command command) throws Exception {
        var topic = command.topic();
        var group = command.group();
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        return switch (command.op()) {
            case "partitions" -> List.of(admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().size());
            case "set-retention" -> Client.done(admin.incrementalAlterConfigs(Map.of(resource, List.of(new AlterConfigOp(
                new ConfigEntry("retention.ms", String.valueOf(command.number())), AlterConfigOp.OpType.SET)))).all());
            case "retention" -> List.of(admin.describeConfigs(List.of(resource)).all().get().get(resource).get("retention.ms").value());
            case "groups" -> admin.listGroups().all().get().stream().map(GroupListing::groupId).toList();
            case "group-state" -> List.of(admin.describeConsumerGroups(List.of(group)).all().get().get(group).groupState());
            case "committed" -> List.of(
                admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().get(new TopicPartition(topic, 0)).offset());
            case "delete-group" -> Client.done(admin.deleteConsumerGroups(List.of(group)).all());
            default -> throw new IllegalArgumentException("unknown op " + command.op());
        };
    }
}
