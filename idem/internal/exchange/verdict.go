package exchange

import (
	"bytes"
	"maps"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/internal/option"
	"github.com/onceward/onceward/internal/wire"
)

// OutcomeUnknown is the value of wire.HeaderOutcome with which a handler says
// that it cannot tell what happened.
const OutcomeUnknown = "unknown"

// A Verdict is what a reply says about its effect.
type Verdict int

// Any reply that does not say otherwise may have come after the effect.
const (
	Applied Verdict = iota
	NotApplied
	Unknown
)

// Judge returns what the status and header of a reply to r say about its effect,
// and whether the handler said so outright.
func (rules *Rules) Judge(r *http.Request, status int, header http.Header) (verdict Verdict, stated bool) {
	if said := header[wire.HeaderOutcome]; len(said) > 0 {
		switch strings.ToLower(said[0]) {
		case wire.OutcomeApplied:
			return Applied, true
		case wire.OutcomeNotApplied:
			return NotApplied, true
		case OutcomeUnknown:
			return Unknown, true
		}
	}
	if slices.Contains(rules.NotAppliedOn, status) {
		return NotApplied, false
	}
	switch status {
	case http.StatusUnauthorized, http.StatusMisdirectedRequest, http.StatusTooEarly:
		return NotApplied, false // HTTP defines these as not processed.
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return Unknown, false // A proxy is saying that it did not hear how the request ended.
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if redirectsToSelf(r, header.Get("Location")) {
			return NotApplied, false
		}
	}
	return Applied, false
}

// redirectsToSelf reports whether a redirect leads to the very resource that r asked for,
// only under https or with its slashes corrected. Servers and routers send those
// before any handler runs, and the client will bring the same key there.
func redirectsToSelf(r *http.Request, location string) bool {
	asked, err := url.ParseRequestURI(target(r))
	if err != nil {
		return false
	}
	to, err := asked.Parse(location)
	if err != nil || to.RawQuery != asked.RawQuery || path.Clean(to.Path) != path.Clean(asked.Path) {
		return false
	}
	return to.Path != asked.Path || to.Scheme == "https" && isOwnHost(r, to.Hostname())
}

// isOwnHost reports whether the client may know this server by the given name. A
// loopback address is what a proxy called the service by.
func isOwnHost(r *http.Request, name string) bool {
	same := func(host string) bool { return strings.EqualFold((&url.URL{Host: host}).Hostname(), name) }
	return same(r.Host) || same(r.Header.Get("X-Forwarded-Host")) || name == "localhost" || net.ParseIP(name).IsLoopback()
}

// SaysNotApplied reports whether a stored reply matches NotAppliedWhen.
func (rules *Rules) SaysNotApplied(stored []byte) bool {
	if len(rules.NotAppliedWhen) == 0 {
		return false
	}
	o, err := keyed.DecodeOutcome(stored)
	if err != nil {
		return false
	}
	if plain := unzip(o.Header, bytes.NewReader(o.Body)); plain != nil {
		o.Body, err = ReadUpTo(plain, int64(len(o.Body)), rules.MaxReply)
		if err != nil || len(o.Body) > rules.MaxReply {
			return false
		}
	}
	matched, contradicted := map[string]bool{}, false
	_, err = filterJSON(o.Body, slices.Collect(maps.Keys(rules.NotAppliedWhen)), func(name string, value jsontext.Value) bool {
		if listed, named := rules.NotAppliedWhen[name]; named {
			matched[name] = true
			contradicted = contradicted || !slices.Contains(listed, textOf(value))
		}
		return false
	})
	return err == nil && !contradicted && len(matched) == len(rules.NotAppliedWhen)
}

func (rules *Rules) checkNotApplied() error {
	for _, status := range rules.NotAppliedOn {
		if status < 300 || status > 599 {
			return option.Errorf("NotAppliedOn", "not_applied_on (NotAppliedOn) takes statuses from 300 to 599, not %d; "+
				"for a 200 that carries an error code, use not_applied_when (NotAppliedWhen)", status)
		}
	}
	for name, values := range rules.NotAppliedWhen {
		if len(values) == 0 {
			return option.Errorf("NotAppliedWhen", "not_applied_when (NotAppliedWhen) lists no value for the field %q", name)
		}
	}
	return checkFieldNames("NotAppliedWhen", slices.Collect(maps.Keys(rules.NotAppliedWhen)))
}
