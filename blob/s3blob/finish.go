package s3blob

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"mime"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/onceward/onceward/blob"
)

// hashField is the object metadata by which a finished file is recognised.
const hashField = "sha256"

// A spanSource yields, in order, where the bytes of a file from one offset up to another are.
type spanSource func(ctx context.Context, from, to int64) iter.Seq2[span, error]

// Finish implements [blob.Store].
func (s *Store) Finish(ctx context.Context, file blob.File) error {
	return s.makeFile(ctx, file, staged{s, s.bucketToMerge(file), file.ID, file.Extents}.spans)
}

// Copy implements [blob.Copier]. The bytes stay within the server, if it can copy.
func (s *Store) Copy(ctx context.Context, source string, file blob.File) error {
	key := s.fileKey(source)
	object, err := s.bucket.head(ctx, key)
	if err == nil && !isFile(object, file) {
		err = fmt.Errorf("%w: the object %s has other content", blob.ErrMissing, key)
	}
	if err != nil {
		return s.unlessMade(ctx, file, err)
	}
	spans := func(_ context.Context, from, to int64) iter.Seq2[span, error] {
		return func(yield func(span, error) bool) {
			yield(span{piece: piece{size: file.Size}, key: key, skip: from, size: to - from, etag: object.ETag}, nil)
		}
	}
	return s.makeFile(ctx, file, spans)
}

// makeFile makes a file's object out of other objects.
func (s *Store) makeFile(ctx context.Context, file blob.File, source spanSource) error {
	mode := ifAbsent
	switch object, err := s.bucket.head(ctx, s.fileKey(file.ID)); {
	case err == nil && isFile(object, file):
		return nil
	case err == nil:
		mode = replace // Whatever is there, it is not known to be the file.
	case !errors.Is(err, blob.ErrMissing):
		return err
	}
	if err := s.merge(ctx, file, source, mode); err != nil {
		return s.unlessMade(ctx, file, err)
	}
	return nil
}

// unlessMade returns the failure to make a file, unless the file is there after
// all: the reply may have been lost, or another node may have made it and tidied.
func (s *Store) unlessMade(ctx context.Context, file blob.File, failure error) error {
	switch object, err := s.bucket.head(ctx, s.fileKey(file.ID)); {
	case err == nil && isFile(object, file):
		return nil
	case errors.Is(failure, blob.ErrMissing) && err != nil && !errors.Is(err, blob.ErrMissing):
		return err // The pieces are gone, but the file may well be there.
	}
	return fmt.Errorf("make the object %s: %w", s.fileKey(file.ID), failure)
}

func isFile(object *s3.HeadObjectOutput, file blob.File) bool {
	return aws.ToInt64(object.ContentLength) == file.Size && object.Metadata[hashField] == hex.EncodeToString(file.SHA256)
}

// attributesOf makes every file an attachment. The type is the client's claim, and
// a browser would otherwise run an uploaded page under the bucket's origin.
func attributesOf(file blob.File) attributes {
	parameters := map[string]string{}
	if file.Name != "" {
		parameters["filename"] = file.Name
	}
	return attributes{
		metadata:    map[string]string{hashField: hex.EncodeToString(file.SHA256)},
		contentType: new(cmp.Or(file.Type, "application/octet-stream")),
		disposition: new(mime.FormatMediaType("attachment", parameters)),
	}
}
