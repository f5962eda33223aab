# Series move between nodes with leadership, so the rules sum over instances, and an alert outlasts a move.
groups:
  - name: caudal
    rules:
      - alert: CaudalThrottling
        expr: sum by (job, namespace) (rate(caudal_throttled_requests_total[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Clients of {{ $labels.namespace }} are being throttled. Give it more units, or turn on auto-inflate."

      - alert: CaudalServerErrors
        expr: |
          sum by (job, namespace) (rate(caudal_server_errors_total[2m]))
            / sum by (job, namespace) (rate(caudal_incoming_requests_total[2m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The server fails {{ $value | humanizePercentage }} of the requests to {{ $labels.namespace }}."

      - alert: CaudalCaptureFailing
        expr: sum by (job, namespace, topic) (caudal_capture_failing_partitions) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Partitions of {{ $labels.namespace }}/{{ $labels.topic }} whose capture fails: {{ $value }}."

      - alert: CaudalConnectorFailing
        expr: |
          sum by (job, namespace, connector) (caudal_connector_tasks{state="failed"})
            + sum by (job, namespace, connector) (caudal_connector_retrying_tasks) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Tasks of the connector {{ $labels.connector }} of {{ $labels.namespace }} that have failed or are retrying: {{ $value }}."

      - alert: CaudalMirrorFailing
        expr: sum by (job, namespace, topic) (caudal_mirror_failing_partitions) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Partitions of {{ $labels.namespace }}/{{ $labels.topic }} whose mirror fails: {{ $value }}."

      # A Kafka group spans its topics. An AMQP consumer group belongs to one.
      - alert: CaudalConsumerLag
        expr: |
          sum by (job, namespace, consumergroup) (caudal_consumer_lag_messages{protocol="kafka"}) > 100000
            or sum by (job, namespace, consumergroup, topic) (caudal_consumer_lag_messages{protocol="amqp"}) > 100000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The group {{ $labels.consumergroup }} of {{ $labels.namespace }} is {{ $value | humanize }} events behind."

      - alert: CaudalUnderReplicatedPartitions
        expr: |
          sum by (job, namespace, topic) (kafka_topic_partition_under_replicated_partition) > 0
            or sum by (job) (caudal_internal_under_replicated_partitions) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Partitions of {{ with $labels.topic }}{{ $labels.namespace }}/{{ . }}{{ else }}the internal topics{{ end }} that are short of copies: {{ $value }}."

      - alert: CaudalLeaderlessPartitions
        expr: |
          count by (job, namespace, topic) (kafka_topic_partition_leader == -1)
            or sum by (job) (caudal_internal_leaderless_partitions) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Partitions of {{ with $labels.topic }}{{ $labels.namespace }}/{{ . }}{{ else }}the internal topics{{ end }} without a leader: {{ $value }}."

      # Less than 1 GiB, or than a tenth of the space that Caudal has and could have.
      - alert: CaudalDiskLow
        expr: |
          caudal_disk_free_bytes < 2^30
            or caudal_disk_free_bytes < 0.1 * (caudal_disk_free_bytes + caudal_disk_stored_bytes)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of disk left."

      - alert: CaudalNodeDown
        expr: max by (job, id) (caudal_cluster_node_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Node {{ $labels.id }} is down."

      - alert: CaudalNodeUnhealthy
        expr: caudal_node_healthy == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot do its work. Its log says why."

      - alert: CaudalDamagedCopies
        expr: caudal_damaged_replicas > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Damaged copies on {{ $labels.instance }} that are not rebuilt: {{ $value }}."

      # The other rules are blind while this one fires.
      - alert: CaudalScrapeFailing
        expr: up{job="caudal"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
