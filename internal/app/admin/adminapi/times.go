package adminapi

import (
	"fmt"
	"net/url"
	"strings"
	"time"
	_ "time/tzdata" // Windows and bare containers have no zone database.
)

// ParseZone reads a name such as Asia/Shanghai, or an offset such as +08:00. The
// empty text is UTC.
func ParseZone(text string) (*time.Location, error) {
	if at, err := time.Parse("Z07:00", strings.TrimPrefix(text, "UTC")); err == nil {
		_, offset := at.Zone()
		return time.FixedZone("UTC"+at.Format("-07:00"), offset), nil
	}
	// "Local" would be whichever node answered.
	if zone, err := time.LoadLocation(text); err == nil && text != "Local" {
		return zone, nil
	}
	return nil, fmt.Errorf("zone is a name such as Asia/Shanghai or an offset such as +08:00 (%s in a URL), not %.100q", url.QueryEscape("+08:00"), text)
}

// ParseRange reads the bounds of from <= t < until. Each is empty, a time, or a
// plain date, which the range includes whole. One with no offset is in zone.
func ParseRange(fromText, untilText string, zone *time.Location) (from, until time.Time, err error) {
	from, err = parseBound("from", fromText, zone, 0)
	if err != nil {
		return from, until, err
	}
	until, err = parseBound("until", untilText, zone, 1)
	if err != nil {
		return from, until, err
	}
	if !until.IsZero() && until.Before(from) {
		err = fmt.Errorf("until (%s) is before from (%s)", untilText, fromText)
	}
	return from, until, err
}

// parseBound turns a plain date into the midnight that comes days after its start.
func parseBound(name, text string, zone *time.Location, days int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	// Spreadsheets write 2026/1/31 8:00.
	usual := strings.NewReplacer("/", "-", " ", "T").Replace(strings.TrimSpace(text))
	if date, err := time.Parse("2006-1-2", usual); err == nil {
		midnight := time.Date(date.Year(), date.Month(), date.Day()+days, 0, 0, 0, 0, zone)
		if midnight.Hour() == 23 { // The clocks skipped midnight, so the day starts with the change.
			_, midnight = midnight.ZoneBounds()
		}
		return midnight, nil
	}
	for _, layout := range []string{"2006-1-2T15:04:05Z07:00", "2006-1-2T15:04Z07:00", "2006-1-2T15:04:05", "2006-1-2T15:04"} {
		if at, err := time.ParseInLocation(layout, usual, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is a time such as 2026-01-31T08:00:00Z or a date such as 2026-01-31, not %.100q", name, text)
}
