package admin

import (
	"context"
	"errors"
	"net/http"
	"unicode/utf8"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/store"
)

func (a *API) listKeys(r *http.Request) (none adminapi.Page[adminapi.Key], err error) {
	l, err := parseListing(r, "running", "done", "unknown")
	if err != nil {
		return none, err
	}
	if l.state == "" {
		entries, next, err := a.allKeys(r.Context(), l.cursor, l.limit)
		return pageOf(entries, next, keyOf), err
	}
	page, err := a.Keys.List(r.Context(), idem.Filter{State: idem.State(l.state), Cursor: l.cursor, Limit: l.limit})
	return pageOf(page.Entries, page.Next, keyOf), err
}

var keyStates = []idem.State{idem.Unknown, idem.Running, idem.Done}

// allKeys lists one state after another. Its cursor is the state's position in
// keyStates, as a byte, and then that state's own cursor.
func (a *API) allKeys(ctx context.Context, cursor store.Cursor, limit int) (all []idem.Entry, next store.Cursor, err error) {
	position := 0
	if cursor != "" {
		position, cursor = int(cursor[0]), cursor[1:]
	}
	if position >= len(keyStates) {
		return nil, "", errBadCursor
	}
	for ; position < len(keyStates); position++ {
		if len(all) < limit {
			page, err := a.Keys.List(ctx, idem.Filter{State: keyStates[position], Cursor: cursor, Limit: limit - len(all)})
			if err != nil {
				return nil, "", err
			}
			all, cursor = append(all, page.Entries...), page.Next
			if cursor == "" {
				continue
			}
		}
		return all, store.Cursor([]byte{byte(position)}) + cursor, nil
	}
	return all, "", nil
}

func (a *API) showKey(r *http.Request) (adminapi.Key, error) {
	entry, err := a.Keys.Get(r.Context(), r.PathValue("id"))
	shown := keyOf(entry)
	if o := entry.Outcome; o != nil && encodingOf(o) != "" {
		if body, err := decodedBody(o); err == nil && utf8.Valid(body) {
			shown.DecodedBody = string(body)
		}
	}
	return shown, err
}

func (a *API) release(r *http.Request) (adminapi.Done, error) {
	var seen adminapi.Seen
	if err := decode(r, &seen, smallBody); err != nil && !errors.Is(err, errNoBody) {
		return adminapi.Done{}, err
	}
	return a.act(r, "release", a.Keys.ReleaseAttempt(r.Context(), r.PathValue("id"), seen.Attempt), "attempt", seen.Attempt)
}

func (a *API) resolve(r *http.Request) (adminapi.Done, error) {
	var given adminapi.Resolution
	if err := decode(r, &given, outcomeBody); err != nil {
		return adminapi.Done{}, err
	}
	if given.Text != "" && len(given.Binary) > 0 {
		return adminapi.Done{}, badRequest("give body or body_base64, not both")
	}
	outcome := idem.Outcome{Status: given.Status, Header: http.Header{}, Body: append(given.Binary, given.Text...), NotKept: given.NotKept}
	for name, values := range given.Headers {
		for _, value := range values {
			outcome.Header.Add(name, value)
		}
	}
	if cause, found := unreadable(&outcome); found {
		return adminapi.Done{}, badRequest("%s", cause.In(languageOf(r)))
	}
	return a.act(r, "resolve", a.Keys.ResolveAttempt(r.Context(), r.PathValue("id"), given.Attempt, outcome), "attempt", given.Attempt, "status", given.Status)
}

func keyOf(entry idem.Entry) adminapi.Key {
	shown := adminapi.Key{
		ID: entry.ID, State: string(entry.State), Attempt: entry.Attempt, Key: entry.Key, Scope: entry.Scope, Method: entry.Method, Path: entry.Path,
		Started: entry.Started.UTC(), LeaseEnd: entry.LeaseEnd.UTC(), Settles: entry.Settles.UTC(), Expires: entry.Expires.UTC(),
	}
	if o := entry.Outcome; o != nil {
		shown.Outcome = &adminapi.Outcome{Status: o.Status, Headers: headersOf(o.Header), Body: adminapi.BodyOf(o.Body), NotKept: o.NotKept}
	}
	return shown
}
