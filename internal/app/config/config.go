// Package config reads the server's settings from flags, the environment and TOML
// files, and says where each bad one was written.
//
// The files are parsed into one tree that keeps each value's line (document.go).
// One walk over it fills a [Config] (decode.go), and flags go over that (flags.go).
// Each section's file then checks its own settings.
//
// Beside its "toml" name, a setting's field may have two tags:
//
//   - check:"positive" refuses a zero that was written, which would silently mean
//     the default.
//   - hint:"..." ends the sentence "must ...", for a value of the wrong kind.
package config

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"os"
	"time"
)

// Config is every setting. A section's zero values mean its package's defaults.
type Config struct {
	Listen string `toml:"listen"`
	TLS    TLS    `toml:"tls"`
	Data   Path   `toml:"data"`
	// Store and Blob are URLs, which may hold a password. Empty means under Data.
	Store string   `toml:"store"`
	Blob  string   `toml:"blob"`
	Lease Duration `toml:"lease"`
	// AdminOnly serves the admin listener alone, and does no background work.
	AdminOnly bool `toml:"admin_only"`

	Admin     Admin     `toml:"admin"`
	Limits    Limits    `toml:"limits"`
	Log       Log       `toml:"log"`
	Telemetry Telemetry `toml:"telemetry"`
	Delivery  Delivery  `toml:"delivery"`
	Gateway   Gateway   `toml:"gateway"`
	Uploads   Uploads   `toml:"uploads"`

	Sources map[string]Source `toml:"sources"`
	Alerts  []Alert           `toml:"alerts"`

	file    string
	origins map[string]origin
}

// Admin is the [admin] section.
type Admin struct {
	Listen string `toml:"listen"`
	TLS    TLS    `toml:"tls"`
	// Token is generated at first start if it is empty.
	Token  string                `toml:"token"`
	Tokens map[string]NamedToken `toml:"tokens"`
}

// TLS is the [tls] or [admin.tls] section. With neither file, a listener is plain HTTP.
type TLS struct {
	CertificateFile Path `toml:"certificate_file"`
	KeyFile         Path `toml:"key_file"`
	// ClientCAFile makes the listener demand a client certificate from these authorities.
	ClientCAFile Path `toml:"client_ca_file"`
}

// Limits is the [limits] section.
type Limits struct {
	// Requests is how many requests each public feature handles at once.
	Requests int `toml:"requests" check:"positive"`
	// Connections is how many connections each listener holds open.
	Connections int `toml:"connections" check:"positive"`
	// Stall is how long a client may send or read nothing in mid-request.
	Stall Duration `toml:"stall" check:"positive"`
	// Drain is how long a stop waits for running work.
	Drain Duration `toml:"drain"`
}

// Log is the [log] section.
type Log struct {
	Level  slog.Level `toml:"level"`
	Format string     `toml:"format"`
}

// Values of Log.Format.
const (
	LogText = "text"
	LogJSON = "json"
)

// Load reads the file, or the one that ONCEWARD_CONFIG names, or none. Over it
// go the environment and then flags, which maps names in Flags to their values.
func Load(file string, flags map[string]string) (*Config, error) { return load(file, flags, false) }

// LoadForCommand is [Load] for a command that calls a running server. It reads only
// what finds that server, so it needs none of the server's other secrets.
func LoadForCommand(file string, flags map[string]string) (*Config, error) {
	return load(file, flags, true)
}

func load(file string, flags map[string]string, forCommand bool) (*Config, error) {
	c := &Config{
		Listen: "127.0.0.1:8080",
		Data:   "onceward-data",
		Lease:  Duration{30 * time.Second},
		Admin:  Admin{Listen: "127.0.0.1:8081"},
		Limits: Limits{Requests: 2048, Connections: 10_000, Stall: Duration{time.Minute}, Drain: Duration{time.Minute}},
		Log:    Log{Format: LogText},

		Telemetry: Telemetry{SampleRatio: 0.1},
		Uploads:   Uploads{Path: "/files", Downloads: true},

		file:    cmp.Or(file, os.Getenv("ONCEWARD_CONFIG")),
		origins: map[string]origin{},
	}
	if c.HasFile() {
		if err := c.readFiles(forCommand); err != nil {
			return nil, err
		}
	}
	if err := c.override(flags); err != nil {
		return nil, err
	}
	if err := errors.Join(c.checkServer(), c.checkTokens(), c.checkAlerts(), c.checkTelemetry(), c.checkDelivery(), c.checkGateway(), c.checkUploads()); err != nil {
		return nil, err
	}
	return c, nil
}

// HasFile reports whether there is a configuration file.
func (c *Config) HasFile() bool { return c.file != "" }

const minToken = 16

func (c *Config) checkServer() error {
	switch {
	case c.Data == "":
		return c.Invalid("data", "must name a folder")
	case c.Lease.Duration < 100*time.Millisecond || c.Lease.Duration > 24*time.Hour:
		return c.Invalid("lease", "must be between 100ms and 24h")
	case c.Has("admin.token") && len(c.Admin.Token) < minToken:
		return c.Invalid("admin.token", "must have at least %d characters; leave it out to have one generated", minToken)
	case c.Log.Format != LogText && c.Log.Format != LogJSON:
		return c.Invalid("log.format", "must be %q or %q", LogText, LogJSON)
	}
	return errors.Join(c.checkListener("", c.Listen, c.TLS), c.checkListener("admin.", c.Admin.Listen, c.Admin.TLS))
}

func (c *Config) checkListener(section, address string, tls TLS) error {
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
		return c.Invalid(section+"listen", `%q is not a host and port such as "127.0.0.1:8080" or ":8080"`, address)
	}
	if tls != (TLS{}) && (tls.CertificateFile == "" || tls.KeyFile == "") {
		return c.Invalid(section+"tls", "needs both certificate_file and key_file")
	}
	return nil
}
