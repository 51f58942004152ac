package admin

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/wire"
)

// A Token is a secret, and who acts with it.
type Token struct {
	adminapi.Actor
	Secret string
}

// sign covers the name and the role, so a change of either ends the token's sessions.
func (t *Token) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, []byte(t.Secret))
	fmt.Fprintf(mac, "%q:%s:%s:%s", t.Name, t.Role, purpose, text)
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName differs by token, so that two servers on one host keep both sessions.
func (t *Token) cookieName() string { return "onceward-" + t.sign("name", "")[:16] }

// A gate knows the tokens, and the console sessions that were opened with them.
//
// Nothing is granted for where a request comes from, so a page that rebinds its
// own name to this address has no more than a stranger.
type gate struct {
	// byDigest is not keyed by the secret, so the time of a look-up reveals none of it.
	byDigest map[[sha256.Size]byte]*Token
	byCookie map[string]*Token
}

// SetTokens replaces the admin token and the named ones, also while the API serves.
func (a *API) SetTokens(admin string, named []Token) {
	g := &gate{byDigest: map[[sha256.Size]byte]*Token{}, byCookie: map[string]*Token{}}
	full := Token{Actor: adminapi.Actor{Name: adminapi.AdminName, Role: adminapi.RoleAdmin}, Secret: admin}
	for _, token := range append([]Token{full}, named...) {
		g.byDigest[sha256.Sum256([]byte(token.Secret))] = &token
		g.byCookie[token.cookieName()] = &token
	}
	a.gate.Store(g)
}

// find returns nil for a secret that is no token's.
func (g *gate) find(secret string) *Token {
	return g.byDigest[sha256.Sum256([]byte(strings.TrimSpace(secret)))]
}

// identify returns the token of a request's bearer, or of a session of the request that
// confirm accepts and that nobody has signed out of. It returns nil if there is neither.
func (a *API) identify(r *http.Request, confirm func(*http.Request, session) bool) (*Token, error) {
	g := a.gate.Load()
	if secret, ok := wire.BearerToken(r.Header.Get("Authorization")); ok && g.find(secret) != nil {
		return g.find(secret), nil
	}
	for _, s := range g.sessions(r) {
		if !confirm(r, s) {
			continue
		}
		ended, err := a.hasEnded(r.Context(), s)
		if err != nil {
			return nil, err
		}
		if !ended {
			return s.token, nil
		}
	}
	return nil, nil
}

var unauthorized = &wire.Problem{
	Status: http.StatusUnauthorized, Code: wire.CodeUnauthorized,
	Detail: "the token is missing or wrong; the admin token is the server's ONCEWARD_ADMIN_TOKEN or admin.token, or else in the file admin-token under the data folder",
}

// authenticate passes on the requests in which [API.identify] finds a token, with their actor.
func (a *API) authenticate(confirm func(*http.Request, session) bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := a.identify(r, confirm)
		if err != nil {
			a.refuse(w, r, err)
			return
		}
		if token != nil {
			next.ServeHTTP(w, withActor(r, token.Actor))
			return
		}
		if r.Header.Get("Authorization") != "" {
			a.noteWrongToken(r)
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="onceward"`)
		unauthorized.Write(w)
	})
}

func (a *API) noteWrongToken(r *http.Request) {
	a.wrongTokens.Do(func() { a.Logger.WarnContext(r.Context(), "wrong admin token", "remote", r.RemoteAddr) })
}
