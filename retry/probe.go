package retry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/internal/wire"
)

// Health is how a server answered its last probe.
type Health int32

// From best to worst.
const (
	// Healthy answered within 100 ms, or is not being probed.
	Healthy Health = iota
	// Slow answered within 500 ms.
	Slow
	// Unhealthy took longer, or failed. A dead server refuses faster than a live
	// one answers, so speed counts only with a good answer.
	Unhealthy
)

const (
	healthyWithin = 100 * time.Millisecond
	slowWithin    = 500 * time.Millisecond
	// probeTimeout leaves a slow answer time to arrive and free its connection.
	probeTimeout = 2 * time.Second
	maxProbeBody = 64 << 10
)

// Factor is what waits are multiplied by: 1, 1.5 or 2.5.
func (h Health) Factor() float64 {
	switch h {
	case Healthy:
		return 1
	case Slow:
		return 1.5
	}
	return 2.5
}

// String returns "healthy", "slow" or "unhealthy".
func (h Health) String() string {
	switch h {
	case Healthy:
		return "healthy"
	case Slow:
		return "slow"
	}
	return "unhealthy"
}

// ProbeOptions configures a [Probe].
type ProbeOptions struct {
	// Interval is the mean pause between probes: 5 s by default. Too short loads
	// the server, since every client probes; too long acts on old news.
	Interval time.Duration
	// Transport sends the probes, with client certificates for instance. Nil
	// means http.DefaultTransport. It should not retry.
	Transport http.RoundTripper
}

// A Probe watches a health URL in the background, so that no call waits for it.
type Probe struct {
	request   *http.Request
	transport http.RoundTripper
	pause     Backoff
	health    atomic.Int32
}

// NewProbe returns a probe of a URL such as etcd's /health. A good answer is a
// 2xx, unless its JSON has "health": "false". Nothing is sent until [Probe.Run].
func NewProbe(target string, options ProbeOptions) (*Probe, error) {
	request, err := http.NewRequest(http.MethodGet, strings.TrimSpace(target), nil)
	if err != nil || !wire.IsHTTP(request.URL) {
		return nil, errors.New("retry: a probe needs an http:// or https:// URL")
	}
	if options.Interval < 0 || options.Interval > 24*time.Hour {
		return nil, errors.New("retry: a probe's interval is between 0 and 24 hours")
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	p := &Probe{request: request, transport: options.Transport}
	if p.transport == nil {
		p.transport = http.DefaultTransport
	}
	interval := cmp.Or(options.Interval, 5*time.Second)
	p.pause = Backoff{Base: interval, Cap: 2 * interval, Jitter: ProportionalJitter}
	return p, nil
}

// Health returns the latest finding. A nil probe is always [Healthy].
func (p *Probe) Health() Health {
	if p == nil {
		return Healthy
	}
	return Health(p.health.Load())
}

// Run probes at once and then at intervals, until ctx ends. It returns nil.
func (p *Probe) Run(ctx context.Context) error {
	defer p.health.Store(int32(Healthy)) // An old finding must not outlive the watch.
	periodic.Loop(ctx, 0, func() time.Duration {
		p.health.Store(int32(p.check(ctx)))
		return p.pause.Wait(1)
	})
	return nil
}

func (p *Probe) check(ctx context.Context) Health {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	start := clock()
	// No redirect is followed: a login page's 200 says nothing about health.
	reply, err := p.transport.RoundTrip(p.request.Clone(ctx))
	if err != nil {
		return Unhealthy
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxProbeBody))
	switch took := clock().since(start); {
	case err != nil, reply.StatusCode/100 != 2, saysUnhealthy(body), took > slowWithin:
		return Unhealthy
	case took > healthyWithin:
		return Slow
	}
	return Healthy
}

func saysUnhealthy(body []byte) bool {
	var report struct {
		Health json.RawMessage `json:"health"`
	}
	return json.Unmarshal(body, &report) == nil && strings.Trim(string(report.Health), `"`) == "false"
}
