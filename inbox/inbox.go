package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/store"
)

const (
	// DefaultMaxBody is far above any payment notice, which takes a few KiB.
	DefaultMaxBody = 1 << 20
	// LargestMaxBody is GitHub's limit. It lets a notice and the event made from
	// it, which can be a third larger, fit in [event.MaxSize].
	LargestMaxBody = min(25<<20, event.MaxSize*2/5)

	// DefaultBodyTimeout is twice as long as any provider waits for its answer.
	DefaultBodyTimeout = 30 * time.Second

	defaultMaxInFlight = 1024
)

// Options configure an [Inbox].
type Options struct {
	// Sources are the senders, by the name in their URL. A name has 1 to 64
	// letters, digits, "-", "_" and ".".
	Sources map[string]Source
	// MaxInFlight is how many notices may wait on the store at once; more get a
	// 503 and come again. Default 1024. Too few sheds a burst that the store
	// could have taken; too many holds memory while a store is slow.
	MaxInFlight int
	// BodyTimeout is how long a notice may take to arrive. Default
	// [DefaultBodyTimeout]. Too little cuts off a slow network; too much lets
	// idle senders hold connections.
	BodyTimeout time.Duration
	// Alone says that no other process uses the store, so a notice for a source
	// that this one lacks gets a 404 without a look at the store.
	Alone bool
	// Logger gets refusals, at a bounded rate. Default slog.Default().
	Logger *slog.Logger
}

// A Source is one account at one provider.
type Source struct {
	Provider Provider
	// MaxBody is the largest notice in bytes, at most [LargestMaxBody]. The default
	// is the provider's, usually [DefaultMaxBody]. Too little refuses real notices;
	// too much lets each unauthenticated request hold that much memory.
	MaxBody int64
	// Test makes every event say "live": false. Set it for a sandbox account at
	// a provider whose notices do not say so themselves. It is not part of keys.
	Test bool
	// NoticesOnly says that the application takes this source's original notices.
	// A query or a statement then makes no event: there would be no notice to send,
	// and the real one, when it came, would be dropped as a repeat.
	NoticesOnly bool
}

// An Inbox is an http.Handler for providers' notices. Mount it at a pattern such
// as "/callbacks/". The first element of the path below that which names a source
// picks it, so "/callbacks/wechat/refund" is for "wechat".
type Inbox struct {
	queue     *event.Queue
	sources   atomic.Pointer[map[string]*source]
	noSource  *source // Refusals of requests that name no source are counted under it.
	directory *directory
	journal   *journal
	reviewer  Reviewer // May be nil.
	metrics   metrics
	log       *slog.Logger
	// inFlight limits notices, and largeBodies their bytes. A request that finds
	// either one full is refused, and does not wait.
	inFlight, largeBodies *semaphore.Weighted

	bodyTimeout time.Duration
	alone       bool
}

// source is a Source made ready for requests.
type source struct {
	Source
	name     string
	profile  Profile
	counters counters
}

// New returns an inbox that puts events in the queue. It keeps its record of
// refused notices in st, while [Inbox.Run] runs.
func New(st *store.Store, queue *event.Queue, options Options) (*Inbox, error) {
	if st == nil || queue == nil {
		return nil, errors.New("inbox: the store or the queue is nil")
	}
	if options.MaxInFlight < 0 || options.BodyTimeout < 0 {
		return nil, errors.New("inbox: MaxInFlight and BodyTimeout cannot be negative")
	}
	metrics, err := newMetrics()
	if err != nil {
		return nil, err
	}
	log := cmp.Or(options.Logger, slog.Default())
	in := &Inbox{
		queue:    queue,
		noSource: &source{counters: newCounters("")},
		inFlight: semaphore.NewWeighted(int64(cmp.Or(options.MaxInFlight, defaultMaxInFlight))),
		journal:  newJournal(st, log),
		metrics:  metrics,
		log:      log,

		bodyTimeout: cmp.Or(options.BodyTimeout, DefaultBodyTimeout),
		largeBodies: semaphore.NewWeighted(largeBodyBudget),
		alone:       options.Alone,
	}
	in.directory = newDirectory(st, queue, &in.sources)
	if err := in.SetSources(options.Sources); err != nil {
		return nil, err
	}
	return in, nil
}

var sourceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Validate reports whether the source can be served under this name.
func (s Source) Validate(name string) error {
	switch {
	case !sourceName.MatchString(name):
		return errors.New(`a source's name is part of its URL: use 1 to 64 letters, digits, "-", "_" and ".", starting with a letter or digit`)
	case s.Provider == nil:
		return errors.New("a source needs a provider")
	case s.MaxBody < 0 || s.MaxBody > LargestMaxBody:
		return fmt.Errorf("the largest body can be at most %d bytes, not %d", LargestMaxBody, s.MaxBody)
	}
	return nil
}

// SetSources replaces all the sources at once, as when keys are rotated.
// Requests in progress finish with the old ones. After an error nothing changes.
func (in *Inbox) SetSources(sources map[string]Source) error {
	ready := make(map[string]*source, len(sources))
	for name, s := range sources {
		if err := s.Validate(name); err != nil {
			return fmt.Errorf("inbox: source %q: %w", name, err)
		}
		profile := s.Provider.Profile()
		s.MaxBody = cmp.Or(s.MaxBody, min(profile.MaxBody, LargestMaxBody), DefaultMaxBody)
		ready[name] = &source{Source: s, name: name, profile: profile, counters: newCounters(name)}
	}
	in.directory.replace(ready)
	if in.reviewer != nil {
		in.reviewer.SetSources(sources)
	}
	for _, info := range in.Sources() {
		for _, certificate := range info.Certificates {
			if time.Until(certificate.Expires) < expiryWarning {
				in.log.Warn("a provider's certificate has expired or soon will; its key is still trusted, but add the one that replaces it",
					"source", info.Name, "serial", certificate.Serial, "expires", certificate.Expires)
			}
		}
	}
	return nil
}

const expiryWarning = 30 * 24 * time.Hour

// SourceInfo describes a source to an operator.
type SourceInfo struct {
	Name     string
	Provider string
	// Certificates is empty for bare keys and secrets, which do not expire.
	Certificates []Certificate
}

// A Certificate holds one of a provider's keys. It is a pinned key: notices
// are not refused when it expires, but the provider will have moved to another.
type Certificate struct {
	// Serial is in capital hexadecimal.
	Serial  string
	Subject string
	Expires time.Time
}

// Sources lists the sources by name.
func (in *Inbox) Sources() []SourceInfo {
	sources := *in.sources.Load()
	infos := make([]SourceInfo, 0, len(sources))
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		profile := sources[name].profile
		info := SourceInfo{Name: name, Provider: profile.Name}
		for _, c := range profile.Certificates {
			info.Certificates = append(info.Certificates, Certificate{fmt.Sprintf("%X", c.SerialNumber), c.Subject.CommonName, c.NotAfter})
		}
		infos = append(infos, info)
	}
	return infos
}

// Run saves the record of refused notices every few seconds, keeps the sources
// listed in the store, and reports certificates' expiry as a metric, until ctx
// ends. Notices are received with or without it, and delivered by the queue's
// own Run.
func (in *Inbox) Run(ctx context.Context) error {
	observing, err := in.metrics.observeCertificates(in.Sources)
	if err != nil {
		return err
	}
	var announcing sync.WaitGroup
	announcing.Go(func() { in.keepAnnouncing(ctx) })
	in.journal.run(ctx)
	announcing.Wait()
	return observing.Unregister()
}
