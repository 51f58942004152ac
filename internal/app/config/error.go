package config

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/onceward/onceward/internal/wire"
)

// An origin is where a setting was written: a line of a file, or else a flag such
// as "--lease" or an environment variable.
type origin struct {
	file string
	line int
	name string
}

func (o origin) String() string {
	if o.line == 0 {
		return o.name
	}
	return fmt.Sprintf("%s: line %d", o.file, o.line)
}

// An Error is a bad setting, and where it was written.
type Error struct {
	origin  origin
	setting string
	cause   error
}

func (e *Error) Error() string {
	message := e.cause.Error()
	if e.setting != "" && !e.FromFlag() {
		message = e.setting + ": " + message
	}
	if where := e.origin.String(); where != "" {
		message = where + ": " + message
	}
	return message
}

func (e *Error) Unwrap() error { return e.cause }

// FromFlag reports whether the mistake is on the command line.
func (e *Error) FromFlag() bool { return strings.HasPrefix(e.origin.name, "--") }

// Invalid returns an error about a setting, named by a dotted path such as
// "gateway.routes.0.path". It points at the setting's line or flag or, for one
// that is missing, at its section. Never format a secret into it.
func (c *Config) Invalid(setting, format string, args ...any) error {
	return &Error{origin: c.originOf(setting), setting: setting, cause: fmt.Errorf(format, args...)}
}

// require is [Config.Invalid] unless ok.
func (c *Config) require(ok bool, setting, format string, args ...any) error {
	if ok {
		return nil
	}
	return c.Invalid(setting, format, args...)
}

func (c *Config) originOf(setting string) origin {
	for !c.Has(setting) && setting != "" {
		setting = setting[:max(strings.LastIndexByte(setting, '.'), 0)]
	}
	return c.origins[setting]
}

// Has reports whether a setting or section was given, as opposed to defaulted.
func (c *Config) Has(setting string) bool { return c.origins[setting] != origin{} }

// HTTPURL parses a setting's value as an http or https URL. The error leaves the
// value out, since a URL can hold a password.
func (c *Config) HTTPURL(setting, value string) (*url.URL, error) {
	parsed, err := url.Parse(value)
	if err != nil || !wire.IsHTTP(parsed) || parsed.Hostname() == "" {
		return nil, c.Invalid(setting, "must be a URL that starts with http:// or https:// and names a host")
	}
	return parsed, nil
}
