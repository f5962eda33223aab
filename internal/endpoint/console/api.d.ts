// The parts of the admin API that the console reads. /api/v1/openapi.json describes them.

interface JSON {
  rawJSON(text: string): unknown;
}

declare namespace Api {
  /** An integer of 64 bits, which is a bigint where a number would round it. */
  type Int = number | bigint;

  type Operation =
    | "create_topic" | "manage_rules" | "read_metrics" | "write_schemas" | "manage_schemas" | "read_connectors" | "manage_connectors"
    | "send" | "read" | "alter_topic" | "alter_settings" | "delete_topic" | "manage_topic_rules" | "reset_group" | "delete_group";
  type Denied = Partial<Record<Operation, string>>;

  interface Listener { name: string; protocol: string; tls: boolean; advertised: string }
  interface Node { node_id: number; cluster_id: string; version: string; dev: boolean; listeners: Listener[]; problem?: string }
  interface Member {
    node_id: number; address: string; rack: string; state: "up" | "stopping" | "down"; leaving: boolean; voter: boolean;
    replicas: number; leaders: number; bytes: Int; faulty: number; problem?: string;
  }
  interface Placement { partition: number; leader: number; replicas: number[]; in_sync: number[] }
  interface Cluster {
    controller: number; nodes: Member[]; partitions: number; leaderless: number; under_replicated: number; moving: number;
    copied_bytes: Int; copy_bytes: Int; settled: boolean; single_copy: unknown[]; attention: (Placement & { namespace: string; topic: string })[];
  }
  interface Namespace {
    name: string; created: string; hosts: string[]; sku: string; capacity: number; auto_inflate: boolean; maximum_units: number;
    keys_off: boolean; deny_by_default: boolean; allowed_ips: string[]; principal?: string;
  }

  interface Topic { name: string; bytes: Int; partition_count: number; replication_factor: number; retention_ms?: Int; settings?: Record<string, string> }
  interface Partition extends Placement { start_offset: Int; end_offset: Int; bytes: Int }
  interface Setting { name: string; value: string; default: string; overridden: boolean; accepts: string; doc: string }
  interface ConsumerGroup { name: string; created: string }

  interface Content { text?: string; base64?: string; decoded?: string }
  interface Event {
    partition: number; offset: Int; timestamp: Int; key: Content; value: Content; headers: { name: string; value: Content }[]; bytes: number; cut?: boolean;
  }
  interface EventSearch { partition?: number; forward?: boolean; offset?: Int; time?: string; text?: string; limit?: number; cursor?: string; after?: string }
  interface EventPage { events: Event[]; next?: string; end: string; scanned: number; unavailable?: number[] }
  interface Receipt { partition: number; offset: Int }

  interface GroupSummary { name: string; state: string; protocol: string; member_count: number }
  interface GroupProgress { topic: string; partition: number; member?: string; committed: Int; end_offset: Int; lag: Int }
  interface GroupReport extends GroupSummary {
    assignor: string; members: { id: string; instance_id?: string; client_id: string; host: string }[]; partitions: GroupProgress[];
  }
  interface GroupMove { partition: number; from: Int; to: Int }

  interface Limit { units: number; events_in: number; bytes_in: number; events_out: number; bytes_out: number }
  interface Flow extends Omit<Limit, "units"> { throttled: number; user_errors: number; server_errors: number }
  interface Rates {
    now: Flow; topics: (Flow & { namespace: string; topic: string })[]; points: (Flow & { time: string })[];
    connections: number; limit?: Limit; missing_nodes: number[];
  }
  interface LagPoint { time: string; events: Int; seconds: number }
  interface GroupLag extends LagPoint { group: string; protocol: "kafka" | "amqp"; topic?: string; topics: TopicLag[]; history: LagPoint[] }
  interface TopicLag { topic: string; events: Int; seconds: number }
  interface Lags { groups: GroupLag[]; missing_nodes: number[] }
  interface Alert { name: string; severity: "warning" | "critical"; summary: string; namespace?: string; topic?: string; group?: string }

  interface CaptureStatus {
    partition: number; next_offset: Int; backlog_events: Int; last_file?: string; last_file_time?: string; failing: boolean; last_error?: string;
  }
  interface Capture {
    enabled: boolean; destination: string; container: string; encoding: string; backlog_events: Int; backlog_bytes: Int; partitions: CaptureStatus[] | null;
  }

  interface Mirror {
    name: string; state: string; addresses: string[]; lag_events: Int; lag_seconds: number; missed_events: Int; problems: string[] | null;
    topics: { name: string; problem?: string; partitions: { halted?: boolean; problem?: string }[] | null }[] | null;
  }

  interface SchemaVersion { version: number; id: number; azure_id: string; type: string }
  interface Schema extends SchemaVersion { schema: string; references?: { name: string; subject: string; version: number }[] }
  interface Subject { name: string; compatibility: string; mode: string; versions: SchemaVersion[] }
  interface SchemaGroup { name: string; type: string; compatibility: string; updated: string }

  interface Key { key: string; connection_string: string }
  interface Rule { name: string; rights: string[]; primary?: Key; secondary?: Key }
  interface Role { id: string; assignee: string; issuer?: string; kind?: string; role: string; topic?: string; group?: string; storage?: string }
}

// Kafka Connect's API, at /connect.
declare namespace Connect {
  type Config = Record<string, string>;
  interface Standing { state: string; worker_id: string; trace?: string }
  interface Info { name: string; type: "source" | "sink"; config: Config }
  interface Status { connector: Standing; tasks: (Standing & { id: number })[] }
  interface Connector { info: Info; status: Status }
  interface Position { partition: Record<string, unknown>; offset: Record<string, unknown> }
  interface Plugin { class: string; type: string }
  interface Definition { name: string; type: string; required: boolean; default_value: string | null; documentation: string; group: string }
  interface Checked { definition: Definition | null; value: { name: string; recommended_values: string[]; errors: string[] } }
  interface Validation { error_count: number; configs: Checked[] }
}
