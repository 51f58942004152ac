package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

// selection lists the parameters that [selectionOf] reads.
const selection = "state&order&source&type&merchant&destination&from&until&zone&by"

var eventStates = []string{"pending", "delivered", "dead", "conflict", "dismissed", "unmatched"}

func selectionOf(r *http.Request) adminapi.Selection {
	return adminapi.Selection{
		State: event.State(parameter(r, "state")), Order: parameter(r, "order"), Source: parameter(r, "source"), Type: parameter(r, "type"),
		Merchant: parameter(r, "merchant"), Destination: parameter(r, "destination"),
		From: parameter(r, "from"), Until: parameter(r, "until"), Zone: parameter(r, "zone"), By: parameter(r, "by"),
	}
}

// filterOf is the one reading of a selection, so that a list, its totals, its export
// and an action on it all mean the same events.
func filterOf(s adminapi.Selection) (filter event.Filter, zone *time.Location, err error) {
	filter = event.Filter{
		State: s.State, Order: s.Order, Source: s.Source, Type: s.Type, Merchant: s.Merchant, Destination: s.Destination, ByTimestamp: s.By == "timestamp",
	}
	if s.By != "" && s.By != "received" && !filter.ByTimestamp {
		return filter, nil, badRequest("by is received or timestamp, not %.100q", s.By)
	}
	zone, err = adminapi.ParseZone(s.Zone)
	if err == nil {
		filter.From, filter.Until, err = adminapi.ParseRange(s.From, s.Until, zone)
	}
	if err != nil {
		return filter, nil, badRequest("%v", err)
	}
	return filter, zone, nil
}

func (a *API) listEvents(r *http.Request) (listed adminapi.Page[adminapi.Event], err error) {
	l, err := parseListing(r, eventStates...)
	if err != nil {
		return listed, err
	}
	filter, _, err := filterOf(selectionOf(r))
	if err != nil {
		return listed, err
	}
	filter.Cursor, filter.Limit = l.cursor, l.limit
	page, err := a.Events.List(r.Context(), filter)
	listed = pageOf(page.Entries, page.Next, eventSummary)
	listed.Unreadable = len(page.Unreadable)
	if reached, _, more := page.Next.Position(); more && len(page.Entries) < l.limit {
		listed.Reached = reached.UTC()
	}
	return listed, err
}

func (a *API) showEvent(r *http.Request) (shown adminapi.Event, err error) {
	entry, err := a.Events.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return shown, err
	}
	conflicts, err := a.Events.List(r.Context(), event.Filter{ConflictsWith: entry.Event.ID, Limit: defaultPage})
	shown = eventDetails(entry)
	shown.Conflicts, shown.Unreadable = convert(conflicts.Entries, eventHistory), len(conflicts.Unreadable)
	return shown, err
}

// acting returns a context under which an event's timeline says who acted.
func acting(r *http.Request) context.Context { return event.WithActor(r.Context(), actorOf(r).Name) }

func (a *API) redeliver(r *http.Request) (adminapi.Done, error) {
	var to adminapi.Redelivery
	if err := decode(r, &to, smallBody); err != nil && !errors.Is(err, errNoBody) {
		return adminapi.Done{}, err
	}
	return a.act(r, "redeliver", a.Events.RedeliverTo(acting(r), r.PathValue("id"), to.Destination), "destination", to.Destination)
}

func (a *API) redeliverMany(r *http.Request) (adminapi.Affected, error) {
	return a.actOnMany(r, "redeliver-many", a.Events.RedeliverRange)
}

func (a *API) dismissMany(r *http.Request) (adminapi.Affected, error) {
	return a.actOnMany(r, "dismiss-many", a.Events.DismissRange)
}

func (a *API) actOnMany(r *http.Request, action string, act func(context.Context, event.Range) (int, error)) (done adminapi.Affected, err error) {
	var picked adminapi.Selection
	if err := decode(r, &picked, smallBody); err != nil {
		return done, err
	}
	if picked.State == "" {
		return done, badRequest(`state must say which events, such as "dead"`)
	}
	f, _, err := filterOf(picked)
	if err != nil {
		return done, err
	}
	done.Count, err = act(acting(r), event.Range{
		State: f.State, Source: f.Source, Destination: f.Destination, Type: f.Type, Merchant: f.Merchant, Order: f.Order,
		From: f.From, Until: f.Until, ByTimestamp: f.ByTimestamp,
	})
	a.audit(r, action, err, "state", f.State, "source", f.Source, "destination", f.Destination, "type", f.Type, "merchant", f.Merchant,
		"order", f.Order, "from", f.From, "until", f.Until, "by_timestamp", f.ByTimestamp, "count", done.Count)
	return done, err
}

func (a *API) settle(r *http.Request) (adminapi.Done, error) {
	var settlement adminapi.Settlement
	if err := decode(r, &settlement, smallBody); err != nil {
		return adminapi.Done{}, err
	}
	return a.act(r, "settle", a.Events.Settle(acting(r), r.PathValue("id"), settlement.Verdict), "verdict", settlement.Verdict)
}

func eventSummary(entry event.Entry) adminapi.Event {
	shown := adminapi.Event{
		Event: entry.Event, AmountText: amountText(entry.Event.Amount), State: entry.State,
		Received: entry.Received.UTC(), Settled: entry.Settled.UTC(), NextAttempt: entry.NextAttempt.UTC(),
		Repeats: entry.Repeats, AttemptCount: entry.AttemptCount, Pruned: entry.Pruned, ReplacedBy: entry.ReplacedBy,
		Deliveries: convert(entry.Deliveries, deliveryOf),
	}
	shown.Data = nil
	if count := len(entry.Attempts); count > 0 {
		shown.LastError = entry.Attempts[count-1].Error
	}
	return shown
}

func deliveryOf(d event.Delivery) adminapi.Delivery {
	return adminapi.Delivery{
		Destination: d.Destination, State: d.State, Settled: d.Settled.UTC(), NextAttempt: d.NextAttempt.UTC(),
		WaitingFor: d.Waiting, Behind: d.Behind, AttemptCount: d.AttemptCount, LastError: d.LastError,
	}
}

// eventHistory is the summary and the timeline.
func eventHistory(entry event.Entry) adminapi.Event {
	shown := eventSummary(entry)
	shown.Receipts = convert(entry.Receipts, func(receipt event.Receipt) adminapi.Receipt {
		return adminapi.Receipt{At: receipt.At.UTC(), Source: receipt.Source, Remote: receipt.Remote}
	})
	shown.Attempts = convert(entry.Attempts, func(attempt event.Attempt) adminapi.Attempt {
		return adminapi.Attempt{
			Destination: attempt.Destination, At: attempt.At.UTC(), Milliseconds: attempt.Duration.Milliseconds(), Status: attempt.Status, Error: attempt.Error,
		}
	})
	shown.Actions = convert(entry.Actions, func(action event.Action) adminapi.Action {
		return adminapi.Action{
			Kind: action.Kind, At: action.At.UTC(), By: action.By, Destination: action.Destination, Was: action.Was, Since: action.Since.UTC(),
		}
	})
	return shown
}

func eventDetails(entry event.Entry) adminapi.Event {
	shown := eventHistory(entry)
	shown.Data = entry.Event.Data
	if notice := entry.Notice; notice != nil {
		shown.Notice = &adminapi.Notice{Headers: headersOf(notice.Header), Body: adminapi.BodyOf(notice.Body)}
		// Adyen, for one, sends a password with each notice.
		for _, secret := range []string{"Authorization", "Proxy-Authorization", "Cookie"} {
			delete(shown.Notice.Headers, secret)
		}
	}
	return shown
}
