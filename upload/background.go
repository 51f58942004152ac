package upload

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/store"
)

const (
	pollInterval = time.Second
	// Cleaning mostly waits for syncs, which many workers share.
	cleanWorkers = 64
	mergeWorkers = 4
)

// background does the work that falls due with no request to do it (invariant 5).
// Merges have workers of their own, so that long ones do not hold up events.
type background struct {
	*core
	cleaner        *cleaner
	merger         *merger
	due            *store.Watcher
	merges, cleans errgroup.Group
}

// Run publishes events, resumes interrupted merges, and cleans up, until ctx
// ends. Uploads work without it, but nothing then recovers from a crash unasked.
// It fails at once if [Service.Join] finds nodes with other blobs.
func (s *Service) Run(ctx context.Context) error {
	if err := s.Join(ctx); errors.Is(err, ErrOtherBlobs) {
		return err
	}
	defer s.node.leave(context.WithoutCancel(ctx), s.records.store)
	s.cleaner.running.Store(true)
	defer s.cleaner.running.Store(false)

	b := &background{core: s.core, cleaner: s.cleaner, merger: s.merger, due: s.records.store.Watch(workLane(s.node.blobsID))}
	b.merges.SetLimit(mergeWorkers)
	b.cleans.SetLimit(cleanWorkers)
	// The last process may have left leases that need not be waited out. Failing this, they fall due.
	_ = b.each(ctx, store.Query{Lane: stateLane(Merging)}, b.startWork)
	logAs := func(message string) func(error) {
		return func(err error) { s.options.Logger.ErrorContext(ctx, message, "error", err) }
	}
	var loops sync.WaitGroup
	loops.Go(func() {
		periodic.Run(ctx, heartbeatInterval, s.Join, logAs("cannot confirm that all nodes share their blobs"))
	})
	loops.Go(func() {
		periodic.Run(ctx, min(pollInterval, s.options.ExpireAfter), b.poll, logAs("cannot look for uploads that need work"))
	})
	loops.Go(func() {
		periodic.Run(ctx, migrationRetry, s.records.migrate, logAs("cannot bring older uploads' records up to date"))
	})
	for {
		select {
		case r := <-s.cleaner.completed:
			b.cleans.Go(func() error { s.cleaner.tryPendingWork(ctx, r); return nil })
		case <-ctx.Done():
			loops.Wait()
			return errors.Join(b.merges.Wait(), b.cleans.Wait())
		}
	}
}

func (b *background) poll(ctx context.Context) error {
	b.quotas.forgetIdle()
	if err := b.cleaner.finishWithdrawals(ctx); err != nil {
		return err
	}
	err := b.due.Poll(ctx, func(stored store.Record) (handled bool) {
		r, err := decode(stored)
		if err != nil {
			b.options.Logger.ErrorContext(ctx, "cannot read an upload that needs work", "error", err)
			return true
		}
		b.startWork(ctx, r)
		return false // Work that succeeds moves the due time. Until then, look again.
	})
	if err != nil || b.options.DeleteAfter == 0 {
		return err
	}
	now, err := b.records.store.Now(ctx)
	if err != nil {
		return err
	}
	return b.each(ctx, store.Query{Lane: stateLane(Completed), Until: now.Add(-b.options.DeleteAfter)}, b.deleteAged)
}

// each visits the uploads in a lane that are on this node's blobs. One that
// cannot be read does not hide the rest.
func (b *background) each(ctx context.Context, query store.Query, visit func(context.Context, *record)) (failure error) {
	for stored, err := range b.records.store.ScanAll(ctx, query) {
		if err != nil || ctx.Err() != nil {
			return err
		}
		if r, err := decode(stored); err != nil {
			failure = err
		} else if b.node.hasBytesOf(r) {
			visit(ctx, r)
		}
	}
	return failure
}

func (b *background) startWork(ctx context.Context, r *record) {
	if r.state != Merging && !r.awaitsEnd() {
		b.clean(ctx, r, b.records.expire)
		return
	}
	b.merges.TryGo(func() error { // One that finds no worker is still due at the next poll.
		l, _ := b.node.locks.try(ctx, r.id, mergeJob)
		if l != nil {
			_, _ = b.merger.merge(l, r) // It reports its own failures.
		}
		return nil
	})
}

func (b *background) deleteAged(ctx context.Context, r *record) {
	if !r.isFile() {
		return
	}
	b.clean(ctx, r, func(r *record) error {
		if !r.isFile() || r.eventPending {
			return errUnchanged
		}
		b.records.end(r, Cleaned, causeAged)
		return nil
	})
}

// clean applies a change that may end an upload, and then does its pending work.
func (b *background) clean(ctx context.Context, r *record, change func(*record) error) {
	l, _ := b.node.locks.try(ctx, r.id, cleanJob)
	if l == nil {
		return
	}
	b.cleans.Go(func() error {
		defer l.release()
		r, err := b.merger.adoptFile(ctx, r)
		if err == nil {
			r, err = b.records.update(ctx, r, change)
		}
		if err == nil { // Otherwise it is still due.
			b.cleaner.tryPendingWork(ctx, r)
		}
		return nil
	})
}
