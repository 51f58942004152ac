package server

import (
	"os"
	"testing"
)

func TestSecretFileMayBeSavedByNotepad(t *testing.T) {
	s := bareServer(t)
	if err := os.WriteFile(dataFile(s.cfg, "token"), []byte("\ufeffchosen by a person\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if secret, err := s.generatedSecret(t.Context(), "token", nil); secret != "chosen by a person" {
		t.Errorf("got %q, %v", secret, err)
	}
}
