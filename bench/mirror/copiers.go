package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"caudal/test/harness"
)

// batchBytes is the size of the backlog's batches, and of MirrorMaker's.
const batchBytes = 256 << 10

// A copier starts to copy the backlog to a node. It returns the process that does so, unless that is the node.
type copier func(target *harness.Process) (*exec.Cmd, error)

func (b *bench) startMirror(target *harness.Process) (*exec.Cmd, error) {
	_, err := harness.Output(exec.Command(*command, "mirror", "create", "--name", "bench", "--source", b.source, "--topics", topic, "--data-dir", target.DataDir))
	return nil, err
}

// makerProperties tune MirrorMaker for a backlog. With its default batches of 16 KiB it is much slower.
const makerProperties = `clusters=kafka,caudal
kafka.bootstrap.servers=%s
caudal.bootstrap.servers=%s
kafka->caudal.enabled=true
topics=%s
replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy
tasks.max=2
caudal.producer.batch.size=%d
caudal.producer.linger.ms=20
caudal.producer.compression.type=%s
caudal.producer.send.buffer.bytes=-1
kafka.consumer.receive.buffer.bytes=-1
kafka.consumer.max.poll.records=5000
offset.lag.max=100000
emit.heartbeats.enabled=false
sync.topic.acls.enabled=false
replication.factor=1
checkpoints.topic.replication.factor=1
heartbeats.topic.replication.factor=1
offset-syncs.topic.replication.factor=1
config.storage.replication.factor=1
offset.storage.replication.factor=1
status.storage.replication.factor=1
offset.storage.partitions=1
status.storage.partitions=1
kafka.plugin.discovery=service_load
caudal.plugin.discovery=service_load
`

func (b *bench) startMirrorMaker(target *harness.Process) (*exec.Cmd, error) {
	codec, file := "none", filepath.Join(b.dir, "mm2.properties")
	if *compressed {
		codec = "lz4"
	}
	if err := os.WriteFile(file, fmt.Appendf(nil, makerProperties, b.source, target.Listeners["kafka"], topic, batchBytes, codec), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(b.peer, "run", "connect.mirror.MirrorMaker", file, "--clusters", "caudal")
	// These are the heap and the collector of Kafka's connect-mirror-maker.sh.
	cmd.Env = append(os.Environ(), "JAVA_TOOL_OPTIONS=-Xms256M -Xmx2G -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 -Dpeer.log=ERROR")
	cmd.Stderr = os.Stderr
	harness.EndWithParent(cmd)
	return cmd, cmd.Start()
}
