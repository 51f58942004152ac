package event

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

const (
	// maxRetryAfter bounds what a reply may ask for, unless MaxDelay is longer.
	maxRetryAfter = time.Hour
	// maxDelayWhileDown keeps a probe's event from being put off for an hour by an
	// outage that may end in a moment.
	maxDelayWhileDown = 10 * time.Second
	// maxTimedDelay is the longest wait that gets a timer. For longer ones the next
	// poll is soon enough.
	maxTimedDelay = 10 * pollInterval
	// recheckDelay is the longest wait at a barrier or an unreadable event.
	recheckDelay = time.Minute
	maxErrorText = 300
)

// A job holds a permit at a destination, for one attempt at the first item of a
// sequence. It ends with run or cancel.
type job struct {
	*dispatcher
	to      *destination
	backlog backlog
	permit  permit
	lease   uint64
	// claimed is the sequence as it was when the lease began, at claimedAt.
	claimed   store.Record
	claimedAt time.Time
}

// now is the store's time, which no jump of this node's clock moves.
func (j *job) now() time.Time { return j.claimed.Now.Add(time.Since(j.claimedAt)) }

func (j *job) cancel() {
	j.releaseUnused()
	j.work.Done()
}

// releaseUnused frees the permit of a job that sent nothing, so it does not count as a probe.
func (j *job) releaseUnused() {
	j.to.gate.probeNow()
	j.to.gate.release(j.backlog.source, j.permit)
}

// claimAndRun reports whether the job won the sequence as soon as that is known.
func (j *job) claimAndRun(seen store.Record, report func(won bool, err error)) {
	claimed, s, err := j.claim(seen)
	won := err == nil && s.lease == j.lease
	report(won, err)
	if won {
		j.run(claimed, s, nil)
	} else {
		j.cancel()
	}
}

// claim leases a sequence to the job, if it is still due in the job's backlog.
func (j *job) claim(seen store.Record) (store.Record, *sequence, error) {
	q := j.queue
	return q.updateSequence(j.attempts, seen, func(s *sequence, stored store.Record) (*store.Write, error) {
		if !stored.Due(j.backlog.lane()) {
			return nil, nil
		}
		for i := range s.items {
			if s.items[i].source == j.backlog.source {
				s.items[i].own = j.to.own
			}
		}
		s.lease = j.lease
		return s.dueIn(q.lease), nil
	})
}

// run makes the attempt and records it. r is the item's event, or nil to read it
// from the store. Whatever cannot be recorded is done again when the lease lapses.
func (j *job) run(claimed store.Record, s *sequence, r *record) {
	defer j.work.Done()
	j.claimed, j.claimedAt = claimed, time.Now()
	ctx, q, first := j.attempts, j.queue, s.items[0]
	stopRenewing := periodic.Renew(q.lease/3, j.renew)
	defer stopRenewing()

	var err error
	if r == nil || r.id != first.event {
		r, err = q.load(ctx, first.event)
	}
	owed := err == nil && r.owes(s.destination, first.round)
	sendable := owed && !first.barrier
	if sendable && j.permit == ahead {
		waiting, cancel := context.WithTimeout(j.running, maxWaitAhead)
		j.permit = j.to.gate.acquire(waiting, j.backlog.source, ahead)
		cancel()
	}
	if sendable && j.permit == slot {
		j.attempt(first, r)
		return
	}
	j.releaseUnused()
	switch {
	case sendable: // The destination has slowed down, and another node may have room.
		j.postpone(first, 0)
	case owed: // A barrier. The longer it has stood, the less often it is looked at.
		j.postpone(first, min(max(time.Since(first.received)/10, pollInterval), recheckDelay))
	case err == nil || errors.Is(err, ErrNotFound):
		_ = q.remove(ctx, j.claimed, first, j.lease)
	case errors.Is(err, ErrUnreadable): // It stays intact for a release that can read it.
		q.log.ErrorContext(ctx, "an event cannot be delivered", "error", err)
		j.postpone(first, recheckDelay)
	}
}

// renew reports false once the lease is lost. The attempt goes on even then,
// since its success would still count.
func (j *job) renew() (held bool) {
	_, s, err := j.queue.updateSequence(j.attempts, j.claimed, func(s *sequence, _ store.Record) (*store.Write, error) {
		if s.lease != j.lease {
			return nil, nil
		}
		return s.dueIn(j.queue.lease), nil
	})
	return err != nil || s.lease == j.lease
}

func (j *job) attempt(it item, r *record) {
	ctx, q, to := j.attempts, j.queue, j.to
	earlier := r.deliveryTo(j.backlog.destination).history.count + it.history.count
	began := time.Now()
	sent := q.send(ctx, to, r, earlier)
	if sent.err != nil && (ctx.Err() != nil || sent.unsent) { // No fault of the event or the destination.
		j.releaseUnused()
		return
	}
	down, changed := to.gate.observe(j.backlog.source, sent)
	to.gate.release(j.backlog.source, j.permit)
	switch {
	case changed && down:
		q.log.WarnContext(ctx, "a destination is down; events wait while it is probed", "destination", to.name, "error", sent.err)
	case changed:
		q.log.InfoContext(ctx, "a destination is back", "destination", to.name)
	}

	made := Attempt{At: began, Duration: time.Since(began), Status: sent.status}
	if sent.err != nil {
		made.Error = cmp.Or(clean.Excerpt(sent.err.Error(), maxErrorText), "failed")
	}
	it.history = it.history.followedBy(history{1, []attempt{{Attempt: made}}})
	it.failingSince = cmp.Or(it.failingSince, j.claimed.Now)
	left := to.giveUpAfter - j.now().Sub(it.failingSince)
	switch {
	case sent.err == nil:
		q.telemetry.countAttempt(ctx, to.attributes.delivered, made)
		j.settle(it, r, Delivered)
	case left <= 0:
		q.telemetry.countAttempt(ctx, to.attributes.dead, made)
		q.log.ErrorContext(ctx, "an event is now a dead letter", "event", r.id, "destination", to.name, "error", made.Error)
		j.settle(it, r, Dead)
	default:
		q.telemetry.countAttempt(ctx, to.attributes.failed, made)
		delay := max(min(to.nextDelay(&it, down), left), min(sent.retryAfter, max(maxRetryAfter, to.backoff.Cap)))
		if !down {
			q.log.WarnContext(ctx, "a delivery failed and will be retried", "event", r.id, "destination", to.name, "delay", delay, "error", made.Error)
		}
		j.postpone(it, delay)
	}
}

// nextDelay returns the wait after a failure. An outage does not advance the item's backoff.
func (to *destination) nextDelay(it *item, down bool) time.Duration {
	delay := to.backoff.Wait(it.backoffStep + 1)
	if down {
		delay = min(delay, maxDelayWhileDown)
	} else {
		it.backoffStep++
	}
	return max(delay, to.backoff.Base)
}

// settle ends a delivery, and then removes its item. It waits out a brief failure
// of the store, since giving up means sending the event again.
func (j *job) settle(it item, r *record, state State) {
	ctx, q, destination := j.attempts, j.queue, j.backlog.destination
	giveUp := time.Now().Add(q.lease)
	for failures := 1; ; failures++ {
		_, _, err := q.update(ctx, r.stored, func(r *record) error {
			d := r.deliveryTo(destination)
			// A success also overrules a node that has given up meanwhile.
			if d == nil || d.round != it.round || d.state == Delivered || d.state != Pending && state != Delivered {
				return errUnchanged
			}
			d.state, d.settled, d.history = state, j.now(), d.history.followedBy(it.history)
			return nil
		})
		if err == nil {
			_ = q.remove(ctx, j.claimed, it, j.lease)
			return
		}
		if time.Now().After(giveUp) || retry.Sleep(ctx, retry.Backoff{}.Wait(failures)) != nil {
			q.log.WarnContext(ctx, "cannot record a delivery, so the event will be sent again", "event", r.id, "error", err)
			return
		}
	}
}

// postpone stores the item, ends the lease, and makes the sequence due after a delay.
func (j *job) postpone(it item, delay time.Duration) {
	stored, s, err := j.queue.updateSequence(j.attempts, j.claimed, func(s *sequence, _ store.Record) (*store.Write, error) {
		if s.lease != j.lease {
			return nil, nil
		}
		s.lease = 0
		i := s.find(it.event, it.round)
		if i >= 0 {
			s.items[i] = it
		}
		if i != 0 { // Another item is first by now.
			return s.dueIn(0), nil
		}
		return s.dueIn(delay), nil
	})
	if err != nil {
		j.queue.log.WarnContext(j.attempts, "cannot record a failed delivery", "event", it.event, "error", err)
	} else if at, waiting := stored.Time(dueLane); waiting && delay <= maxTimedDelay {
		j.wakeAfter(delay+store.Tick, s.backlog(), at)
	}
}
