// Package exchange is the HTTP side of a key, whatever stores it: reading and
// fingerprinting a request, capturing its reply, and replaying or refusing.
//
// An adapter calls [Rules.Admit]. For a call that is to run, it passes a
// [Recorder] and [Call.Request] to the handler, records what [Recorder.Result]
// gives, and then calls [Recorder.Send]. Otherwise it calls [Rules.Replay] or
// [Rules.Refuse].
package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/internal/option"
)

// Rules say which requests are guarded and how they are compared. The exported
// fields are those of idemhttp.Options, which documents them.
type Rules struct {
	Identity
	Earlier           []Earlier
	RequireKey        bool
	NotAppliedOn      []int
	NotAppliedWhen    map[string][]string
	Advise            func(Advice)
	MaxBody, MaxSpool int64
	SpoolDir          string
	MaxReply          int
	MaxReplyMemory    int64

	Logger *slog.Logger

	adviceLog *adviceLog
}

// An Identity is the rules that decide which requests are the same operation.
type Identity struct {
	Methods                                     []string
	Scope                                       func(*http.Request) string
	Authorize                                   func(*http.Request) (string, error)
	AllowUnscoped                               bool
	CallerHeaders, CallerCookies, IgnoreHeaders []string
	KeyFields, IgnoreFields                     []string
}

func (id *Identity) scoped() bool      { return id.Scope != nil || id.Authorize != nil }
func (id *Identity) namesCaller() bool { return len(id.CallerHeaders)+len(id.CallerCookies) > 0 }
func (id *Identity) usesFields() bool  { return len(id.KeyFields)+len(id.IgnoreFields) > 0 }

// maxReply leaves room in an outcome for the headers.
const maxReply = keyed.MaxOutcome - 1<<20

// Prepare checks the rules and fills in their defaults. Call it once, first.
func (rules *Rules) Prepare() error {
	rules.MaxSpool = cmp.Or(rules.MaxSpool, max(512<<20, rules.MaxBody))
	rules.MaxBody = cmp.Or(rules.MaxBody, min(64<<20, rules.MaxSpool))
	rules.MaxReply = cmp.Or(rules.MaxReply, 1<<20)
	rules.MaxReplyMemory = cmp.Or(rules.MaxReplyMemory, 32<<20)
	rules.Logger = cmp.Or(rules.Logger, slog.Default())
	rules.adviceLog = new(adviceLog)
	switch {
	case rules.MaxBody < 0 || rules.MaxReplyMemory < 0:
		return errors.New("the body, spool or reply memory limit is negative")
	case rules.MaxSpool < rules.MaxBody:
		return option.Errorf("MaxBody", "the spool limit of %d bytes is less than the body limit of %d", rules.MaxSpool, rules.MaxBody)
	case rules.MaxReply < 0 || rules.MaxReply > maxReply:
		return option.Errorf("MaxReply", "the reply limit is at most %d bytes, not %d", maxReply, rules.MaxReply)
	}
	for i := range rules.Earlier {
		if err := rules.Earlier[i].prepareIdentity(); err != nil {
			return fmt.Errorf("in earlier options: %w", err)
		}
	}
	return cmp.Or(rules.prepareIdentity(), rules.checkNotApplied())
}

func (id *Identity) prepareIdentity() error {
	var bad [4]error
	id.Methods, bad[0] = tokens("Methods", "method", id.Methods, strings.ToUpper)
	id.CallerHeaders, bad[1] = tokens("CallerHeaders", "header name", id.CallerHeaders, http.CanonicalHeaderKey)
	id.IgnoreHeaders, bad[2] = tokens("IgnoreHeaders", "header name", id.IgnoreHeaders, http.CanonicalHeaderKey)
	id.CallerCookies, bad[3] = tokens("CallerCookies", "cookie name", id.CallerCookies, strings.Clone)
	id.KeyFields = slices.Compact(slices.Sorted(slices.Values(id.KeyFields)))
	for _, name := range id.IgnoreHeaders {
		if isCredential(name) || slices.Contains(id.CallerHeaders, name) {
			return option.Errorf("IgnoreHeaders", "ignore_headers (IgnoreHeaders) cannot hold %s, which says who is calling; "+
				"if it changes between retries, name the caller in another way", name)
		}
	}
	for _, name := range id.KeyFields {
		if slices.Contains(id.IgnoreFields, name) {
			return option.Errorf("IgnoreFields", "the field %q is both part of the key and ignored", name)
		}
	}
	switch {
	case slices.ContainsFunc(id.Methods, isSafe):
		return option.Errorf("Methods", "GET, HEAD, OPTIONS and TRACE have no effect to guard, and HTTP clients resend them unasked")
	case id.usesFields() && !id.scoped() && !id.namesCaller():
		return errors.New("key_fields and ignore_fields need an identity to compare, because a business key can be guessed and an ignored " +
			"field may be a signature: set authorize_url, scope_header, caller_headers or caller_cookies (in Go: Authorize, Scope, CallerHeaders or CallerCookies)")
	}
	return cmp.Or(cmp.Or(bad[:]...), checkFieldNames("KeyFields", id.KeyFields), checkFieldNames("IgnoreFields", id.IgnoreFields))
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

func tokens(optionName, what string, given []string, canonical func(string) string) (clean []string, err error) {
	for _, token := range given {
		token = strings.TrimSpace(token)
		if !httpguts.ValidHeaderFieldName(token) {
			err = option.Errorf(optionName, "%q is not a %s", token, what)
		}
		clean = append(clean, canonical(token))
	}
	return clean, err
}

// Guards reports whether requests with the method are subject to the rules.
func (id *Identity) Guards(method string) bool {
	if len(id.Methods) == 0 {
		return !isSafe(method)
	}
	return slices.Contains(id.Methods, method)
}
