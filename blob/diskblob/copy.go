package diskblob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/onceward/onceward/blob"
)

const copyBuffer = 256 << 10

var _ blob.Copier = (*Store)(nil)

// Copy implements [blob.Copier]. It writes the bytes again, since a hard link would
// let an application that edits one file change the other.
func (s *Store) Copy(ctx context.Context, source string, file blob.File) error {
	from, err := s.Open(ctx, source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := s.Append(ctx, blob.Attempt{ID: file.ID, Expect: file.Size, First: true})
	if err != nil {
		return err
	}
	hash := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(to, hash), io.LimitReader(from, file.Size+1), make([]byte, copyBuffer))
	if err == nil && (size != file.Size || !bytes.Equal(hash.Sum(nil), file.SHA256)) {
		err = fmt.Errorf("%w: the file %s has changed", blob.ErrMissing, source)
	}
	if err == nil {
		_, err = to.(blob.Finisher).Finish(file)
		return errors.Join(err, to.Close())
	}
	return errors.Join(err, to.Close(), s.remove(file.ID+partSuffix))
}
