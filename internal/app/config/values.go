package config

import (
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Path names a file or folder. One written in the configuration file is
// relative to that file.
type Path string

// A Duration is written as "250ms", "1h30m" or, in whole days, "35d". It is
// never negative.
type Duration struct{ time.Duration }

const maxDays = 36500

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(raw []byte) (err error) {
	text := strings.ReplaceAll(string(raw), " ", "")
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			text = fmt.Sprint(days*24, "h")
		}
	}
	d.Duration, err = time.ParseDuration(text)
	if err != nil || d.Duration < 0 || d.Duration > maxDays*24*time.Hour {
		return fmt.Errorf(`%q is not a duration from 0 to 100 years with its unit, such as "30s", "24h" or "35d"`, text)
	}
	return nil
}

// A Size is a number of bytes, written bare or as "512KiB", "10 MB" or "1TiB".
type Size struct{ Bytes int64 }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(raw []byte) error {
	text := string(raw)
	// "1,5GB" is one and a half to some readers and fifteen to the parser.
	bytes, err := humanize.ParseBytes(strings.ReplaceAll(text, "_", ""))
	if err != nil || bytes > math.MaxInt64 || strings.Contains(text, ",") {
		return fmt.Errorf(`%q is not a size such as "512KiB", "1.5GB" or "1TiB"`, text)
	}
	s.Bytes = int64(bytes)
	return nil
}

// A Network is written as "10.0.0.0/8", or as one address.
type Network struct{ Prefix netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) (err error) {
	n.Prefix, err = netip.ParsePrefix(string(text))
	if address, bad := netip.ParseAddr(string(text)); bad == nil {
		n.Prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return fmt.Errorf(`%q is not an address or a network such as "10.0.0.0/8"`, text)
	}
	return nil
}
