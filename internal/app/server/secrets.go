package server

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
)

const (
	secretPrefix = "m:secret:"
	secretFormat = 1
)

// generatedSecret returns the secret of that name, such as "admin-token", and
// keeps a copy in the data folder, under that name, for people and commands to read.
//
// The store decides, so that all its nodes agree. A store that has none takes
// the file's, so that moving to another store keeps the secret.
func (s *server) generatedSecret(ctx context.Context, name string, generate func() string) (string, error) {
	if s.checking {
		return generate(), nil
	}
	if secret, known := s.generated.Load(name); known { // So a reload works while the store is down.
		return secret.(string), nil
	}
	saved, err := config.ReadLine(dataFile(s.cfg, name))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	proposed := saved
	if proposed == "" {
		proposed = generate()
	}
	record, _, err := s.store.Swap(ctx, store.Write{Key: secretPrefix + name, Value: codec.AppendBytes([]byte{secretFormat}, proposed)})
	if err != nil {
		return "", fmt.Errorf("generated %s: %w", name, err)
	}
	value := codec.NewReader(record.Value)
	value.Version(secretFormat)
	secret := value.Text()
	if value.Err() != nil {
		return "", fmt.Errorf("generated %s: %w", name, value.Err())
	}
	s.generated.Store(name, secret)
	if saved == secret {
		return secret, nil
	}
	if saved != "" {
		s.log.Warn("replacing a file with the store's secret; to choose your own, set it in the configuration", "file", dataFile(s.cfg, name))
	}
	return secret, s.writeDataFile(name, secret)
}

// writeDataFile replaces a file under the data folder with one line, which only
// its owner can read.
func (s *server) writeDataFile(name, line string) error {
	if err := os.MkdirAll(string(s.cfg.Data), 0o750); err != nil {
		return s.cfg.Invalid("data", "%w", err)
	}
	file, err := os.CreateTemp(string(s.cfg.Data), "."+name)
	if err != nil {
		return s.cfg.Invalid("data", "%w", err)
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintln(file, line)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), dataFile(s.cfg, name))
}
