package server

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/onceward/onceward/internal/app/admin"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
	"github.com/onceward/onceward/internal/app/alerts"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/key"
)

func (s *server) setUpAlerts(ctx context.Context, api *admin.API) (err error) {
	host, _ := os.Hostname()
	data, _ := filepath.Abs(string(s.cfg.Data))
	s.alerts, err = alerts.New(alerts.Options{
		Store: s.store, Logger: s.log, Host: host, Node: key.Of(host, data, s.cfg.Admin.Listen), IsOver: s.isOver,
		Concerns: func(ctx context.Context, tag language.Tag) ([]adminapi.Concern, error) {
			concerns, err := api.Attention(ctx, tag)
			return oneForEachDestination(concerns), err
		},
	})
	if err != nil {
		return err
	}
	api.Alerts = s.alerts
	return s.applyNowAndOnReload(ctx, func(_ context.Context, cfg *config.Config) (func(), error) {
		return func() { s.setAlertTargets(cfg) }, nil
	})
}

func (s *server) setAlertTargets(cfg *config.Config) {
	targets := make([]alerts.Target, len(cfg.Alerts))
	for i, alert := range cfg.Alerts {
		if alert.Secret != "" && !alert.Format.Signs() {
			s.log.Warn("an alert's secret is not used, because its format has no signature", "alert", i+1, "format", alert.Format)
		}
		alert.Language = cmp.Or(alert.Language, language.English)
		targets[i] = alerts.Target(alert)
	}
	s.alerts.SetTargets(targets)
}

func isAboutDestination(kind string) bool {
	return kind == "destination-down" || kind == "destination-failing"
}

// oneForEachDestination makes an outage one alert, although the console shows it first
// as retries, and then as down or failing by turns. Any node may see it end.
func oneForEachDestination(concerns []adminapi.Concern) []adminapi.Concern {
	for i, c := range concerns {
		if isAboutDestination(c.Kind) {
			concerns[i].ID, concerns[i].ThisNode = "destination:"+c.Subject, false
		}
	}
	return slices.DeleteFunc(concerns, func(c adminapi.Concern) bool { return c.Kind == "deliveries-retried" })
}

// isOver wants proof of a destination's recovery. A node that has just started, or
// whose events are all backing off, lists no concern about it either.
func (s *server) isOver(ctx context.Context, kind, subject string) bool {
	if !isAboutDestination(kind) {
		return true
	}
	recovered, err := s.events.Recovered(ctx, subject)
	return err == nil && recovered
}
