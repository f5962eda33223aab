package metrics

import "caudal/internal/broker"

// These have the names and labels of kafka_exporter, and the label namespace.
var (
	brokers         = &series{"kafka_brokers", "Nodes that are up."}
	brokerInfo      = &series{"kafka_broker_info", "The id and Kafka address of each node that is up."}
	topicPartitions = &series{"kafka_topic_partitions", "Partitions of the topic."}

	endOffset       = &series{"kafka_topic_partition_current_offset", "Offset after the partition's last event."}
	startOffset     = &series{"kafka_topic_partition_oldest_offset", "Offset at which the partition starts."}
	leader          = &series{"kafka_topic_partition_leader", "Node that leads the partition, or -1."}
	preferred       = &series{"kafka_topic_partition_leader_is_preferred", "1 if the preferred copy leads."}
	replicas        = &series{"kafka_topic_partition_replicas", "Copies of the partition."}
	inSync          = &series{"kafka_topic_partition_in_sync_replica", "Copies that are in sync."}
	underReplicated = &series{"kafka_topic_partition_under_replicated_partition", "1 if fewer copies are in sync than should be."}

	groupOffset    = &series{"kafka_consumergroup_current_offset", "Offset that the group has committed."}
	groupOffsetSum = &series{"kafka_consumergroup_current_offset_sum", "Sum of the group's committed offsets in the topic."}
	groupLag       = &series{"kafka_consumergroup_lag", "Offsets from the group's committed one to the partition's end."}
	groupLagSum    = &series{"kafka_consumergroup_lag_sum", "Sum of the group's lag in the topic."}
	groupMembers   = &series{"kafka_consumergroup_members", "Members of the group."}
)

// traffic is by broker.Figure.
var traffic = [len(broker.Counts{})]*series{
	broker.EventsIn:          {"caudal_incoming_messages_total", "Events that clients have sent and that became durable."},
	broker.BytesIn:           {"caudal_incoming_bytes_total", "Bytes of those events, as stored."},
	broker.EventsOut:         {"caudal_outgoing_messages_total", "Events that clients have been sent."},
	broker.BytesOut:          {"caudal_outgoing_bytes_total", "Bytes of the events that clients have been sent, as stored."},
	broker.Requests:          {"caudal_incoming_requests_total", "Batches sent, and reads that gave events or failed."},
	broker.ThrottledRequests: {"caudal_throttled_requests_total", "Requests that were refused or delayed for the namespace's units."},
	broker.UserErrors:        {"caudal_user_errors_total", "Requests that failed through the client's fault."},
	broker.ServerErrors:      {"caudal_server_errors_total", "Requests that failed through the server's fault."},
	broker.CapturedEvents:    {"caudal_captured_messages_total", "Events that capture has archived."},
	broker.CapturedBytes:     {"caudal_captured_bytes_total", "Bytes that capture has archived."},
}

// These are for each namespace, topic or group.
var (
	connections        = &series{"caudal_active_connections", "Open Kafka and AMQP connections."}
	connectionsOpened  = &series{"caudal_connections_opened_total", "Kafka and AMQP connections that were opened."}
	connectionsClosed  = &series{"caudal_connections_closed_total", "Kafka and AMQP connections that were closed."}
	connectionsRefused = &series{"caudal_connections_refused_total", "Connections past the limit of the namespace's SKU."}

	units       = &series{"caudal_namespace_units", "Throughput, processing or capacity units of the namespace."}
	mostUnits   = &series{"caudal_namespace_maximum_units", "Units up to which the namespace inflates."}
	byteLimit   = &series{"caudal_namespace_limit_bytes_per_second", "Bytes that the namespace's units allow."}
	eventsLimit = &series{"caudal_namespace_limit_messages_per_second", "Events that the namespace's units allow."}

	topicBytes     = &series{"caudal_topic_size_bytes", "Size of one copy of the topic's partitions that the node leads."}
	backlogEvents  = &series{"caudal_capture_backlog_messages", "Events that wait to be captured."}
	backlogBytes   = &series{"caudal_capture_backlog_bytes", "Bytes that wait to be captured."}
	captureFailing = &series{"caudal_capture_failing_partitions", "Partitions whose latest attempt to capture has failed."}

	mirrorLagEvents  = &series{"caudal_mirror_lag_messages", "Offsets that the source had beyond the mirror's end when it was last heard."}
	mirrorLagSeconds = &series{"caudal_mirror_lag_seconds", "How far in time the slowest partition is behind the source."}
	mirrorMissed     = &series{"caudal_mirror_missed_messages", "Offsets that the source deleted before they were mirrored."}
	mirrorFailing    = &series{"caudal_mirror_failing_partitions", "Partitions that have halted, or whose source cannot be read."}

	lagEvents  = &series{"caudal_consumer_lag_messages", "Offsets from a Kafka or AMQP group's position to the partition's end."}
	lagSeconds = &series{"caudal_consumer_lag_seconds", "Age of the first event that the group has not read, or 0."}
)

// These are for the operator.
var (
	nodeUp          = &series{"caudal_cluster_node_up", "1 if the controller reaches the node with this id."}
	healthy         = &series{"caudal_node_healthy", "1 if the node can do its work, as at /health."}
	controller      = &series{"caudal_node_controller", "1 if the node leads the metadata."}
	nodeReplicas    = &series{"caudal_node_replicas", "Copies of partitions on the node."}
	nodeLeaders     = &series{"caudal_node_leaders", "Partitions that the node leads."}
	freeBytes       = &series{"caudal_disk_free_bytes", "Space left on the disk of the data folder."}
	storedBytes     = &series{"caudal_disk_stored_bytes", "Size of the node's copies of partitions."}
	innerLeaderless = &series{"caudal_internal_leaderless_partitions", "Partitions of internal topics without a leader."}
	innerShort      = &series{"caudal_internal_under_replicated_partitions", "Partitions of internal topics that are short of copies in sync."}
	damagedCopies   = &series{"caudal_damaged_replicas", "Copies on the node that are damaged, and not yet rebuilt."}
	damageFound     = &series{"caudal_damage_found_total", "Copies on the node that were found to be damaged."}
	scrubbedBytes   = &series{"caudal_scrub_bytes_total", "Bytes that the scrub has verified."}
	scrubbedAt      = &series{"caudal_scrub_finished_timestamp_seconds", "When the scrub last finished a pass, or 0."}
	lackingBatches  = &series{"caudal_replication_lag_batches", "Log entries that copies out of sync lack, in the partitions that the node leads."}
	lackingBytes    = &series{"caudal_replication_rebuild_bytes", "Bytes that the node has yet to send to copies that are being rebuilt."}
)
