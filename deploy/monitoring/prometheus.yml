# Scrapes every node as the operator. For one namespace, give one of its connection strings instead.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: caudal
    scheme: https
    # Keeps Caudal's label "namespace" where service discovery adds one of the same name.
    honor_labels: true
    basic_auth:
      username: $ConnectionString
      # The file holds operator_connection_string, from node.json in any node's data folder.
      password_file: connection-string
    tls_config:
      # A copy of the file that ca_file in node.json names.
      ca_file: ca.pem
    static_configs:
      - targets: ["caudal-1:8443", "caudal-2:8443", "caudal-3:8443"]
