# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: throttling that lasts, and not one burst
    interval: 1m
    input_series:
      - { series: 'caudal_throttled_requests_total{instance="a",namespace="shop",topic="orders"}', values: 0+60x15 }
      - { series: 'caudal_throttled_requests_total{instance="b",namespace="shop",topic="orders"}', values: 0+60x15 }
      - { series: 'caudal_throttled_requests_total{instance="a",namespace="blog",topic="posts"}', values: 0x7 500x7 }
    alert_rule_test:
      - { eval_time: 3m, alertname: CaudalThrottling }
      - eval_time: 9m
        alertname: CaudalThrottling
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop }
            exp_annotations: { summary: "Clients of shop are being throttled. Give it more units, or turn on auto-inflate." }

  - name: server errors over 1% of all nodes' requests
    interval: 1m
    input_series:
      - { series: 'caudal_incoming_requests_total{instance="a",namespace="shop"}', values: 0+1000x15 }
      - { series: 'caudal_server_errors_total{instance="a",namespace="shop"}', values: 0+20x15 }
      - { series: 'caudal_incoming_requests_total{instance="a",namespace="blog"}', values: 0+100x15 }
      - { series: 'caudal_incoming_requests_total{instance="b",namespace="blog"}', values: 0+900x15 }
      - { series: 'caudal_server_errors_total{instance="a",namespace="blog"}', values: 0+9x15 }
      - { series: 'caudal_incoming_requests_total{instance="a",namespace="idle"}', values: 0x15 }
      - { series: 'caudal_server_errors_total{instance="a",namespace="idle"}', values: 0x15 }
    alert_rule_test:
      - eval_time: 10m
        alertname: CaudalServerErrors
        exp_alerts:
          - exp_labels: { severity: critical, namespace: shop }
            exp_annotations: { summary: "The server fails 2% of the requests to shop." }

  - name: capture that goes on failing
    interval: 1m
    input_series:
      - { series: 'caudal_capture_failing_partitions{instance="a",namespace="shop",topic="orders"}', values: 1x10 }
      - { series: 'caudal_capture_failing_partitions{instance="b",namespace="shop",topic="orders"}', values: 2x10 }
      - { series: 'caudal_capture_failing_partitions{instance="a",namespace="shop",topic="carts"}', values: 0x4 1 1 0x4 }
    alert_rule_test:
      - eval_time: 6m
        alertname: CaudalCaptureFailing
        exp_alerts:
          - exp_labels: { severity: critical, namespace: shop, topic: orders }
            exp_annotations: { summary: "Partitions of shop/orders whose capture fails: 3." }

  - name: a connector that has failed or goes on retrying, and not a short outage
    interval: 1m
    input_series:
      - { series: 'caudal_connector_tasks{namespace="shop",connector="orders",state="failed"}', values: 1x10 }
      - { series: 'caudal_connector_tasks{namespace="shop",connector="orders",state="running"}', values: 3x10 }
      - { series: 'caudal_connector_retrying_tasks{namespace="shop",connector="orders"}', values: 1x10 }
      - { series: 'caudal_connector_tasks{namespace="shop",connector="carts",state="failed"}', values: 0x10 }
      - { series: 'caudal_connector_retrying_tasks{namespace="shop",connector="carts"}', values: 0x4 1 1 0x4 }
    alert_rule_test:
      - eval_time: 6m
        alertname: CaudalConnectorFailing
        exp_alerts:
          - exp_labels: { severity: critical, namespace: shop, connector: orders }
            exp_annotations: { summary: "Tasks of the connector orders of shop that have failed or are retrying: 2." }

  - name: a mirror that fails for longer than its source restarts
    interval: 1m
    input_series:
      - { series: 'caudal_mirror_failing_partitions{instance="a",namespace="shop",mirror="old",topic="orders"}', values: 2x10 }
      - { series: 'caudal_mirror_failing_partitions{instance="a",namespace="shop",mirror="old",topic="carts"}', values: 0x4 1 1 0x4 }
    alert_rule_test:
      - eval_time: 6m
        alertname: CaudalMirrorFailing
        exp_alerts:
          - exp_labels: { severity: critical, namespace: shop, topic: orders }
            exp_annotations: { summary: "Partitions of shop/orders whose mirror fails: 2." }

  - name: lag over 100,000, also across a move of the coordinator
    interval: 1m
    input_series:
      - { series: 'caudal_consumer_lag_messages{instance="a",namespace="shop",protocol="kafka",consumergroup="billing",topic="orders"}', values: 120000x2 stale }
      - { series: 'caudal_consumer_lag_messages{instance="b",namespace="shop",protocol="kafka",consumergroup="billing",topic="orders"}', values: _x3 60000x7 }
      - { series: 'caudal_consumer_lag_messages{instance="b",namespace="shop",protocol="kafka",consumergroup="billing",topic="carts"}', values: _x3 60000x7 }
      - { series: 'caudal_consumer_lag_messages{instance="a",namespace="shop",protocol="amqp",consumergroup="$Default",topic="orders"}', values: 100001x10 }
      - { series: 'caudal_consumer_lag_messages{instance="a",namespace="shop",protocol="amqp",consumergroup="$Default",topic="carts"}', values: 100000x10 }
    alert_rule_test:
      - eval_time: 6m
        alertname: CaudalConsumerLag
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, consumergroup: billing }
            exp_annotations: { summary: "The group billing of shop is 120k events behind." }
          - exp_labels: { severity: warning, namespace: shop, consumergroup: $Default, topic: orders }
            exp_annotations: { summary: "The group $Default of shop is 100k events behind." }

  - name: partitions that lack copies or a leader, and not one election
    interval: 1m
    input_series:
      - { series: 'kafka_topic_partition_under_replicated_partition{namespace="shop",topic="orders",partition="0"}', values: 1x10 }
      - { series: 'kafka_topic_partition_under_replicated_partition{namespace="shop",topic="carts",partition="0"}', values: 0x10 }
      - { series: 'caudal_internal_under_replicated_partitions{instance="a"}', values: 16x10 }
      - { series: 'kafka_topic_partition_leader{namespace="shop",topic="orders",partition="0"}', values: -1x10 }
      - { series: 'kafka_topic_partition_leader{namespace="shop",topic="carts",partition="0"}', values: 1x5 -1 2x3 }
      - { series: 'caudal_internal_leaderless_partitions{instance="a"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 6m
        alertname: CaudalUnderReplicatedPartitions
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, topic: orders }
            exp_annotations: { summary: "Partitions of shop/orders that are short of copies: 1." }
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Partitions of the internal topics that are short of copies: 16." }
      - eval_time: 6m
        alertname: CaudalLeaderlessPartitions
        exp_alerts:
          - exp_labels: { severity: critical, namespace: shop, topic: orders }
            exp_annotations: { summary: "Partitions of shop/orders without a leader: 1." }

  - name: a small disk and a large one
    interval: 1m
    input_series:
      - { series: 'caudal_disk_free_bytes{instance="a"}', values: 536870912x5 }
      - { series: 'caudal_disk_stored_bytes{instance="a"}', values: 0x5 }
      - { series: 'caudal_disk_free_bytes{instance="b"}', values: 53687091200x5 }
      - { series: 'caudal_disk_stored_bytes{instance="b"}', values: 1000000000000x5 }
      - { series: 'caudal_disk_free_bytes{instance="c"}', values: 53687091200x5 }
      - { series: 'caudal_disk_stored_bytes{instance="c"}', values: 100000000000x5 }
    alert_rule_test:
      - eval_time: 3m
        alertname: CaudalDiskLow
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a has 512MiB of disk left." }
          - exp_labels: { severity: critical, instance: b }
            exp_annotations: { summary: "b has 50GiB of disk left." }

  - name: nodes that are down, failed or out of sight
    interval: 1m
    input_series:
      - { series: 'caudal_cluster_node_up{instance="a",id="1"}', values: 1x5 }
      - { series: 'caudal_cluster_node_up{instance="a",id="3"}', values: 0x5 }
      - { series: 'caudal_node_healthy{instance="a"}', values: 1x5 }
      - { series: 'caudal_node_healthy{instance="b"}', values: 0x5 }
      - { series: 'caudal_damaged_replicas{instance="a"}', values: 0x5 }
      - { series: 'caudal_damaged_replicas{instance="b"}', values: 2x5 }
      - { series: 'up{job="caudal",instance="a"}', values: 1x5 }
      - { series: 'up{job="caudal",instance="c"}', values: 0x5 }
    alert_rule_test:
      - eval_time: 3m
        alertname: CaudalNodeDown
        exp_alerts:
          - exp_labels: { severity: critical, id: "3" }
            exp_annotations: { summary: "Node 3 is down." }
      - eval_time: 3m
        alertname: CaudalDamagedCopies
        exp_alerts:
          - exp_labels: { severity: critical, instance: b }
            exp_annotations: { summary: "Damaged copies on b that are not rebuilt: 2." }
      - eval_time: 3m
        alertname: CaudalNodeUnhealthy
        exp_alerts:
          - exp_labels: { severity: critical, instance: b }
            exp_annotations: { summary: "b cannot do its work. Its log says why." }
      - eval_time: 3m
        alertname: CaudalScrapeFailing
        exp_alerts:
          - exp_labels: { severity: critical, job: caudal, instance: c }
            exp_annotations: { summary: "Prometheus cannot scrape c." }
