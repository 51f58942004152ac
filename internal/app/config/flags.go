package config

import (
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A Flag overrides one setting, from the command line or from the environment:
// --admin-listen is also ONCEWARD_ADMIN_LISTEN.
type Flag struct {
	Name, Usage string
	// Switch marks a flag that needs no value.
	Switch bool

	setting string
}

var flags = []Flag{
	{Name: "listen", setting: "listen", Usage: "public `ADDR` (default 127.0.0.1:8080)"},
	{Name: "admin-listen", setting: "admin.listen", Usage: "`ADDR` of the console, admin API and probes (default 127.0.0.1:8081)"},
	{Name: "data", setting: "data", Usage: "`DIR` for the embedded store, files and generated secrets (default onceward-data)"},
	{Name: "store", setting: "store", Usage: "store `URL`: memory:, postgres://, mysql://, redis:// or rediss:// (default embedded)"},
	{Name: "blob", setting: "blob", Usage: "`URL` for uploaded files: s3://bucket/prefix (default on disk)"},
	{Name: "upstream", setting: "gateway.upstream", Usage: "`URL` of the service to make idempotent"},
	{Name: "deliver-to", setting: "delivery.url", Usage: "`URL` that receives events"},
	{Name: "log-format", setting: "log.format", Usage: "log `FORMAT`: text or json (default text)"},
	{Name: "lease", setting: "lease", Usage: "`DURATION` after which a silent owner counts as dead (default 30s)"},
	{Name: "anonymous-uploads", setting: "uploads.anonymous", Switch: true, Usage: "accept uploads from anyone"},
	{Name: "admin-only", setting: "admin_only", Switch: true, Usage: "serve only the console, over a store that a library user runs"},
}

// secrets are read from the environment alone, since other users can see flags.
var secrets = []Flag{{Name: "admin-token", setting: "admin.token"}}

// Flags returns the named flags, or all of them.
func Flags(names ...string) []Flag {
	return slices.DeleteFunc(slices.Clone(flags), func(flag Flag) bool {
		return len(names) > 0 && !slices.Contains(names, flag.Name)
	})
}

func (c *Config) override(given map[string]string) error {
	for _, flag := range slices.Concat(flags, secrets) {
		from := "--" + flag.Name
		value, ok := given[flag.Name]
		if !ok {
			from = "ONCEWARD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			value = os.Getenv(from)
			if value == "" {
				continue
			}
		}
		if err := c.decodeFlag(flag, origin{name: from}, strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) decodeFlag(flag Flag, from origin, value string) error {
	c.origins[flag.setting] = from
	given := &node{origin: from, kind: unstable.String, text: value}
	switch on, err := strconv.ParseBool(value); {
	case flag.Switch && err != nil:
		return c.Invalid(flag.setting, "must be true or false")
	case flag.Switch:
		given.kind, given.text = unstable.Bool, strconv.FormatBool(on)
	case value == "": // An unset shell variable must not quietly select an empty embedded store.
		return c.Invalid(flag.setting, "needs a value")
	}
	target := reflect.ValueOf(c).Elem()
	for name := range strings.SplitSeq(flag.setting, ".") {
		field, _ := fieldFor(target.Type(), name)
		target = target.FieldByIndex(field.Index)
	}
	return c.decode(given, target, flag.setting)
}
