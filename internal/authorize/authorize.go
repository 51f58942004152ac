// Package authorize asks an application who is calling, for the gateway and for
// uploads, and whether it takes a file.
package authorize

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/wire"
)

const (
	defaultTimeout = 10 * time.Second
	maxAnswer      = 64 << 10
	maxMessage     = 1000
)

// A Client posts questions to one URL.
type Client struct {
	// Timeout is how long an answer may take. The default is ten seconds.
	Timeout time.Duration

	target string
	// A bare transport follows no redirect, which would take credentials elsewhere.
	transport http.RoundTripper
}

// New returns a client. transport is [http.DefaultTransport] if nil.
func New(target string, transport http.RoundTripper) (*Client, error) {
	parsed, err := url.Parse(target)
	if err != nil || !wire.IsHTTP(parsed) || parsed.User != nil {
		return nil, errors.New("the URL to ask must start with http:// or https://, and hold no user or password")
	}
	return &Client{target: target, transport: cmp.Or(transport, http.DefaultTransport)}, nil
}

// An Answer is the application's whole reply.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Ask posts a question, which is JSON, with the caller's headers. It modifies header.
func (c *Client) Ask(ctx context.Context, header http.Header, question []byte) (*Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, defaultTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.target, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	// With no value this is not sent, but lets net/http ask again if an idle connection has just closed.
	header[wire.HeaderKey] = nil
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxAnswer+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxAnswer {
		// A long error page still says what its status says.
		body = nil
	}
	return &Answer{Status: reply.StatusCode, Header: reply.Header, Body: body}, nil
}

// Name returns the name that the answer gives: its scope or its tenant.
func (a *Answer) Name(field string, shortest, longest int) (string, error) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(a.Body, &fields) // Anything but an object has no fields.
	for spelled, value := range fields {
		var name *string
		// Letter case is disregarded, as for a struct's field, unless the very name is there.
		matches := spelled == field || fields[field] == nil && strings.EqualFold(spelled, field)
		if matches && json.Unmarshal(value, &name) == nil && name != nil && shortest <= len(*name) && len(*name) <= longest {
			return *name, nil
		}
	}
	return "", fmt.Errorf(`the application's answer is not {%q: "a name of %d to %d bytes"}, in at most 64 KiB`, field, shortest, longest)
}

// Message returns the words of a refusal: the "message" of a JSON body, or a body
// of plain text. It is "" for anything else, such as an error page.
func (a *Answer) Message() string {
	var refusal struct{ Message string }
	if json.Unmarshal(a.Body, &refusal) != nil && strings.HasPrefix(a.Header.Get("Content-Type"), "text/plain") {
		refusal.Message = string(a.Body)
	}
	return clean.Excerpt(strings.TrimSpace(refusal.Message), maxMessage)
}
