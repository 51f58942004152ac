package paymentcheck

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/retry"
)

// Undelivered events are listed often after a start or a find, and then ever more rarely.
// Jitter would only add calls: each account has its own rate, and a node lists few at once.
var listBackoff = retry.Backoff{Base: 2 * time.Second, Cap: 15 * time.Minute, Jitter: retry.NoJitter}

const (
	// listOverlap covers an event that appears in the list later than it was created.
	listOverlap = time.Hour
	// listHistory is how far back Stripe lists.
	listHistory = 30 * day
)

// catchUp stores the events that the provider has failed to deliver since the last
// listing, the oldest first.
//
// The list starts with the latest. So it is read to its end keeping only the cursors,
// and each page is then read again. An event that is delivered meanwhile leaves the
// list. Its page then reaches further back, so an event may be seen twice but is never missed.
func (c *Checker) catchUp(ctx context.Context, src *source, s *schedule, now time.Time) error {
	s.quiet++
	since, err := c.inUseSince(ctx, src.account)
	if err != nil {
		return err
	}
	from := slices.MaxFunc([]time.Time{since, s.listedUntil.Add(-listOverlap), now.Add(-listHistory)}, time.Time.Compare)
	var page []inbox.Verified
	read := func(cursor string) (next string, err error) {
		err = c.call(ctx, src, listOperation, func(ctx context.Context) (err error) {
			page, next, err = src.Lister.Undelivered(ctx, from, now, cursor)
			return err
		})
		return next, err
	}
	cursors := []string{""}
	for {
		next, err := read(cursors[len(cursors)-1])
		if err != nil {
			return err
		}
		if next == "" || slices.Contains(cursors, next) {
			break
		}
		cursors = append(cursors, next)
	}
	for i, cursor := range slices.Backward(cursors) {
		if i < len(cursors)-1 {
			if _, err := read(cursor); err != nil {
				return err
			}
		}
		for _, v := range slices.Backward(page) {
			isNew, err := c.acceptListed(ctx, src, v, since)
			if err != nil {
				return err
			}
			if isNew {
				s.quiet = 0
			}
		}
	}
	s.listedUntil = now
	return nil
}

func (c *Checker) acceptListed(ctx context.Context, src *source, v inbox.Verified, since time.Time) (isNew bool, err error) {
	if v.Event.Timestamp.Before(since) {
		return false, nil
	}
	// Listings overlap, and seeing an event again is no repeat of its notice.
	if _, err := c.queue.Get(ctx, event.ID(v.Event.Key)); !errors.Is(err, event.ErrNotFound) {
		return false, err
	}
	v.Event.Origin = event.FromQuery
	acceptance, err := c.accept(ctx, src, v)
	return acceptance.Outcome == event.New, err
}
