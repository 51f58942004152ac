package admin

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/wire"
)

// A bad query or body is the caller's mistake, and no cookie of theirs is a session.
func FuzzCall(f *testing.F) {
	f.Add("state=done&limit=5&cursor=AAAA", `{"status": 201, "headers": {"A": "b", "C": ["d"]}, "body": {"id": 7}}`, "99999999999.a.b")
	const secret = "a token that the caller lacks"
	g := New(Options{Token: secret}).gate.Load()
	f.Fuzz(func(t *testing.T, query, body, cookie string) {
		r := &http.Request{URL: &url.URL{RawQuery: query}, Body: io.NopCloser(strings.NewReader(body)), Header: http.Header{"Cookie": {g.find(secret).cookieName() + "=" + cookie}}}
		l, badQuery := parseListing(r, "done")
		if badQuery == nil && (l.limit < 1 || l.limit > adminapi.MaxPage) {
			t.Errorf("%q gave the limit %d", query, l.limit)
		}
		for _, err := range []error{badQuery, decode(r, new(adminapi.Outcome), outcomeBody)} {
			if problem, ok := errors.AsType[*wire.Problem](err); err != nil && (!ok || problem.Status/100 != 4) {
				t.Errorf("the error is %v", err)
			}
		}
		if len(g.sessions(r)) > 0 {
			t.Errorf("the cookie %q was admitted", cookie)
		}
	})
}
