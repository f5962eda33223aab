# Three nodes on one machine, for development. The ports are published on loopback only, since --dev needs no credential.
#   export CLUSTER_SECRET=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --build
name: caudal

x-node: &node
  build: ..
  restart: unless-stopped
  secrets: [cluster]
  environment:
    CAUDAL_DEV: "true"
    CAUDAL_CLUSTER_SECRET_FILE: /run/secrets/cluster
    CAUDAL_PEERS: caudal-1:9094,caudal-2:9094,caudal-3:9094
    CAUDAL_KAFKA_LISTENER: host=19092

services:
  caudal-1:
    <<: *node
    command: [serve, --advertise=caudal-1, "--advertise=host=localhost:19092"]
    ports: ["127.0.0.1:19092:19092", "127.0.0.1:5672:5672", "127.0.0.1:8080:8080"]
    volumes: ["data-1:/var/lib/caudal"]
  caudal-2:
    <<: *node
    command: [serve, --advertise=caudal-2, "--advertise=host=localhost:29092"]
    ports: ["127.0.0.1:29092:19092"]
    volumes: ["data-2:/var/lib/caudal"]
  caudal-3:
    <<: *node
    command: [serve, --advertise=caudal-3, "--advertise=host=localhost:39092"]
    ports: ["127.0.0.1:39092:19092"]
    volumes: ["data-3:/var/lib/caudal"]

volumes: { data-1: {}, data-2: {}, data-3: {} }

secrets:
  cluster:
    environment: CLUSTER_SECRET
