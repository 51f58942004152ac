package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/idem/idemhttp"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/store"
)

// search tries one text as every kind of name that a record has.
func (a *API) search(r *http.Request) (found adminapi.Found, err error) {
	given, scope := parameter(r, "q"), parameter(r, "scope")
	if given == "" || len(given) > event.MaxField {
		return found, badRequest("q is an order number, a key or an id, of at most %d bytes", event.MaxField)
	}
	// The quotes are most often those of a header or a log, but may be part of the name.
	for _, text := range slices.Compact([]string{given, unquoted(given)}) {
		group, ctx := errgroup.WithContext(r.Context())
		group.Go(func() error { return a.findEvents(ctx, text, &found) })
		group.Go(func() (err error) { found.Keys, found.MoreKeys, err = a.findKeys(ctx, text, scope); return err })
		group.Go(func() (err error) { found.Uploads, err = a.findUploads(ctx, text); return err })
		if err := group.Wait(); err != nil || found.Number != "" || len(found.Events)+len(found.Keys)+len(found.Uploads) > 0 {
			return found, err
		}
	}
	return found, nil
}

// unquoted removes the quotes around a text. An Idempotency-Key header has them,
// and so do logs and chats. WeChat Pay's statements start each field with a backquote.
func unquoted(text string) string {
	if inner, err := strconv.Unquote(text); err == nil && inner != "" {
		return inner
	}
	return cmp.Or(strings.Trim(text, "\"'`“”‘’「」"), text)
}

// addByID appends the records that exist under ids and are not yet in found.
func addByID[T any](ctx context.Context, found []T, idOf func(T) string, get func(context.Context, string) (T, error), ids ...string) ([]T, error) {
	for _, id := range ids {
		record, err := get(ctx, id)
		switch {
		case isNotFound(err):
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(found, func(other T) bool { return idOf(other) == idOf(record) }):
			found = append(found, record)
		}
	}
	return found, nil
}

func (a *API) findEvents(ctx context.Context, text string, found *adminapi.Found) error {
	page, err := a.Events.List(ctx, event.Filter{Number: text, Limit: defaultPage})
	if err != nil {
		return err
	}
	checks, err := a.checksOf(ctx, text)
	if err != nil {
		return err
	}
	found.Unreadable = len(page.Unreadable)
	if len(page.Entries)+found.Unreadable+len(checks.expected)+len(checks.differences) > 0 {
		found.Number = text
	}
	entries, err := addByID(ctx, page.Entries, func(e event.Entry) string { return e.Event.ID }, a.Events.Get, text, event.ID(text))
	found.Events, found.MoreEvents = convert(entries, eventSummary), page.Next != ""
	return err
}

// findKeys reports more if there were too many open keys to look through them all.
func (a *API) findKeys(ctx context.Context, text, scope string) (found []adminapi.Key, more bool, err error) {
	ids := []string{text, idemhttp.ID(scope, text)}
	var entries []idem.Entry
	if scope == "" {
		ids = append(ids, idem.ID(text))
		// An open key keeps its text, so it can be found without knowing its scope.
		for _, state := range []idem.State{idem.Running, idem.Unknown} {
			page, err := a.Keys.List(ctx, idem.Filter{State: state, Limit: store.MaxPage})
			if err != nil {
				return nil, false, err
			}
			more = more || page.Next != ""
			entries = append(entries, slices.DeleteFunc(page.Entries, func(e idem.Entry) bool { return e.Key != text })...)
		}
	}
	entries, err = addByID(ctx, entries, func(e idem.Entry) string { return e.ID }, a.Keys.Get, ids...)
	return convert(entries, func(entry idem.Entry) adminapi.Key {
		if entry.Outcome != nil {
			entry.Outcome.Header, entry.Outcome.Body = nil, nil
		}
		return keyOf(entry)
	}), more, err
}
