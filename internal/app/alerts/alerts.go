// Package alerts posts what needs attention to chat robots: once when it begins and
// once when it ends, however many nodes there are.
//
// Each robot has one record in the store, its board (board.go), which says what the
// robot has been told. Every few seconds, each node takes these steps (robot.go):
//
//  1. It lists its concerns, and marks them on the board as seen.
//  2. If the board then has news, the same write reserves the robot for this node.
//  3. It posts all the news as one message (message.go, formats.go).
//  4. It marks the news as told, and lets the robot rest for its rate limit.
//
// After a crash between steps 3 and 4 the message is posted again. None is lost.
//
// While the store is down, nodes cannot agree. So the board names a speaker in
// advance, who goes on with its own copy and saves what it told afterwards. The
// speaker reports an outage once it has lasted 10 s. It may have gone down with the
// store, so after 10 minutes each other affected node reports it too.
//
// # Timing
//
// Nodes check every 5 s, and must see a concern twice before it begins. It ends once it
// has been gone for 15 s. That wait doubles each time the concern returns within an hour,
// up to 32 minutes. A destination's concern ends only once the destination has accepted an
// event, or no event is pending.
//
// If several nodes have a concern of their own, such as a full disk, the first is named,
// and it ends when none has it. If a node stops, its own concerns end when it is back
// without them, or after 5 minutes.
//
// # Messages
//
// The nodes together send a robot at most 15 messages a minute, since DingTalk and WeCom
// allow 20. A message is cut to WeCom's 2,048 bytes, and then says how many concerns it
// left out. At most 100 concerns of one kind are open at once, and the rest wait. The
// characters <, >, @ and & become their full-width forms, so that no text that a caller
// sent can mention anyone.
//
// A status outside 2xx, no answer within 10 s, and an error code inside a 200 are
// failures. Redirects are not followed. The wait after a failure doubles from 4 s to
// 5 minutes. A node sends three test messages in a row, and then one each 30 s.
package alerts

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/time/rate"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/store"
)

const (
	checkInterval = 5 * time.Second
	// storeTimeout makes a store that hangs count as down.
	storeTimeout = 20 * time.Second
)

// A Target is a robot, or any URL, that is told.
type Target struct {
	// URL is a secret, as Secret is.
	URL    string
	Format Format
	Secret string
	// Label tells this installation's messages from another's.
	Label      string
	Language   language.Tag
	UrgentOnly bool
}

// Options connect a [Monitor] to its node. All but Transport are required.
type Options struct {
	Store  *store.Store
	Logger *slog.Logger
	// Host is shown beside a concern of this node alone. Node tells this node from
	// the others, and should outlast a restart.
	Host, Node string
	// Concerns lists what needs attention, urgent things first. With an error, it
	// returns those that need no store.
	Concerns func(context.Context, language.Tag) ([]adminapi.Concern, error)
	// IsOver confirms that a concern which is no longer listed has ended.
	IsOver    func(ctx context.Context, kind, subject string) bool
	Transport http.RoundTripper
}

// A Monitor watches one node's concerns, and tells the targets.
type Monitor struct {
	Options
	robots atomic.Pointer[[]*robot]
	posts  metric.Int64Counter
	// tests keeps test messages within what alerts leave of a robot's rate limit.
	tests *rate.Limiter
}

// New returns a monitor with no targets.
func New(options Options) (*Monitor, error) {
	if options.Transport == nil {
		options.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	}
	posts, err := otel.Meter("github.com/onceward/onceward/internal/app/alerts").Int64Counter("onceward.alerts.posts",
		metric.WithDescription("Messages posted to alert targets, by format and result."))
	m := &Monitor{Options: options, posts: posts, tests: rate.NewLimiter(rate.Every(30*time.Second), 3)}
	m.robots.Store(new([]*robot))
	return m, err
}

// SetTargets replaces the targets, also while the monitor runs.
func (m *Monitor) SetTargets(targets []Target) {
	memories := map[string]*memory{}
	for _, r := range *m.robots.Load() {
		memories[r.key()] = r.memory
	}
	robots := make([]*robot, len(targets))
	for i, target := range targets {
		r := &robot{Monitor: m, Target: target, number: i + 1}
		r.memory = memories[r.key()]
		if r.memory == nil {
			r.memory = new(memory)
		}
		robots[i] = r
	}
	m.robots.Store(&robots)
}

// Run checks until ctx ends, and then returns nil. With no targets it does nothing.
func (m *Monitor) Run(ctx context.Context) error {
	m.check(ctx)
	periodic.Every(ctx, checkInterval, func() { m.check(ctx) })
	return nil
}

// A reading is the result of listing the concerns.
type reading struct {
	began    time.Time
	concerns []adminapi.Concern
	err      error
}

func (m *Monitor) check(ctx context.Context) {
	readings := map[language.Tag]func() reading{}
	var robots sync.WaitGroup
	for _, r := range *m.robots.Load() {
		if readings[r.Language] == nil {
			readings[r.Language] = sync.OnceValue(func() reading { return m.read(ctx, r.Language) })
		}
		read := readings[r.Language]
		robots.Go(func() { r.check(ctx, read()) })
	}
	robots.Wait()
}

func (m *Monitor) read(ctx context.Context, tag language.Tag) reading {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	began := time.Now()
	concerns, err := m.Concerns(ctx, tag)
	return reading{began, concerns, err}
}

// KindFailing is the kind of the concern about a target in [Monitor.Failing]. Its
// subject is the target's number. That target itself is not told of it.
const KindFailing = "alert-failing"

// Failing returns the numbers, from 1, of the targets whose last three posts failed.
func (m *Monitor) Failing() (numbers []int) {
	for _, r := range *m.robots.Load() {
		if r.failures.Load() >= 3 {
			numbers = append(numbers, r.number)
		}
	}
	return numbers
}

// The reasons why [Monitor.Test] sends nothing.
var (
	ErrNoTargets    = errors.New("this node's configuration has no [[alerts]]")
	ErrTooManyTests = errors.New("more tests could use up a robot's rate limit; wait 30 seconds")
)

// Test posts a test message to every target at once. It needs no store.
func (m *Monitor) Test(ctx context.Context, actor string) ([]adminapi.AlertTest, error) {
	robots := *m.robots.Load()
	switch {
	case len(robots) == 0:
		return nil, ErrNoTargets
	case !m.tests.Allow():
		return nil, ErrTooManyTests
	}
	results := make([]adminapi.AlertTest, len(robots))
	var posts sync.WaitGroup
	for i, r := range robots {
		posts.Go(func() {
			results[i] = adminapi.AlertTest{Number: r.number, Format: string(r.Format)}
			test := Alert{
				State: Tested, ID: "test", Kind: "test", Node: m.Host, Since: time.Now().UTC().Truncate(time.Second),
				Title: language.Say("{0} sent this to check that alerts arrive", actor).In(r.Language),
			}
			if err := r.post(ctx, []Alert{test}); err != nil {
				results[i].Error = err.Error()
			}
		})
	}
	posts.Wait()
	return results, nil
}
