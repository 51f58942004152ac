package config

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// Uploads is the [uploads] section.
type Uploads struct {
	Path      string `toml:"path"`
	PublicURL string `toml:"public_url"`

	// Tokens maps each tenant to its bearer token. With none of these three
	// settings, one token is generated.
	Tokens       map[string]string `toml:"tokens"`
	AuthorizeURL string            `toml:"authorize_url"`
	Anonymous    bool              `toml:"anonymous"`
	// TicketSecret admits tickets beside any of those.
	TicketSecret string `toml:"ticket_secret"`

	CheckURL     string   `toml:"check_url"`
	CheckTimeout Duration `toml:"check_timeout" check:"positive"`
	Instant      bool     `toml:"instant"`

	MaxSize       Size     `toml:"max_size"`
	MaxUnfinished Size     `toml:"max_unfinished"`
	MaxStored     Size     `toml:"max_stored"`
	ExpireAfter   Duration `toml:"expire_after"`
	DeleteAfter   Duration `toml:"delete_after"`
	AllowDelete   bool     `toml:"allow_delete"`
	// Reserve is the free space that uploads leave on the disk.
	Reserve Size `toml:"reserve"`

	CORSOrigins []string `toml:"cors_origins"`

	Downloads           bool `toml:"downloads"`
	RedirectDownloads   bool `toml:"redirect_downloads"`
	InterimThroughProxy bool `toml:"interim_through_proxy"`
}

const (
	maxUploadBytes  = 1 << 52
	minTicketSecret = 32
	// minUploadReserve is above where the embedded store refuses keys, so that uploads are refused first.
	minUploadReserve = 576 << 20
)

// ServesUploads reports whether uploads have a route: they are configured, or
// nothing else is.
func (c *Config) ServesUploads() bool {
	return c.Has("uploads") || c.Uploads.Anonymous || !c.HasFile() && !c.Has("gateway.upstream")
}

func (c *Config) checkUploads() error {
	u := &c.Uploads
	folder := strings.TrimSuffix(u.Path, "/")
	u.Path = folder + "/"
	switch {
	case !strings.HasPrefix(folder, "/") || folder == "/" || path.Clean(folder) != folder || strings.ContainsAny(folder, "?#% "):
		return c.Invalid("uploads.path", `must be a path such as "/files/"`)
	case strings.HasPrefix(u.Path, "/callbacks/"):
		return c.Invalid("uploads.path", "cannot be under /callbacks/, which is for providers")
	case u.Anonymous && u.AuthorizeURL != "":
		return c.Invalid("uploads.anonymous", "cannot go with authorize_url; have the application name a tenant for strangers")
	case c.Has("uploads.ticket_secret") && len(u.TicketSecret) < minTicketSecret:
		return c.Invalid("uploads.ticket_secret", "must have at least %d bytes; make one with: openssl rand -hex 32", minTicketSecret)
	case u.RedirectDownloads && c.Blob == "":
		return c.Invalid("uploads.redirect_downloads", "needs files in a bucket; set blob")
	case c.Has("uploads.expire_after") && u.ExpireAfter.Duration < 100*time.Millisecond:
		return c.Invalid("uploads.expire_after", "must be at least 100ms")
	case c.Has("uploads.reserve") && u.Reserve.Bytes < minUploadReserve:
		return c.Invalid("uploads.reserve", "must be at least 576MiB, so that a full disk stops uploads before it stops the store")
	}
	for setting, size := range map[string]Size{"uploads.max_size": u.MaxSize, "uploads.max_unfinished": u.MaxUnfinished, "uploads.max_stored": u.MaxStored} {
		if c.Has(setting) && (size.Bytes < 1 || size.Bytes > maxUploadBytes) {
			return c.Invalid(setting, "must be from 1 byte to 4PiB")
		}
	}
	for setting, value := range map[string]string{"uploads.public_url": u.PublicURL, "uploads.authorize_url": u.AuthorizeURL, "uploads.check_url": u.CheckURL} {
		if _, err := c.HTTPURL(setting, value); err != nil && c.Has(setting) {
			return err
		}
	}
	for _, tenant := range slices.Sorted(maps.Keys(u.Tokens)) {
		if u.Tokens[tenant] == "" {
			return c.Invalid("uploads.tokens."+tenant, "cannot be empty")
		}
	}
	return nil
}
