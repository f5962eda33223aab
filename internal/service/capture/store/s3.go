package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// abortTimeout is short, since a node that stops waits for it.
const abortTimeout = 2 * time.Second

// s3 uploads even a small file in parts: only so can it be staged before it is published.
type s3 struct {
	client         *minio.Core
	bucket, prefix string
}

func openS3(l *Location, secret string) (Store, error) {
	keys := credentials.NewStaticV4(l.keyID, secret, "")
	if l.auth == authIdentity {
		keys = credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.IAM{}})
	}
	scheme, host, _ := strings.Cut(l.endpoint, "://")
	client, err := minio.NewCore(host, &minio.Options{Creds: keys, Secure: scheme == "https", Region: l.region, MaxRetries: 2})
	bucket, prefix, _ := strings.Cut(l.Path, "/")
	return &s3{client, bucket, prefix}, err
}

func (s *s3) Create(ctx context.Context, name string) (Upload, error) {
	u := &s3Upload{s3: s, ctx: ctx, key: path.Join(s.prefix, name)}
	u.send = u.sendPart
	return u, s3Request(ctx, func(ctx context.Context) (err error) {
		u.id, err = s.client.NewMultipartUpload(ctx, s.bucket, u.key, minio.PutObjectOptions{})
		return err
	})
}

func (s *s3) Size(ctx context.Context, name string) (size int64, err error) {
	err = s3Request(ctx, func(ctx context.Context) error {
		info, err := s.client.StatObject(ctx, s.bucket, path.Join(s.prefix, name), minio.StatObjectOptions{})
		size = info.Size
		return err
	})
	return size, err
}

func (s *s3) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(len(dst))-1); err != nil {
		return err
	}
	return s3Request(ctx, func(ctx context.Context) error {
		body, _, _, err := s.client.GetObject(ctx, s.bucket, path.Join(s.prefix, name), options)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		_, err = io.ReadFull(body, dst)
		return err
	})
}

func (s *s3) Sync(string) error { return nil }

func (s *s3) List(ctx context.Context) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		prefix := strings.TrimPrefix(s.prefix+"/", "/")
		for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if !yield(File{strings.TrimPrefix(object.Key, prefix), object.Size}, s3Error(object.Err)) || object.Err != nil {
				return
			}
		}
		if ctx.Err() != nil { // The client ends its listing without a word.
			yield(File{}, ctx.Err())
		}
	}
}

type s3Upload struct {
	*s3
	parts
	ctx       context.Context
	key, id   string
	sent      []minio.CompletePart
	published bool
}

func (u *s3Upload) sendPart(part []byte) error {
	sum, number := md5.Sum(part), len(u.sent)+1
	options := minio.PutObjectPartOptions{Md5Base64: base64.StdEncoding.EncodeToString(sum[:]), DisableContentSha256: true}
	return s3Request(u.ctx, func(ctx context.Context) error {
		sent, err := u.client.PutObjectPart(ctx, u.bucket, u.key, u.id, number, bytes.NewReader(part), int64(len(part)), options)
		u.sent = append(u.sent, minio.CompletePart{PartNumber: number, ETag: sent.ETag})
		return err
	})
}

func (u *s3Upload) Publish() error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return s3Request(u.ctx, func(ctx context.Context) error {
		_, err := u.client.CompleteMultipartUpload(ctx, u.bucket, u.key, u.id, u.sent, options)
		u.published = err == nil
		return err
	})
}

func (u *s3Upload) Close() {
	if !u.published {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
		defer cancel()
		_ = u.client.AbortMultipartUpload(ctx, u.bucket, u.key, u.id) // The bucket's lifecycle rule gets what stays.
	}
}

func s3Request(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s3Error(do(ctx))
}

func s3Error(err error) error {
	switch refusal := minio.ToErrorResponse(err); {
	case refusal.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case refusal.StatusCode == http.StatusPreconditionFailed:
		return fs.ErrExist
	case refusal.StatusCode != 0:
		return fmt.Errorf("the S3 server answered %d %s", refusal.StatusCode, refusal.Code)
	}
	return withoutURL(err)
}
