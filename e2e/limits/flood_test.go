//go:build linux

package limits_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

// A heldUpstream takes requests, and answers none until it is released.
type heldUpstream struct {
	arrived  atomic.Int64
	released chan struct{}
}

func (u *heldUpstream) serve(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	u.arrived.Add(1)
	select {
	case <-u.released:
	case <-r.Context().Done():
	}
}

// flood sends all of the requests at once, and returns their replies as they come.
func (s server) flood(count int, each func(int) request) <-chan reply {
	replies := make(chan reply, count)
	for i := range count {
		conn := s.dial(s.URL)
		go func() { replies <- exchange(conn, each(i)) }()
	}
	return replies
}

func (s server) expectShed(replies <-chan reply, count int) {
	s.t.Helper()
	for range count {
		if got := <-replies; got.status != http.StatusServiceUnavailable || got.header.Get("Retry-After") == "" {
			s.t.Fatalf("a request past the limit got %v, with the headers %v", got, got.header)
		}
	}
}

func TestTenTimesTheLoadIsShed(t *testing.T) {
	const usual = 250
	app := &heldUpstream{released: make(chan struct{})}
	s := newServer(t, settings{top: fmt.Sprintf("limits = { requests = %d }", usual)}, app.serve).startCapped()
	// This is the largest body that is held in memory.
	body := text(64 * kib)
	order := func(i int) request { return post("/orders", body, key(i)) }

	replies := s.flood(10*usual, order)
	s.expectShed(replies, 9*usual)
	s.expect(create(length(1)), 201, "")
	s.expect(post("/callbacks/stripe", "{}"), 401, "unsigned")

	close(app.released)
	for range usual {
		if got := <-replies; got.status != http.StatusOK {
			t.Fatalf("an admitted request got %v", got)
		}
	}
	if ran := app.arrived.Load(); ran != usual {
		t.Errorf("%d requests ran, and %d were admitted", ran, usual)
	}
	s.expect(order(10*usual-1), 200, "")
}

func TestLargeBodiesPastTheirShareAreShed(t *testing.T) {
	app := &heldUpstream{released: make(chan struct{})}
	s := newServer(t, settings{gateway: "max_spool = \"4MiB\"\nmax_body = \"1MiB\""}, app.serve).startCapped()
	defer close(app.released)
	body := text(mib)
	s.expectShed(s.flood(40, func(i int) request { return post("/orders", body, key(i)) }), 36)

	// Each of these notices stops one byte short, and so keeps its share of the 128 MiB.
	s.expectShed(s.flood(640, func(int) request {
		r := declare("/callbacks/stripe", mib)
		r.body = body[1:]
		return r
	}), 640-128)
	s.expect(post("/callbacks/stripe", "{}"), 401, "unsigned")
}

func TestStalledRequestIsCut(t *testing.T) {
	s := newServer(t, settings{top: `limits = { stall = "1s" }`}, sized).startCapped()
	stalled := s.dial(s.URL)
	began := time.Now()
	if got := exchange(stalled, declare("/orders", 1, key("stalled"))); got.status == http.StatusOK || time.Since(began) > testenv.Patience/2 {
		t.Errorf("a stalled request got %v after %s", got, time.Since(began))
	}
}

func TestStrangersCannotFillTheDisk(t *testing.T) {
	const rounds = 400
	s := newServer(t, settings{}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		http.Error(w, text(16*kib), http.StatusUnauthorized)
	}).startCapped()
	used, logged, body := s.dataSize(), len(s.Output()), text(16*kib)

	var strangers sync.WaitGroup
	for _, each := range []func(int) request{
		func(int) request { return post("/callbacks/stripe", body, "Stripe-Signature: t=1,v1="+body) },
		func(i int) request { return post(fmt.Sprint("/callbacks/", i, body), body) },
		func(i int) request { return post("/files/", body, key(i), length(16*kib), "Tus-Resumable: 1.0.0") },
		func(i int) request { return post("/orders", body, key(i)) },
		func(i int) request { return get("/api/v1/events", fmt.Sprint(bearer, i)) },
	} {
		strangers.Go(func() {
			for i := range rounds {
				if got := s.send(each(i)); got.status/100 != 4 {
					t.Errorf("%.30s gave %v", each(i).target, got)
					return
				}
			}
		})
	}
	strangers.Wait()
	used, logged = s.dataSize()-used, len(s.Output())-logged
	t.Logf("the disk grew by %d bytes and the log by %d", used, logged)
	if used > mib || logged > 32*kib {
		t.Errorf("that is too much for %d refused requests", 5*rounds)
	}
}

// dataSize adds up lengths, because the store's log grows inside blocks it already has.
func (s server) dataSize() (total int64) {
	err := filepath.Walk(s.Data, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		if errors.Is(err, fs.ErrNotExist) { // The running store deletes old files.
			return nil
		}
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return total
}

// An upstream that serves strangers makes the gateway store its replies.
func TestStoredRepliesLeaveRoomForNotices(t *testing.T) {
	const room = (512 + 48) * mib
	s := newServer(t, settings{}, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.CopyN(w, rand.Reader, mib) // Random, or the store would compress it.
	})
	disk := harness.MountDisk(t, s.Data, room)
	s.startCapped()
	got := s.expect(post("/", "", key("first")), 404, "")
	for i := 0; got.status == http.StatusNotFound; i++ {
		got = s.send(post("/", "", key(i)))
	}
	if got.status != http.StatusServiceUnavailable || got.header.Get("Retry-After") == "" || disk.Used() > room/4 {
		t.Errorf("with %d MiB of %d used, the reply is %v", disk.Used()/mib, room/mib, got)
	}
	s.expect(post("/", "", key("first")), 404, "")

	s.expect(notice(1), 200, "")
}
