package admin

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/store"
)

const (
	sessionLife = 12 * time.Hour
	proofHeader = "Onceward-Proof"
	// signedOutPrefix and a session's id are the key of the record that ends it.
	signedOutPrefix   = "m:signed-out:"
	signOutRetryPause = time.Second
)

// A session is what a browser holds in place of a token.
//
// It is signed, so every node with the token accepts it, and only a sign-out is stored.
// It has two halves, because a browser sends a host's cookies to all its ports: scripts
// cannot read the cookie, and only the console's origin can read the proof.
type session struct {
	token *Token
	// id is the time of expiry, a hyphen, and a random text.
	id string
}

// sessions returns the unexpired sessions whose cookies are in a request.
func (g *gate) sessions(r *http.Request) (all []session) {
	for _, cookie := range r.Cookies() {
		token := g.byCookie[cookie.Name]
		id, signature, _ := strings.Cut(cookie.Value, ".")
		expires, _, _ := strings.Cut(id, "-")
		seconds, err := strconv.ParseInt(expires, 10, 64)
		live := token != nil && err == nil && time.Now().Unix() < seconds
		if live && hmac.Equal([]byte(signature), []byte(token.sign("cookie", id))) {
			all = append(all, session{token, id})
		}
	}
	return all
}

// hasProof is the rule for the API.
func hasProof(r *http.Request, s session) bool {
	return hmac.Equal([]byte(r.Header.Get(proofHeader)), []byte(s.token.sign("proof", s.id)))
}

// isOwnVisit is the rule for profiles, which hold no user's data and are opened by
// links that cannot carry the proof.
func isOwnVisit(r *http.Request, _ session) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "cross-site" && site != "same-site"
}

// hasEnded fails while the store is down, so an outage revives no session.
func (a *API) hasEnded(ctx context.Context, s session) (bool, error) {
	if _, waiting := a.unsavedSignOuts.Load(s.id); waiting {
		return true, nil
	}
	mark, err := a.Store.Get(ctx, signedOutPrefix+s.id)
	return mark.Exists(), err
}

// endSessions ends a request's sessions, and removes their cookies.
func (a *API) endSessions(w http.ResponseWriter, r *http.Request) (err error) {
	for _, s := range a.gate.Load().sessions(r) {
		setCookie(w, r, s.token.cookieName(), "", -1)
		err = errors.Join(err, a.saveSignOut(context.WithoutCancel(r.Context()), s))
	}
	return err
}

// saveSignOut ends a session on every node. If that fails, the session has still ended
// on this one, which keeps trying to store that for the others.
func (a *API) saveSignOut(ctx context.Context, s session) error {
	save := func() error {
		// The record outlasts the session even if the clocks disagree.
		_, _, err := a.Store.Swap(ctx, store.Write{Key: signedOutPrefix + s.id, Value: []byte{1}, TTL: 2 * sessionLife})
		return err
	}
	err := save()
	if err == nil {
		return nil
	}
	if _, retrying := a.unsavedSignOuts.LoadOrStore(s.id, nil); !retrying {
		go periodic.Loop(ctx, signOutRetryPause, func() time.Duration {
			if err := save(); err != nil && !errors.Is(err, store.ErrClosed) {
				return signOutRetryPause
			}
			a.unsavedSignOuts.Delete(s.id)
			return periodic.Done
		})
	}
	return err
}

func (a *API) signIn(w http.ResponseWriter, r *http.Request) {
	var login adminapi.Login
	if err := decode(r, &login, smallBody); err != nil {
		a.refuse(w, r, err)
		return
	}
	token := a.gate.Load().find(login.Token)
	if token == nil {
		a.noteWrongToken(r)
		unauthorized.Write(w)
		return
	}
	r = withActor(r, token.Actor)
	if !viewer.allows(token.Role) {
		a.forbid(w, r, viewer)
		return
	}
	// An earlier user's cookie would still open the profiles.
	_ = a.endSessions(w, r) // It tries again by itself.
	expires := time.Now().Add(sessionLife).Truncate(time.Second)
	id := fmt.Sprintf("%d-%s", expires.Unix(), rand.Text())
	setCookie(w, r, token.cookieName(), id+"."+token.sign("cookie", id), int(sessionLife.Seconds()))
	a.audit(r, "sign-in", nil)
	writeJSON(w, adminapi.Session{Actor: token.Actor, Proof: token.sign("proof", id), Expires: expires.UTC()})
}

func showSession(r *http.Request) (adminapi.Actor, error) { return actorOf(r), nil }

func (a *API) signOut(w http.ResponseWriter, r *http.Request) {
	if err := a.endSessions(w, r); err != nil {
		a.refuse(w, r, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure would break the default listener, which is plain HTTP on loopback.
		Name: name, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// Origin shows the browser's scheme even where a proxy ends TLS.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}
