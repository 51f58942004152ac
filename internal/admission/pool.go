package admission

import (
	"sync"
	"time"
)

const (
	// handoverTime is how long a newcomer waits for the place of one that it cut.
	handoverTime = 2 * time.Second
	// heldPerFree is how many places a tenant may hold for each that is still free.
	// Alone it can have eight ninths, and each further tenant finds some left.
	heldPerFree = 8
)

// An occupant is a connection or a request.
type occupant interface {
	// lag is how far the client is behind, or ahead if negative. waiting is false
	// unless the server is waiting for that client, and has not cut it yet.
	lag(now time.Time) (lag time.Duration, waiting bool)
	// cut ends the occupant if the server is still waiting for its client, and
	// reports whether it did. It does not block.
	cut() bool
}

// A Pool is a limited number of places.
type Pool struct {
	limit func() int

	mu     sync.Mutex
	places []*place
	// held counts the places of each known tenant.
	held map[string]int
}

// The fields of a place are guarded by its pool's mutex.
type place struct {
	pool     *Pool
	index    int
	occupant occupant
	tenant   string
	// next is the newcomer that gets the place when its occupant has left.
	next *handover
}

type handover struct {
	occupant occupant
	done     chan struct{}
}

// NewPool returns a pool that asks limit for its size at each admission.
func NewPool(limit func() int) *Pool { return &Pool{limit: limit, held: map[string]int{}} }

// take returns a place, or nil if none is free and nobody can be cut. It waits
// for whoever it cuts to leave, so that their descriptors are closed by then.
func (p *Pool) take(newcomer occupant) *place {
	p.mu.Lock()
	if len(p.places) < p.limit() {
		defer p.mu.Unlock()
		free := &place{pool: p, index: len(p.places), occupant: newcomer}
		p.places = append(p.places, free)
		return free
	}
	taken := p.cutSlowest(func(*place) bool { return true })
	if taken == nil {
		p.mu.Unlock()
		return nil
	}
	next := &handover{newcomer, make(chan struct{})}
	taken.next = next
	p.mu.Unlock()

	select {
	case <-next.done:
	case <-time.After(handoverTime):
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if taken.next == next {
		taken.next = nil
		return nil
	}
	return taken
}

// cutSlowest cuts the eligible occupant that lags most, and returns its place.
//
// If even the slowest is keeping up, nobody is cut. The exception is when over half of
// the places wait for clients with no tenant, who could otherwise hold every place by
// sending a little just often enough.
func (p *Pool) cutSlowest(eligible func(*place) bool) *place {
	for {
		var slowest *place
		var worst time.Duration
		now, strangers := time.Now(), 0
		for _, candidate := range p.places {
			lag, waiting := candidate.occupant.lag(now)
			if !waiting || candidate.next != nil || !eligible(candidate) {
				continue
			}
			if candidate.tenant == "" {
				strangers++
			}
			if slowest == nil || lag > worst {
				slowest, worst = candidate, lag
			}
		}
		if slowest == nil || worst < 0 && strangers <= len(p.places)/2 {
			return nil
		}
		if slowest.occupant.cut() {
			return slowest
		}
	}
}

// assign counts the place against a tenant. A tenant that already has its share gets
// the place only if one of its own requests lags, and that one is cut. This matters
// for anonymous callers, who are all one tenant: a slow one must not shut out the rest.
func (pl *place) assign(tenant string) bool {
	p := pl.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if pl.tenant != "" || tenant == "" {
		return true
	}
	free := max(p.limit()-len(p.places), 0)
	if p.held[tenant] > heldPerFree*free && p.cutSlowest(func(other *place) bool { return other.tenant == tenant }) == nil {
		return false
	}
	pl.tenant = tenant
	p.held[tenant]++
	return true
}

func (pl *place) release() {
	p := pl.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if pl.tenant != "" {
		p.held[pl.tenant]--
		if p.held[pl.tenant] == 0 {
			delete(p.held, pl.tenant)
		}
		pl.tenant = ""
	}
	if next := pl.next; next != nil {
		pl.occupant, pl.next = next.occupant, nil
		close(next.done)
		return
	}
	last := len(p.places) - 1
	p.places[pl.index] = p.places[last]
	p.places[pl.index].index = pl.index
	p.places[last] = nil
	p.places = p.places[:last]
}

func (p *Pool) occupants() []occupant {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := make([]occupant, len(p.places))
	for i, place := range p.places {
		all[i] = place.occupant
	}
	return all
}
