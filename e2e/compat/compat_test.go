//go:build linux

// Package compat_test opens what earlier releases wrote. Each folder of testdata
// is one release's data folder, store dumps and backup, and is never rewritten
// once that release is out.
package compat_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/app/server"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/snowflake"
	"github.com/onceward/onceward/store"
)

func TestWhatEachReleaseWroteStillOpens(t *testing.T) {
	releases, err := filepath.Glob("testdata/*")
	if err != nil || len(releases) == 0 {
		t.Fatalf("there are no fixtures: %v", err)
	}
	for _, release := range releases {
		for _, form := range forms {
			t.Run(filepath.Base(release)+"/"+form.file, func(t *testing.T) {
				t.Parallel()
				checkSet(t, release, form)
			})
		}
	}
}

func checkSet(t *testing.T, dir string, form form) {
	s := newShop(t)
	unpack(t, filepath.Join(dir, dataFolder), s.Data)
	if form.file != dataFolder {
		must(t, os.RemoveAll(filepath.Join(s.Data, "store")))
		s.storeURL = form.load(t, absolute(t, filepath.Join(dir, form.file)), s)
	}
	// The store's own secrets must come back.
	adminToken := s.Secret("admin-token")
	must(t, os.Remove(filepath.Join(s.Data, "admin-token")))
	isFirst := filepath.Base(dir) == "0.1.0"
	if !isFirst {
		s.addNeighbours()
		s.pay("WAITING")
	}

	s.withStore(func(st *store.Store) { checkLibraries(t, st) })
	s.start(forever)
	if s.Secret("admin-token") != adminToken {
		t.Error("the admin token has changed")
	}
	s.checkKeys()
	s.checkEvents()
	s.checkUploads()
	if isFirst {
		s.checkDeliveries()
		return
	}
	s.checkLaterFeatures()
	if form.file == dataFolder { // The record is the same in every form, and the check is slow.
		s.checkAlerts()
	}
}

func (s *shop) withStore(use func(*store.Store)) {
	st, err := server.OpenStore(s.t.Context(), &config.Config{Store: s.storeURL, Data: config.Path(s.Data)}, slog.Default())
	must(s.t, err)
	use(st)
	must(s.t, st.Close())
}

func checkLibraries(t *testing.T, st *store.Store) {
	if got, err := charge(t, st, "a second charge"); got != "the charge" {
		t.Errorf("a function's key gave %q, %v", got, err)
	}
	if firstAlert(t, st) {
		t.Error("a window has forgotten its key")
	}
	nextID(t, st)
}

func (s *shop) checkKeys() {
	for key, want := range map[string]string{
		"done": "201 reply to done", "failed": "500 reply to failed", "resolved": "202 the operator's word",
		"large": "response-not-kept", "unknown": "outcome-unknown", "running": "outcome-unknown",
	} {
		if got := s.order(key, "one book"); !strings.Contains(got.String(), want) {
			s.t.Errorf("the key %q gave %v", key, got)
		}
	}
	if got := s.order("done", "two books"); got.status != http.StatusUnprocessableEntity {
		s.t.Errorf("another request under a done key gave %v", got)
	}
	if runs := s.effects.Load(); runs != 0 {
		s.t.Errorf("%d effects ran again", runs)
	}
	if got := s.order("released", "one book"); got.status != http.StatusCreated {
		s.t.Errorf("a released key gave %v", got)
	}
	s.find("keys?state=unknown", "running")
}

func (s *shop) checkEvents() {
	for _, order := range []string{"PRUNED", "DELIVERED", "DEAD", "PENDING"} {
		s.notify(order, 1000) // Each is a repeat.
	}
	s.find("events?state=delivered", "DELIVERED")
	s.find("events?state=dismissed", "DELIVERED")
	s.find("events?order=PRUNED", "PRUNED")
	s.act("events/"+s.find("events?state=dead", "DEAD").ID+"/redeliver", "")
	s.act("events/"+s.find("events?state=conflict", "DELIVERED").ID+"/settle", `{"verdict": "deliver"}`)
	if got := s.admin(http.MethodGet, "refusals", ""); !strings.Contains(got.body, "malformed") {
		s.t.Errorf("the refusals are %v", got)
	}
}

func (s *shop) checkUploads() {
	s.find("uploads?state=failed", "failed")
	s.find("uploads?state=cleaned", "cleaned")
	s.find("uploads?state=completed", "part")
	url := func(state, name string) string { return "/files/" + s.find("uploads?state="+state, name).ID }

	s.patch(url("created", "created"), 0, content)
	s.patch(url("uploading", "deferred"), 4, content[4:], "Upload-Length: 8")
	s.patch(url("uploading", "uploading"), 4, content[4:])
	s.tus(http.MethodPut, url("uploading", "chunked")+"/chunks/0", content[:4])
	for _, name := range []string{"created", "deferred", "uploading", "chunked", "merging", "completed", "joined"} {
		if got := s.tus(http.MethodGet, url("completed", name), ""); got.body != content {
			s.t.Errorf("the file %q is %v", name, got)
		}
	}
	if got := s.create("completed", "Upload-Length: 8"); got != url("completed", "completed") {
		s.t.Errorf("an upload's key now leads to %s", got)
	}
}

// checkDeliveries expects what was owed, what has been finished since, and nothing else.
func (s *shop) checkDeliveries(more ...string) {
	want := append(more, "DEAD", "DELIVERED", "PENDING", "chunked", "created", "deferred", "merging", "uploading")
	slices.Sort(want)
	testenv.Eventually(s.t, func() error {
		var got []string
		for _, delivery := range s.receiver.Events() {
			got = append(got, nameOf(s.t, delivery))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("the events are %v, want %v", got, want)
		}
		return nil
	})
}

func charge(t *testing.T, st *store.Store, result string) (string, error) {
	return idem.Do(t.Context(), idem.New(st, idem.Options{}), "charge", map[string]int{"amount": 1000},
		func(context.Context) (string, error) { return result, nil })
}

func firstAlert(t *testing.T, st *store.Store) bool {
	window, err := idem.NewWindow(st, "alerts", century)
	must(t, err)
	first, err := window.First(t.Context(), "disk")
	must(t, err)
	return first
}

func nextID(t *testing.T, st *store.Store) {
	ids, err := snowflake.New(t.Context(), st, snowflake.Options{Lease: time.Minute})
	must(t, err)
	_, err = ids.Next()
	must(t, err)
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	got := harness.Run(t, command)
	if got.ExitCode != 0 {
		t.Fatalf("%v: %s", command.Args, got.Stderr)
	}
	return got.Stdout
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
