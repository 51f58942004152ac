//go:build linux

package compat_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/trigger"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/tests3"
	"github.com/onceward/onceward/internal/testkit/testserver"
)

const (
	clients = 12
	// jobsInPhase are finished before the backup, again before the stop, and again after the start.
	jobsInPhase = 600
)

const upgradeConfig = `
store = %q
blob  = %q

%s
%s

[gateway]
upstream = %q

[uploads]
tokens = { shop = "the-token-of-the-uploads" }
`

// It takes the steps of the changelog while clients keep working, and judges only
// by what they were told and what the application saw.
func TestUpgradeUnderLoadRepeatsAndLosesNothing(t *testing.T) {
	released := os.Getenv("ONCEWARD_0_1_0")
	if released == "" {
		t.Skip("set ONCEWARD_0_1_0 to the binary of that release")
	}
	t.Run("embedded", func(t *testing.T) { newUpgrade(t, 1, "", "").run(released) })
	t.Run("postgres", func(t *testing.T) {
		newUpgrade(t, 2, testserver.Postgres(t), tests3.Fake(t).Place().URL()).run(released)
	})
}

// A job does one order, notice or upload to its end, and returns what the client was told.
type job func(name string) (answer string)

type upgrade struct {
	t        *testing.T
	nodes    []*harness.Server
	receiver *harness.Receiver
	provider *trigger.Sender
	// answers holds each finished job's first answer, by its number.
	answers                                      sync.Map
	started, finished, effects, retries, resends atomic.Int64
	stopping                                     atomic.Bool
}

func newUpgrade(t *testing.T, nodes int, storeURL, blobURL string) *upgrade {
	u := &upgrade{t: t, receiver: harness.NewReceiver(t), provider: newProvider(t)}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "order ", u.effects.Add(1))
	}))
	t.Cleanup(app.Close)
	config := fmt.Sprintf(upgradeConfig, storeURL, blobURL, u.receiver.Config(), u.provider.Config("wechat", ""), app.URL)
	for range nodes {
		u.nodes = append(u.nodes, harness.NewServer(t, harness.Options{Config: config, Env: tests3.Env()}))
	}
	return u
}

func (u *upgrade) run(released string) {
	u.start(released)
	var running sync.WaitGroup
	stopClients := func() {
		u.stopping.Store(true)
		running.Wait()
	}
	defer stopClients()
	for range clients {
		running.Go(u.work)
	}
	u.awaitJobs()
	if got := u.command("", "check"); got.ExitCode != 0 {
		u.t.Fatalf("the new check: %+v", got)
	}
	if got := u.command(released, "backup", "before.backup"); got.ExitCode != 0 {
		u.t.Fatalf("the old backup: %+v", got)
	}

	// The application is down meanwhile, so that pending events cross the upgrade too.
	u.receiver.Down.Store(true)
	u.awaitJobs()
	before, stopped := u.finished.Load(), time.Now()
	u.stop()
	u.receiver.Down.Store(false)
	u.start("")
	u.t.Logf("%d jobs were done and %d events delivered before the stop, which lasted %s", before, len(u.receiver.Events()), time.Since(stopped).Round(time.Millisecond))
	u.awaitJobs()
	stopClients()

	var next atomic.Int64
	for range clients {
		running.Go(func() {
			for n := next.Add(1); n <= u.started.Load(); n = next.Add(1) {
				u.do(n)
			}
		})
	}
	running.Wait()
	u.judge()

	u.stop()
	if got := u.command(released, "backup", "after.backup"); got.ExitCode == 0 || !strings.Contains(got.Stderr, "restore") {
		u.t.Errorf("the old release did not refuse the upgraded store: %+v", got)
	}
}

// start starts every node with a binary. "" is this release's.
func (u *upgrade) start(binary string) {
	for _, node := range u.nodes {
		node.Options.Binary = binary
		node.Start()
	}
}

func (u *upgrade) stop() {
	for _, node := range u.nodes {
		node.Stop()
	}
}

func (u *upgrade) command(binary string, args ...string) harness.Result {
	node := u.nodes[0]
	node.Options.Binary = binary
	command := node.Command(append(args, "--config", "onceward.toml")...)
	command.Env = append(command.Env, node.Options.Env...)
	return harness.Run(u.t, command)
}

func (u *upgrade) awaitJobs() {
	want := u.finished.Load() + jobsInPhase
	testenv.Eventually(u.t, func() error {
		if got := u.finished.Load(); got < want {
			return fmt.Errorf("%d of %d jobs are done", got, want)
		}
		return nil
	})
}

// work does new jobs, and after each fourth one repeats an earlier one.
func (u *upgrade) work() {
	for !u.stopping.Load() {
		n := u.started.Add(1)
		u.do(n)
		u.finished.Add(1)
		if n%4 == 0 {
			earlier := 1 + rand.N(n)
			if _, done := u.answers.Load(earlier); done {
				u.do(earlier)
			}
		}
	}
}

func (u *upgrade) do(n int64) {
	answer := []job{u.order, u.notify, u.upload}[n%3](strconv.FormatInt(n, 10))
	first, repeated := u.answers.LoadOrStore(n, answer)
	if repeated {
		u.resends.Add(1)
	}
	if answer != first {
		u.t.Errorf("job %d was told %q, and later %q", n, first, answer)
	}
}

// send tries any node until one answers with other than a request to come back.
func (u *upgrade) send(method, path, body string, headers ...string) reply {
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(20 * time.Millisecond) {
		got := send(u.t, method, u.nodes[rand.N(len(u.nodes))].URL+path, body, headers...)
		comeBack := got.status == 0 || got.status == http.StatusServiceUnavailable || got.status == http.StatusLocked
		if !comeBack || time.Now().After(deadline) {
			return got
		}
		u.retries.Add(1)
	}
}

func (u *upgrade) answerOf(name string, got reply) string {
	if got.status/100 != 2 {
		u.t.Errorf("job %s got %v", name, got)
	}
	return got.String()
}

func (u *upgrade) order(name string) string {
	return u.answerOf(name, u.send(http.MethodPost, "/orders", "one book", "Idempotency-Key: "+name, "Authorization: Bearer alice"))
}

func (u *upgrade) notify(name string) string {
	return u.answerOf(name, u.send(http.MethodPost, "/callbacks/wechat", string(u.provider.Sign(trigger.Sample{Order: name}).Body)))
}

// upload sends a file in four requests, downloads it, and returns its URL.
func (u *upgrade) upload(name string) string {
	tus := func(method, path, body string, headers ...string) reply {
		return u.send(method, path, body, append(headers, "Authorization: Bearer the-token-of-the-uploads")...)
	}
	const version = "Tus-Resumable: 1.0.0"
	file := strings.Repeat(name+" ", 4000)
	got := tus(http.MethodPost, "/files/", "", version, named(name), "Idempotency-Key: "+name, fmt.Sprint("Upload-Length: ", len(file)))
	path := got.location
	for got.status/100 == 2 && got.offset < len(file) {
		got = tus(http.MethodPatch, path, file[got.offset:got.offset+min(len(file)/4, len(file)-got.offset)], version, offsetStream, fmt.Sprint("Upload-Offset: ", got.offset))
		if got.status == http.StatusConflict { // A request that was cut had left some of its bytes.
			got = tus(http.MethodHead, path, "", version)
		}
	}
	u.answerOf(name, got)
	if got := tus(http.MethodGet, path, ""); got.body != file {
		u.t.Errorf("the file %s downloads as %.200v", name, got)
	}
	return path
}

func (u *upgrade) judge() {
	jobs := u.started.Load()
	orders, notices, uploads := jobs/3, (jobs+2)/3, (jobs+1)/3
	if got := u.effects.Load(); got != orders {
		u.t.Errorf("%d orders had %d effects", orders, got)
	}
	// Once nothing is pending, no further event can be on its way.
	u.receiver.Await(int(notices + uploads))
	testenv.Eventually(u.t, func() error {
		var page struct{ Items []item }
		u.nodes[0].AdminGet(u.nodes[0].Secret("admin-token"), "/api/v1/events?state=pending", &page)
		if len(page.Items) > 0 {
			return fmt.Errorf("events are pending: %v", page.Items)
		}
		return nil
	})
	events := map[string]int{}
	for _, delivery := range u.receiver.Events() {
		events[nameOf(u.t, delivery)]++
	}
	for n := int64(1); n <= jobs; n++ {
		if got := events[strconv.FormatInt(n, 10)]; n%3 != 0 && got != 1 {
			u.t.Errorf("job %d has %d events", n, got)
		}
	}
	u.t.Logf("%d orders had %d effects; %d notices and %d uploads had %d events, of which %d came again under the same id",
		orders, u.effects.Load(), notices, uploads, len(u.receiver.Events()), u.receiver.Repeats.Load())
	u.t.Logf("%d requests were retried, and finished jobs were sent again %d times", u.retries.Load(), u.resends.Load())
}
