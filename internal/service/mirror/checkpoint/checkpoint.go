// Package checkpoint converts the checkpoints that Azure's event processors keep in a blob container.
//
// A checkpoint is an empty blob NAMESPACE/HUB/GROUP/checkpoint/PARTITION, whose metadata has an event's offset
// and sequence number. Processors resume after the offset. On Azure that is a byte position, and on Caudal
// it is the sequence number, which a mirror preserves.
package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"caudal/internal/service/capture/store"
)

const (
	offsetKey, sequenceKey = "offset", "sequencenumber"
	// formerKey keeps the offset that a conversion in place replaces.
	formerKey = "azureoffset"
)

// What becomes of a checkpoint.
const (
	Converted = "converted"
	Kept      = "kept" // the target has one that is as far or further
	Refused   = "refused"
)

// Step is one checkpoint's conversion.
type Step struct {
	Hub       string `json:"hub"`
	Group     string `json:"consumer_group"`
	Partition string `json:"partition"`
	// Offset is the source's, and SequenceNumber the new one.
	Offset         string `json:"offset"`
	SequenceNumber int64  `json:"sequence_number"`
	Result         string `json:"result"`
	Reason         string `json:"reason,omitempty"`

	// replaces is nil if the target has no checkpoint yet.
	replaces *azcore.ETag
}

// Refuse leaves the checkpoint out.
func (s *Step) Refuse(reason string) { s.Result, s.Reason = Refused, reason }

func (s *Step) name() string { return path.Join(s.Hub, s.Group, "checkpoint", s.Partition) }

// Conversion copies checkpoints from one folder of a container to another, or to the same.
type Conversion struct {
	Container *container.Client
	// From and To are the folders, each of which ends in a namespace's host name.
	From, To string
}

// list yields a folder's checkpoints in order of name.
func (c Conversion) list(ctx context.Context, folder string, visit func(Step, *container.BlobItem)) error {
	prefix := folder + "/"
	options := &container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}}
	for pager := c.Container.NewListBlobsFlatPager(options); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("list the checkpoints: %w", store.AzureError(err))
		}
		for _, item := range page.Segment.BlobItems {
			if parts := strings.Split(strings.TrimPrefix(*item.Name, prefix), "/"); len(parts) == 4 && parts[2] == "checkpoint" {
				visit(Step{Hub: parts[0], Group: parts[1], Partition: parts[3], Offset: value(item, offsetKey)}, item)
			}
		}
	}
	return nil
}

func value(item *container.BlobItem, key string) string {
	for name, text := range item.Metadata {
		if strings.EqualFold(name, key) && text != nil {
			return *text
		}
	}
	return ""
}

// sequenceOf takes -1 for the place before the first event.
func sequenceOf(item *container.BlobItem) (n int64, ok bool) {
	n, err := strconv.ParseInt(value(item, sequenceKey), 10, 64)
	return n, err == nil && n >= -1
}

// Plan changes nothing.
func (c Conversion) Plan(ctx context.Context) ([]Step, error) {
	present := map[string]*container.BlobItem{}
	if err := c.list(ctx, c.To, func(s Step, item *container.BlobItem) { present[s.name()] = item }); err != nil {
		return nil, err
	}
	steps := []Step{}
	err := c.list(ctx, c.From, func(s Step, item *container.BlobItem) {
		var usable bool
		s.Result = Converted
		if s.SequenceNumber, usable = sequenceOf(item); !usable {
			s.SequenceNumber = -1
			s.Refuse("it has no sequence number")
		} else if there := present[s.name()]; there != nil {
			s.replaces = there.Properties.ETag
			if n, ok := sequenceOf(there); ok && n >= s.SequenceNumber && value(there, offsetKey) == strconv.FormatInt(n, 10) {
				s.Result, s.Reason = Kept, fmt.Sprintf("the target's is at %d", n)
			}
		}
		steps = append(steps, s)
	})
	return steps, err
}

// Apply writes a checkpoint, unless a processor has written that one since Plan.
func (c Conversion) Apply(ctx context.Context, s Step) error {
	conditions := &blob.ModifiedAccessConditions{IfMatch: s.replaces}
	if s.replaces == nil {
		conditions.IfNoneMatch = new(azcore.ETagAny)
	}
	number := strconv.FormatInt(s.SequenceNumber, 10)
	_, err := c.Container.NewBlockBlobClient(c.To+"/"+s.name()).Upload(ctx, streaming.NopCloser(strings.NewReader("")), &blockblob.UploadOptions{
		Metadata:         map[string]*string{offsetKey: &number, sequenceKey: &number, formerKey: new(cmp.Or(s.Offset, "none"))},
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: conditions},
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", s.name(), store.AzureError(err))
	}
	return nil
}
