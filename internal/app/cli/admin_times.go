package cli

import (
	"cmp"
	"time"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

const (
	fromUsage  = "only those at or after a `TIME`, such as 2026-01-31 or 2026-01-31T08:00:00+08:00"
	untilUsage = "only those before a `TIME`, or up to the end of a date"
	zoneUsage  = "the `ZONE` of plain dates, such as Asia/Shanghai or +08:00 (default: this machine's)"
	byUsage    = "the `TIME` that --from and --until mean: received (the default), or the provider's timestamp"
)

// pinTimes rewrites bounds as times with offsets, and names the zone, since the
// server does not know this machine's.
func pinTimes(from, until, zoneName *string) (err error) {
	zone := time.Local
	if *zoneName != "" {
		zone, err = adminapi.ParseZone(*zoneName)
		if err != nil {
			return usageError{err}
		}
	}
	start, end, err := adminapi.ParseRange(*from, *until, zone)
	if err != nil {
		return usageError{err}
	}
	for text, bound := range map[*string]time.Time{from: start, until: end} {
		if !bound.IsZero() {
			*text = bound.Format(time.RFC3339Nano)
		}
	}
	*zoneName = cmp.Or(*zoneName, cmp.Or(start, time.Now()).In(zone).Format("-07:00"))
	return nil
}
