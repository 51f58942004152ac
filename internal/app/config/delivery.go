package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/webhooksig"
)

// Delivery is the [delivery] section.
type Delivery struct {
	Destination
	Retention Duration `toml:"retention" check:"positive"`
	// Sources holds the [delivery.sources.NAME] sections. Read them with Of.
	Sources map[string]Destination `toml:"sources"`
	// Destinations holds the [delivery.destinations.NAME] sections. Read them with Named.
	Destinations map[string]Subscription `toml:"destinations"`
}

// Destination is the part of [delivery] that each destination can set for itself.
type Destination struct {
	URL string `toml:"url"`
	// Secret is generated at first start if it is empty.
	Secret string `toml:"secret"`
	// PreviousSecrets sign too, while the receiver moves to Secret.
	PreviousSecrets []string `toml:"previous_secrets"`
	Format          string   `toml:"format"`
	Concurrency     int      `toml:"concurrency"`
	Timeout         Duration `toml:"timeout" check:"positive"`
	MinDelay        Duration `toml:"min_delay" check:"positive"`
	MaxDelay        Duration `toml:"max_delay" check:"positive"`
	GiveUpAfter     Duration `toml:"give_up_after" check:"positive"`
	Ordered         *bool    `toml:"ordered"`
}

// A Subscription is a named destination and its filters.
type Subscription struct {
	Destination
	Types     []string `toml:"types"`
	Sources   []string `toml:"sources"`
	Merchants []string `toml:"merchants"`
}

// Values of Destination.Format.
const (
	FormatEvent    = "event"
	FormatOriginal = "original"
)

// uploadsSource is the source of the events of uploads.
const uploadsSource = "uploads"

// Of returns a source's destination, with what it leaves out taken from [delivery].
func (d Delivery) Of(source string) Destination {
	own := d.inherit(d.Sources[source])
	own.URL = cmp.Or(own.URL, d.URL)
	own.Format = cmp.Or(own.Format, d.Format)
	own.Ordered = cmp.Or(own.Ordered, d.Ordered)
	return own
}

// Named returns a named destination. It is another application, so it does not
// take its format or ordering from [delivery].
func (d Delivery) Named(name string) Subscription {
	named := d.Destinations[name]
	named.Destination = d.inherit(named.Destination)
	return named
}

// inherit leaves out the delays, which the queue fills in. A destination that has
// its own secret inherits no previous ones.
func (d Delivery) inherit(own Destination) Destination {
	if own.Secret == "" && own.PreviousSecrets == nil {
		own.PreviousSecrets = d.PreviousSecrets
	}
	own.Secret = cmp.Or(own.Secret, d.Secret)
	own.Concurrency = cmp.Or(own.Concurrency, d.Concurrency)
	own.Timeout = cmp.Or(own.Timeout, d.Timeout)
	return own
}

// From returns the destinations that may get a source's events.
func (d Delivery) From(source string) (all []Destination) {
	if own := d.Of(source); own.URL != "" {
		all = append(all, own)
	}
	for _, named := range d.Destinations {
		if len(named.Sources) == 0 || slices.Contains(named.Sources, source) {
			all = append(all, named.Destination)
		}
	}
	return all
}

// treatsAlike reports whether an event goes the same way from either source.
func (d Delivery) treatsAlike(a, b string) bool {
	for _, named := range d.Destinations {
		if slices.Contains(named.Sources, a) != slices.Contains(named.Sources, b) {
			return false
		}
	}
	first, second := d.Of(a), d.Of(b)
	return first.URL == second.URL && (first.Format == FormatOriginal) == (second.Format == FormatOriginal)
}

func (c *Config) checkDelivery() error {
	d := c.Delivery
	errs := []error{c.checkDestination("delivery", d.Destination)}
	for _, name := range slices.Sorted(maps.Keys(d.Sources)) {
		section := "delivery.sources." + name
		errs = append(errs, c.require(d.Of(name).URL != "", section, "needs a url, since [delivery] has none"),
			c.checkSourceName(section, name), c.checkDestination(section, d.Sources[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Destinations)) {
		errs = append(errs, c.checkSubscription(name, d.Destinations[name]))
	}
	return errors.Join(errs...)
}

func (c *Config) checkSourceName(setting, name string) error {
	_, known := c.Sources[name]
	return c.require(known || name == uploadsSource, setting, "there is no [sources.%s]; name a source, or %q", name, uploadsSource)
}

func (c *Config) checkSubscription(name string, s Subscription) error {
	section := "delivery.destinations." + name
	badFilter := event.Subscription{Types: s.Types}.Validate(name)
	errs := []error{c.checkDestination(section, s.Destination), c.require(s.URL != "", section, "needs a url"), c.require(badFilter == nil, section, "%w", badFilter)}
	for i, source := range s.Sources {
		errs = append(errs, c.checkSourceName(section+".sources."+strconv.Itoa(i), source))
	}
	for i, filter := range [][]string{s.Types, s.Sources, s.Merchants} {
		// An empty list reads as "none", and must not send this application everything.
		if setting := section + "." + []string{"types", "sources", "merchants"}[i]; c.Has(setting) && len(filter) == 0 || slices.Contains(filter, "") {
			errs = append(errs, c.Invalid(setting, "cannot be empty, or have an empty item; leave it out to take all"))
		}
	}
	return errors.Join(errs...)
}

func (c *Config) checkDestination(section string, d Destination) error {
	errs := []error{
		c.require(d.MaxDelay.Duration == 0 || d.MaxDelay.Duration >= d.MinDelay.Duration, section+".max_delay", "must not be less than min_delay"),
		c.require(d.Format == "" || d.Format == FormatEvent || d.Format == FormatOriginal, section+".format", "must be %q or %q", FormatEvent, FormatOriginal),
	}
	if d.URL != "" {
		_, err := c.HTTPURL(section+".url", d.URL)
		errs = append(errs, err)
	}
	if c.Has(section + ".secret") {
		errs = append(errs, c.checkSigningSecret(section+".secret", d.Secret))
	}
	for i, secret := range d.PreviousSecrets {
		errs = append(errs, c.checkSigningSecret(section+".previous_secrets."+strconv.Itoa(i), secret))
	}
	if c.Has(section+".concurrency") && (d.Concurrency < 1 || d.Concurrency > event.MaxConcurrency) {
		errs = append(errs, c.Invalid(section+".concurrency", "must be from 1 to %d", event.MaxConcurrency))
	}
	return errors.Join(errs...)
}

func (c *Config) checkSigningSecret(setting, secret string) error {
	_, err := webhooksig.ParseSecret(secret)
	return c.require(err == nil, setting, `%w; make one with: echo "whsec_$(openssl rand -base64 32)"`, err)
}
