package s3blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/blob"
)

const (
	// The limits of S3.
	minPart  = 5 << 20
	maxParts = 10_000

	partsAtOnce = 8
	// readsAtOnce is for each part, which may be made of thousands of pieces.
	readsAtOnce = 8

	longMerge         = 1 << 30
	longMergeAttempts = 10
)

// A merger makes a file by one multipart upload.
type merger struct {
	store  *Store
	bucket bucket
	spans  spanSource
	upload multipart
	// cannotCopy is set once the server has failed to copy a part.
	cannotCopy atomic.Bool
}

// bucketToMerge tries harder at each call for a large file, since a failed merge starts again.
func (s *Store) bucketToMerge(file blob.File) bucket {
	b := s.bucket
	if file.Size >= longMerge {
		b.client = s3.New(b.client.Options(), func(o *s3.Options) { o.RetryMaxAttempts = max(o.RetryMaxAttempts, longMergeAttempts) })
	}
	return b
}

// merge has a multipart upload of its own, even for a small file. [Store.Tidy] can
// abort that, and SeaweedFS drops the type and name from a CopyObject.
func (s *Store) merge(ctx context.Context, file blob.File, source spanSource, mode writeMode) error {
	key := s.fileKey(file.ID)
	if file.Size == 0 {
		_, err := s.bucket.put(ctx, key, strings.NewReader(""), attributesOf(file), mode)
		return err
	}
	m := &merger{store: s, bucket: s.bucketToMerge(file), spans: source}
	stride, err := m.stride(ctx, file.Size)
	if err != nil {
		return err
	}
	m.upload, err = m.bucket.startMultipart(ctx, key, attributesOf(file))
	if err != nil {
		return err
	}
	parts, err := m.makeParts(ctx, file.Size, partSize(file.Size, stride))
	if err == nil {
		err = m.upload.complete(ctx, parts, mode)
		// Unless it answered 4xx, the server may still be completing the upload. On some
		// servers an abort would then free the object's bytes, so that is left to Tidy.
		if statusOf(err)/100 != 4 {
			return classify(key, err)
		}
	}
	ctx, cancel := undoContext(ctx)
	defer cancel()
	_ = m.upload.abort(ctx) // Tidy removes what this misses.
	return classify(key, err)
}

// stride returns the size of the first two pieces if they are alike, as they are
// when a client sends chunks, or else 0.
func (m *merger) stride(ctx context.Context, size int64) (int64, error) {
	var first int64
	for span, err := range m.spans(ctx, 0, size) {
		switch {
		case err != nil:
			return 0, err
		case first == 0:
			first = span.size
		case span.size == first || first+span.size == size:
			return first, nil
		default:
			return 0, nil
		}
	}
	return 0, nil
}

// partSize picks the one size of all parts but the last: some servers take no
// other kind. It lines parts up with pieces where it can, to have them copied.
func partSize(fileSize, stride int64) int64 {
	least := max(minPart, (fileSize+maxParts-1)/maxParts)
	if stride >= least {
		return stride
	}
	return max(least, pieceSize)
}

func (m *merger) makeParts(ctx context.Context, fileSize, partSize int64) ([]types.CompletedPart, error) {
	parts := make([]types.CompletedPart, (fileSize+partSize-1)/partSize)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for i := range parts {
		group.Go(func() (err error) {
			if err := m.store.merging.Acquire(ctx, 1); err != nil {
				return err
			}
			defer m.store.merging.Release(1)
			number, from := int32(i+1), int64(i)*partSize
			parts[i].PartNumber = &number
			parts[i].ETag, err = m.makePart(ctx, number, from, min(from+partSize, fileSize))
			return err
		})
	}
	return parts, group.Wait()
}

// makePart has the server copy a part that lies in one piece. Any other part
// passes through this node.
func (m *merger) makePart(ctx context.Context, number int32, from, to int64) (etag *string, err error) {
	for first, err := range m.spans(ctx, from, to) {
		if err != nil {
			return nil, err
		}
		if first.size == to-from && !m.cannotCopy.Load() {
			etag, err := m.upload.copyPart(ctx, number, first)
			if err == nil {
				return etag, nil
			}
			// Servers refuse in many ways. If the cause is another, reading finds it.
			m.cannotCopy.Store(true)
		}
		break
	}
	spool, err := m.store.newSpool()
	if err != nil {
		return nil, err
	}
	defer spool.discard()
	if err := m.gather(ctx, spool, from, to); err != nil {
		return nil, err
	}
	return m.upload.sendPart(ctx, number, spool.body(to-from))
}

// gather fills a spool with a range of the file.
func (m *merger) gather(ctx context.Context, spool *spool, from, to int64) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	var found int64
	for span, err := range m.spans(ctx, from, to) {
		if err != nil || ctx.Err() != nil {
			group.Go(func() error { return errors.Join(err, ctx.Err()) })
			return group.Wait()
		}
		target := io.NewOffsetWriter(spool, found)
		found += span.size
		group.Go(func() error {
			source := m.bucket.reader(ctx, span.key, span.skip, span.skip+span.size)
			source.etag = span.etag
			defer source.Close()
			_, err := io.Copy(target, source)
			return err
		})
	}
	if err := group.Wait(); err != nil || found == to-from {
		return err
	}
	return fmt.Errorf("the extents do not cover bytes %d to %d", from, to)
}
