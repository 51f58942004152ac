package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/onceward/onceward/internal/app/admin/language"
	"github.com/onceward/onceward/internal/app/alerts"
)

// Alert is an [[alerts]] section. Its fields are those of [alerts.Target].
type Alert struct {
	URL        string        `toml:"url"`
	Format     alerts.Format `toml:"format"`
	Secret     string        `toml:"secret"`
	Label      string        `toml:"label"`
	Language   language.Tag  `toml:"language"`
	UrgentOnly bool          `toml:"urgent_only"`
}

const (
	maxAlerts = 20
	maxLabel  = 100
)

func (c *Config) checkAlerts() error {
	if len(c.Alerts) > maxAlerts {
		return c.Invalid("alerts", "there are at most %d, not %d", maxAlerts, len(c.Alerts))
	}
	var errs []error
	for i, alert := range c.Alerts {
		section := "alerts." + strconv.Itoa(i)
		_, err := c.HTTPURL(section+".url", alert.URL)
		isTwice := slices.ContainsFunc(c.Alerts[:i], func(other Alert) bool { return other.URL == alert.URL && other.Format == alert.Format })
		hasLanguage := slices.Contains([]language.Tag{"", language.English, language.Chinese}, alert.Language)
		errs = append(errs, err,
			c.require(slices.Contains(alerts.Formats, alert.Format), section+".format", "must be one of %q", alerts.Formats),
			c.require(!isTwice, section+".url", "is that of an earlier [[alerts]] too"),
			c.require(len(alert.Label) <= maxLabel, section+".label", "has at most %d bytes", maxLabel),
			c.require(hasLanguage, section+".language", "must be %q or %q", language.English, language.Chinese))
		if alert.Format == alerts.JSON && strings.HasPrefix(alert.Secret, "whsec_") {
			errs = append(errs, c.checkSigningSecret(section+".secret", alert.Secret))
		}
	}
	return errors.Join(errs...)
}
