package s3blob

import (
	"context"
	"crypto/md5" //nolint:gosec // The protocol's check against damage in transit.
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/blob"
)

const (
	deletesAtOnce = 16
	// undoTime limits how long a failed step spends removing what it made. Tidy removes the rest.
	undoTime = 5 * time.Second
)

// A bucket makes the S3 calls, in the forms that the most servers take.
type bucket struct {
	client *s3.Client
	name   string
	// unconditional is set once the server has said that it has no conditional writes.
	unconditional *atomic.Bool
}

func newBucket(client *s3.Client, name string) bucket {
	return bucket{name: name, client: s3.New(client.Options(), portable), unconditional: new(atomic.Bool)}
}

// attributes are what an object is stored with. The zero value is none.
type attributes struct {
	metadata                 map[string]string
	contentType, disposition *string
}

// put returns the object's ETag.
func (b bucket) put(ctx context.Context, key string, body io.ReadSeeker, with attributes, mode writeMode) (etag string, err error) {
	err = b.write(mode, func(ifNoneMatch *string) error {
		checksum, err := contentMD5(body)
		if err != nil {
			return err
		}
		reply, err := b.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &b.name, Key: &key, Body: body, ContentMD5: checksum, IfNoneMatch: ifNoneMatch,
			Metadata: with.metadata, ContentType: with.contentType, ContentDisposition: with.disposition,
		}, unsignedPayload)
		if err == nil {
			etag = aws.ToString(reply.ETag)
		}
		return err
	})
	return etag, classify(key, err)
}

// A writeMode says what to do about an object that is already under a key.
type writeMode bool

const (
	replace writeMode = false
	// ifAbsent fails instead, on a server that has conditional writes.
	ifAbsent writeMode = true
)

// write makes a call with the If-None-Match header that the mode needs, or
// without it if the server has no such header.
func (b bucket) write(mode writeMode, call func(ifNoneMatch *string) error) error {
	if mode == replace || b.unconditional.Load() {
		return call(nil)
	}
	err := call(new("*"))
	if statusOf(err) != http.StatusNotImplemented && codeOf(err) != "NotImplemented" {
		return err
	}
	err = call(nil)
	if err == nil { // So it was the header that the server lacked, and not the call.
		b.unconditional.Store(true)
	}
	return err
}

// contentMD5 hashes all of body, and leaves it at its start.
func contentMD5(body io.ReadSeeker) (*string, error) {
	if _, err := body.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	hash := md5.New() //nolint:gosec // See the import.
	if _, err := io.Copy(hash, body); err != nil {
		return nil, err
	}
	_, err := body.Seek(0, io.SeekStart)
	return new(base64.StdEncoding.EncodeToString(hash.Sum(nil))), err
}

func (b bucket) head(ctx context.Context, key string) (*s3.HeadObjectOutput, error) {
	reply, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
	if statusOf(err) == http.StatusNotFound { // A reply to HEAD has no body to say more.
		return nil, fmt.Errorf("%w: there is no object %s", blob.ErrMissing, key)
	}
	return reply, err
}

func (b bucket) readSmall(ctx context.Context, key string, limit int64) ([]byte, error) {
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return nil, classify(key, err)
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(io.LimitReader(reply.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the object %s is too long to be ours", key)
	}
	return data, err
}

func (b bucket) delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	if codeOf(err) == "NoSuchKey" {
		return nil
	}
	return err
}

// deleteEach deletes one key a call, as servers disagree on the checksum that
// deleting a batch requires.
func (b bucket) deleteEach(ctx context.Context, keys []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(deletesAtOnce)
	for _, key := range keys {
		group.Go(func() error { return b.delete(ctx, key) })
	}
	return group.Wait()
}

func (b bucket) deleteFolder(ctx context.Context, prefix string) error {
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		keys := make([]string, len(page.Contents))
		for i, object := range page.Contents {
			keys[i] = aws.ToString(object.Key)
		}
		if err := b.deleteEach(ctx, keys); err != nil {
			return err
		}
	}
	return nil
}

// undoContext outlives ctx, whose end is often why there is something to undo.
func undoContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), undoTime)
}

// classify gives an error its meaning in package blob. Only NoSuchKey means that
// bytes are gone: any other 404 may be a wrong route or bucket, which can be corrected.
func classify(key string, err error) error {
	switch {
	case codeOf(err) == "NoSuchKey":
		return fmt.Errorf("%w: there is no object %s", blob.ErrMissing, key)
	case statusOf(err) == http.StatusInsufficientStorage:
		return fmt.Errorf("%w: %w", blob.ErrFull, err)
	}
	return err
}

// codeOf returns the code of an error that the server sent, or "".
func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return refusal.HTTPStatusCode()
	}
	return 0
}
