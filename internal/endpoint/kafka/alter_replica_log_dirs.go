package kafka

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// alterReplicaLogDirs serves versions 0 to 2. A node has one folder, so a copy is
// either where it is wanted or cannot go there. kafka-reassign-partitions sends it for
// a plan that names folders, as its own plans for rolling back do.
func alterReplicaLogDirs(_ context.Context, c *client, req *kmsg.AlterReplicaLogDirsRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	for _, dir := range req.Dirs {
		for _, t := range dir.Topics {
			topic := kmsg.AlterReplicaLogDirsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				err := c.keepIn(dir.Dir, broker.TopicPartition{Topic: t.Topic, Partition: p})
				topic.Partitions = append(topic.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: p, ErrorCode: errorCode(err)})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	}
	return resp
}

func (c *client) keepIn(dir string, p broker.TopicPartition) error {
	folder, here, err := c.session.FolderToAlter(p)
	switch {
	case errors.Is(err, cluster.ErrUnknownTopic), errors.Is(err, cluster.ErrUnknownPartition):
		return kerr.ReplicaNotAvailable
	case err != nil:
		return err
	case filepath.Clean(dir) != filepath.Clean(folder):
		return kerr.LogDirNotFound
	case !here && !c.listener.SingleEndpoint:
		return kerr.ReplicaNotAvailable // the tool tries again, until the copy has arrived
	}
	return nil
}
