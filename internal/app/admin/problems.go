package admin

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/paymentcheck"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/upload"
)

const (
	codeWrongState  wire.Code = "wrong-state"
	codeChanged     wire.Code = "changed"
	codeCrossOrigin wire.Code = "cross-origin"
)

func badRequest(format string, args ...any) error {
	return &wire.Problem{Status: http.StatusBadRequest, Code: wire.CodeBadRequest, Detail: fmt.Sprintf(format, args...)}
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func isNotFound(err error) bool {
	return isAny(err, event.ErrNotFound, idem.ErrNotFound, upload.ErrNotFound, paymentcheck.ErrNotFound)
}

func (a *API) refuse(w http.ResponseWriter, r *http.Request, err error) {
	problem, ok := errors.AsType[*wire.Problem](err)
	if !ok {
		problem = problemOf(err)
	}
	if problem.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		a.Logger.ErrorContext(r.Context(), "admin call failed", "route", r.Pattern, "error", err)
	}
	translated := *problem
	translateMessages(languageOf(r), &translated)
	translated.Write(w)
}

func problemOf(err error) *wire.Problem {
	switch {
	case isNotFound(err):
		return &wire.Problem{Status: http.StatusNotFound, Code: wire.CodeNotFound, Detail: err.Error()}
	case errors.Is(err, idem.ErrChanged):
		return &wire.Problem{Status: http.StatusConflict, Code: codeChanged, Detail: err.Error()}
	case isAny(err, event.ErrState, paymentcheck.ErrState, idem.ErrNotUnknown, upload.ErrForbidden, upload.ErrGone):
		return &wire.Problem{Status: http.StatusConflict, Code: codeWrongState, Detail: err.Error()}
	case isAny(err, event.ErrInvalid, paymentcheck.ErrInvalid, idem.ErrBadOutcome, upload.ErrInvalid, store.ErrInvalid):
		return &wire.Problem{Status: http.StatusBadRequest, Code: wire.CodeBadRequest, Detail: err.Error()}
	case errors.Is(err, store.ErrUnavailable):
		return &wire.Problem{
			Status: http.StatusServiceUnavailable, Code: wire.CodeStoreUnavailable, RetryAfter: time.Second,
			Detail: "the store is unavailable, and the server's log has the cause; an action may or may not have been applied",
		}
	}
	return &wire.Problem{Status: http.StatusInternalServerError, Code: wire.CodeInternal, Detail: "the server's log has the cause"}
}

// noRoute answers what no other pattern of mux matches.
func noRoute(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != adminapi.Prefix {
				w.Header().Set("Allow", method)
				(&wire.Problem{Status: http.StatusMethodNotAllowed, Code: wire.CodeMethodNotAllowed, Detail: "this path takes " + method}).Write(w)
				return
			}
		}
		(&wire.Problem{Status: http.StatusNotFound, Code: wire.CodeNotFound, Detail: "no such path; " + adminapi.Prefix + "openapi.yaml lists them"}).Write(w)
	}
}
