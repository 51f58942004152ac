package s3blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/onceward/onceward/blob"
)

// An objectReader reads an object up to a known end. It connects at the first
// Read, and again if a connection that had brought some bytes breaks.
type objectReader struct {
	ctx      context.Context
	bucket   bucket
	key      string
	etag     *string // If set, the object must still have it.
	at, end  int64
	body     io.ReadCloser
	openedAt int64
}

func (b bucket) reader(ctx context.Context, key string, from, to int64) *objectReader {
	return &objectReader{ctx: ctx, bucket: b, key: key, at: from, end: to}
}

func (r *objectReader) Read(buffer []byte) (int, error) {
	for r.at < r.end {
		if r.body == nil {
			if err := r.connect(); err != nil {
				return 0, err
			}
		}
		n, err := r.body.Read(buffer[:min(int64(len(buffer)), r.end-r.at)])
		r.at += int64(n)
		if err != nil {
			_ = r.Close()
			if r.at == r.openedAt {
				// Not wrapped: a caller must not take an EOF here for the end.
				return 0, fmt.Errorf("read the object %s: %s", r.key, err.Error())
			}
		}
		if n > 0 || err == nil {
			return n, nil
		}
	}
	return 0, io.EOF
}

func (r *objectReader) connect() error {
	reply, err := r.bucket.client.GetObject(r.ctx, &s3.GetObjectInput{Bucket: &r.bucket.name, Key: &r.key, Range: byteRange(r.at, r.end), IfMatch: r.etag})
	switch {
	case statusOf(err) == http.StatusRequestedRangeNotSatisfiable:
		return fmt.Errorf("%w: the object %s is shorter than it was", blob.ErrMissing, r.key)
	case statusOf(err) == http.StatusPreconditionFailed:
		return fmt.Errorf("%w: the object %s has been replaced", blob.ErrMissing, r.key)
	case err != nil:
		return classify(r.key, err)
	}
	if r.at > 0 && reply.ContentRange == nil {
		_ = reply.Body.Close()
		return fmt.Errorf("read the object %s: the server ignored the Range header", r.key)
	}
	r.body, r.openedAt = reply.Body, r.at
	return nil
}

func (r *objectReader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.at
	case io.SeekEnd:
		offset += r.end
	}
	if offset < 0 {
		return 0, errors.New("seek to before the start of an object")
	}
	if offset != r.at {
		_ = r.Close()
		r.at = offset
	}
	return offset, nil
}

func (r *objectReader) Close() error {
	if r.body == nil {
		return nil
	}
	body := r.body
	r.body = nil
	return body.Close()
}

// Read implements [blob.Store].
func (s *Store) Read(ctx context.Context, id string, extent blob.Extent, skip int64) (io.ReadCloser, error) {
	file := staged{s, s.bucket, id, []blob.Extent{extent}}
	r := &extentReader{current: s.bucket.reader(ctx, "", 0, 0)}
	r.next, r.stop = iter.Pull2(file.spans(ctx, extent.Offset+skip, extent.End()))
	return r, nil
}

// An extentReader reads one span after another.
type extentReader struct {
	next    func() (span, error, bool)
	stop    func()
	current *objectReader
	err     error
}

func (r *extentReader) Read(buffer []byte) (int, error) {
	for r.err == nil {
		n, err := r.current.Read(buffer)
		if err != io.EOF { //nolint:errorlint // A broken connection may wrap it.
			return n, err
		}
		_ = r.current.Close()
		switch span, err, more := r.next(); {
		case !more:
			r.err = io.EOF
		case err != nil:
			r.err = err
		default:
			r.current.key, r.current.at, r.current.end = span.key, span.skip, span.skip+span.size
		}
	}
	return 0, r.err
}

func (r *extentReader) Close() error {
	r.stop()
	return r.current.Close()
}
