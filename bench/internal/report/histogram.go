package report

import (
	"math"
	"math/bits"
	"time"
)

// Each doubling of time has 1<<precision buckets.
const precision = 5

// A Histogram counts durations in a fixed space, so that keeping them does not
// show up as the memory of what is measured.
type Histogram struct {
	counts [(64 - precision) << precision]uint32
	total  int
}

// Add counts one duration, which is not negative.
func (h *Histogram) Add(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precision-1, 0)
	h.counts[shift<<precision+int(d>>shift)]++
	h.total++
}

// Merge adds another's counts.
func (h *Histogram) Merge(other *Histogram) {
	for i, count := range &other.counts {
		h.counts[i] += count
	}
	h.total += other.total
}

// Count returns how many durations were added.
func (h *Histogram) Count() int { return h.total }

// Quantile returns the time that a fraction of the durations were within. It is
// never too low, and at most 3.2% too high.
func (h *Histogram) Quantile(fraction float64) time.Duration {
	left := int(math.Ceil(fraction * float64(h.total)))
	for i, count := range &h.counts {
		left -= int(count)
		if left <= 0 {
			shift := max(i>>precision-1, 0)
			return time.Duration(i-shift<<precision+1)<<shift - 1
		}
	}
	return 0
}
