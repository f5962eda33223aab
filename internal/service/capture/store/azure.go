package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"
)

// azure writes block blobs, whose blocks are invisible until their list is committed.
// A Data Lake account takes the same calls.
type azure struct {
	client *service.Client
	// prefix and a name make a path that begins with the container.
	prefix string
}

func openAzure(l *Location, secret string) (Store, error) {
	options := &service.ClientOptions{ClientOptions: azcore.ClientOptions{
		Retry:     policy.RetryOptions{MaxRetries: 1, RetryDelay: 200 * time.Millisecond, TryTimeout: requestTimeout},
		Telemetry: policy.TelemetryOptions{Disabled: true},
	}}
	a := &azure{prefix: l.Path}
	var err error
	switch l.auth {
	case authIdentity:
		var identity azcore.TokenCredential
		if identity, err = azidentity.NewDefaultAzureCredential(nil); err == nil {
			a.client, err = service.NewClient(l.endpoint, identity, options)
		}
	case authSAS:
		a.client, err = service.NewClientWithNoCredential(l.endpoint+"?"+strings.TrimPrefix(secret, "?"), options)
	default:
		var key *service.SharedKeyCredential
		if key, err = service.NewSharedKeyCredential(l.keyID, secret); err == nil {
			a.client, err = service.NewClientWithSharedKeyCredential(l.endpoint, key, options)
		}
	}
	return a, withoutURL(err)
}

func (a *azure) locate(name string) (*container.Client, string) {
	containerName, rest, _ := strings.Cut(path.Join(a.prefix, name), "/")
	return a.client.NewContainerClient(containerName), rest
}

func (a *azure) Create(ctx context.Context, name string) (Upload, error) {
	within, rest := a.locate(name)
	u := &azureUpload{ctx: ctx, container: within, blob: within.NewBlockBlobClient(rest), id: rand.Text()}
	u.send = u.sendBlock
	return u, nil
}

func (a *azure) Size(ctx context.Context, name string) (int64, error) {
	within, rest := a.locate(name)
	properties, err := within.NewBlobClient(rest).GetProperties(ctx, nil)
	if err != nil || properties.ContentLength == nil {
		return 0, AzureError(err)
	}
	return *properties.ContentLength, nil
}

func (a *azure) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	within, rest := a.locate(name)
	response, err := within.NewBlobClient(rest).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: int64(len(dst))}})
	if err != nil {
		return AzureError(err)
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.ReadFull(response.Body, dst)
	return err
}

func (a *azure) Sync(string) error { return nil }

func (a *azure) List(ctx context.Context) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		within, prefix := a.locate("")
		if prefix != "" {
			prefix += "/"
		}
		for pager := within.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix}); pager.More(); {
			page, err := pager.NextPage(ctx)
			if err != nil {
				yield(File{}, AzureError(err))
				return
			}
			for _, item := range page.Segment.BlobItems {
				if !yield(File{strings.TrimPrefix(*item.Name, prefix), *item.Properties.ContentLength}, nil) {
					return
				}
			}
		}
	}
}

type azureUpload struct {
	parts
	ctx       context.Context
	container *container.Client
	blob      *blockblob.Client
	// id keeps the blocks apart from those of another writer of the same name.
	id     string
	blocks []string
}

func (u *azureUpload) sendBlock(part []byte) error {
	id := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", u.id, len(u.blocks)))
	u.blocks = append(u.blocks, id)
	sum := md5.Sum(part) // Azurite refuses CRC64.
	stage := func() error {
		_, err := u.blob.StageBlock(u.ctx, id, streaming.NopCloser(bytes.NewReader(part)), &blockblob.StageBlockOptions{
			TransactionalValidation: blob.TransferValidationTypeMD5(sum[:]),
		})
		return err
	}
	err := stage()
	if bloberror.HasCode(err, bloberror.ContainerNotFound) {
		if _, err = u.container.Create(u.ctx, nil); err != nil && !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
			return fmt.Errorf("create the container: %w", AzureError(err))
		}
		err = stage()
	}
	return AzureError(err)
}

func (u *azureUpload) Publish() error {
	_, err := u.blob.CommitBlockList(u.ctx, u.blocks, &blockblob.CommitBlockListOptions{
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}},
	})
	if bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet) {
		return fs.ErrExist
	}
	return AzureError(err)
}

// Close leaves the blocks to Azure, which drops those that are never committed.
func (u *azureUpload) Close() {}

// AzureError is one line, where the SDK's own is a page with the request in it.
func AzureError(err error) error {
	refusal, ok := errors.AsType[*azcore.ResponseError](err)
	switch {
	case !ok:
		return withoutURL(err)
	case refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%w (%s)", fs.ErrNotExist, refusal.ErrorCode)
	}
	return fmt.Errorf("the storage account answered %d %s", refusal.StatusCode, refusal.ErrorCode)
}
