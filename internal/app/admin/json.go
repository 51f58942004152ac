package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/wire"
)

const (
	defaultPage = 50
	smallBody   = 16 << 10
	// outcomeBody leaves room for a 4 MiB outcome in base64.
	outcomeBody = 8 << 20
)

// answer turns a function that returns a result into a handler.
func answer[T any](a *API, compute func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := compute(r)
		if err != nil {
			a.refuse(w, r, err)
			return
		}
		translateMessages(languageOf(r), &result)
		writeJSON(w, result)
	})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only when the client has gone.
}

var errNoBody = badRequest("this call needs a JSON body")

// decode refuses unknown fields: a misspelt one would make an action, which
// cannot be undone, do something else.
func decode(r *http.Request, into any, limit int64) error {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, limit))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return &wire.Problem{Status: http.StatusRequestEntityTooLarge, Code: wire.CodeBodyTooLarge, Detail: fmt.Sprintf("the body has at most %d bytes", limit)}
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return badRequest("the field %q cannot be a JSON %s", mistyped.Field, mistyped.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errNoBody
	case err != nil:
		return badRequest("the body is not the JSON that this call takes: %v", err)
	case decoder.More():
		return badRequest("the body holds more than one JSON value")
	}
	return nil
}

// convert never returns nil, so that an empty list is [] in JSON.
func convert[From, To any](from []From, one func(From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = one(from[i])
	}
	return to
}

func headersOf(header http.Header) adminapi.Headers {
	headers := adminapi.Headers{}
	for name, values := range header {
		headers[name] = values
	}
	return headers
}
