//go:build linux

package compat_test

import (
	"bytes"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/app/server"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/store"
)

var write = flag.String("write", "", "write a set of fixtures under this `release`'s name")

// recordKinds are the starts of the keys of every kind of record that outlives a node.
var recordKinds = []string{
	"k", "w", "s:", // Keys, windows and worker ids.
	"evt_", "es", "ep", "ez", "ex", // Events, sequences, their pages, large payloads and sub-orders.
	"ir", "is", // The inbox's refusals and sources.
	"pa", "pf", "pr", "pd", "px", "pl", "pt", // Payment checks.
	"ur", "uq", "um", // Uploads, quotas and the mark of their migration.
	"m:secret:", "m:alerts:", "m:gateway-keys", "m:gateway-advice",
}

// Without -write this test still makes a set, so that it is known to work on release day.
func TestThisReleaseCanWriteItsFixtures(t *testing.T) {
	s := newShop(t)
	s.start("1ms")
	s.writeOldEvents()
	s.create("created", "Upload-Length: 8") // A start that finds an upload marks the uploads as migrated.
	s.Stop()
	s.receiver.Down.Store(false)

	s.addNeighbours()
	s.addFailingAccount()
	s.start(forever)
	s.writeKeys()
	s.writeUploads()
	s.writeTickets()
	s.writePaymentChecks()
	s.awaitAlert("dead-letters began")
	s.writeEvents()
	s.writeWhatACrashInterrupts()
	s.withStore(func(st *store.Store) {
		_, err := charge(t, st, "the charge")
		must(t, err)
		firstAlert(t, st)
		nextID(t, st)
		s.publishUnusualEvents(st)
		s.preserve(st)
	})
	if *write == "" {
		return
	}
	dir := filepath.Join("testdata", *write)
	must(t, os.Mkdir(dir, 0o755)) // It fails if the set exists, since a released one is never rewritten.
	for _, form := range forms {
		must(t, os.WriteFile(filepath.Join(dir, form.file), form.save(t, s), 0o644))
	}
	for _, form := range forms {
		t.Run(form.file, func(t *testing.T) { checkSet(t, dir, form) })
	}
}

func (s *shop) writeOldEvents() {
	s.notify("PRUNED", 1000)
	s.receiver.Await(1)
	s.receiver.Down.Store(true)
	s.notify("DEAD", 1000)
	s.find("events?state=dead", "DEAD")
	send(s.t, http.MethodPost, s.URL+"/callbacks/wechat", "not a notice")
	testenv.Eventually(s.t, func() error {
		if !s.find("events?order=PRUNED", "PRUNED").Pruned {
			return errors.New("the payload is still there")
		}
		return nil
	})
}

func (s *shop) writeKeys() {
	for _, key := range []string{"done", "failed", "large"} {
		s.order(key, "one book")
	}
	s.hangsUp.Store(true)
	for _, key := range []string{"unknown", "resolved", "released"} {
		s.order(key, "one book")
	}
	s.hangsUp.Store(false)
	s.order("done", "one book", "X-Nonce: 1") // Its refusal leaves advice.
	s.act("keys/"+s.find("keys?state=unknown", "resolved").ID+"/resolve", `{"status": 202, "body": "the operator's word"}`)
	s.act("keys/"+s.find("keys?state=unknown", "released").ID+"/release", "")
}

func (s *shop) writeUploads() {
	const length = "Upload-Length: 8"
	s.succeeded(s.patch(s.create("uploading", length), 0, content[:4]))
	s.succeeded(s.patch(s.create("deferred", "Upload-Defer-Length: 1"), 0, content[:4]))
	s.succeeded(s.tus(http.MethodPut, s.create("chunked", length, "Upload-Chunk-Size: 4")+"/chunks/1", content[4:]))
	s.succeeded(s.patch(s.create("completed", length), 0, content))
	s.succeeded(s.tus(http.MethodDelete, s.create("cleaned", length), ""))
	s.patch(s.create("failed", length, "Repr-Digest: sha-256=:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=:"), 0, content)

	// A part that has been used goes within the hour, so one is left unused.
	s.succeeded(s.patch(s.create("part", length, "Upload-Concat: partial"), 0, content))
	used := s.create("used part", length, "Upload-Concat: partial")
	s.succeeded(s.patch(used, 0, content))
	s.create("joined", "Upload-Concat: final;"+used)
}

func (s *shop) writeEvents() {
	s.notify("DELIVERED", 1000)
	s.notify("DELIVERED", 2000)
	s.act("events/"+s.find("events?state=conflict", "DELIVERED").ID+"/settle", `{"verdict": "dismiss"}`)
	s.notify("DELIVERED", 3000)
	testenv.Eventually(s.t, func() error {
		var page struct{ Items []item }
		s.AdminGet(s.Secret("admin-token"), "/api/v1/events?state=delivered", &page)
		if len(page.Items) < 5 {
			return errors.New("the two notices and the three files have not all been delivered")
		}
		return nil
	})
	s.receiver.Down.Store(true)
	s.notify("PENDING", 1000)
}

func (s *shop) writeWhatACrashInterrupts() {
	// A folder in the file's place holds up the merge.
	merging := s.create("merging", "Upload-Length: 8")
	obstacle := filepath.Join(s.Data, "uploads", path.Base(merging))
	s.succeeded(s.patch(merging, 0, content[:4]))
	must(s.t, os.Mkdir(obstacle, 0o700))
	s.patch(merging, 4, content[4:])
	s.find("uploads?state=merging", "merging")

	go s.order("running", "one book")
	s.find("keys?state=running", "running")
	s.Kill()
	must(s.t, os.Remove(obstacle))
}

// preserve puts every expiry off by a century, and fails if a record names a real folder or a kind is absent.
func (s *shop) preserve(st *store.Store) {
	absent := slices.Clone(recordKinds)
	for record, err := range st.WalkAll(s.t.Context(), "") {
		must(s.t, err)
		absent = slices.DeleteFunc(absent, func(kind string) bool { return strings.HasPrefix(record.Key, kind) })
		if bytes.Contains(record.Value, []byte(s.Dir)) || bytes.Contains(record.Value, []byte(harness.Root())) {
			s.t.Errorf("the record %q holds a path: %q", record.Key, record.Value)
		}
		if !record.Expires.IsZero() {
			_, _, err := st.Swap(s.t.Context(), store.Write{Key: record.Key, If: record.Revision, Value: record.Value, Places: record.Places, TTL: century})
			must(s.t, err)
		}
	}
	if len(absent) > 0 {
		s.t.Errorf("the set has no record under %q", absent)
	}
}

// copyTo copies the records as they are, where a restore would end the running key.
func (s *shop) copyTo(url string) {
	to, err := server.OpenStore(s.t.Context(), &config.Config{Store: url}, slog.Default())
	must(s.t, err)
	s.withStore(func(from *store.Store) {
		for record, err := range from.WalkAll(s.t.Context(), "") {
			must(s.t, err)
			_, _, err = to.Swap(s.t.Context(), store.Write{Key: record.Key, Value: record.Value, Places: record.Places, TTL: record.TTL()})
			must(s.t, err)
		}
	})
	must(s.t, to.Close())
}
