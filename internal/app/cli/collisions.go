package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/key"
)

type collisionReport struct {
	Probability float64 `json:"probability"`
	// Log10NoCollision is absent when it is -Inf, which JSON cannot say.
	Log10NoCollision *float64   `json:"log10_no_collision,omitempty"`
	Birthday         float64    `json:"birthday"`
	ExpectedPairs    float64    `json:"expected_pairs"`
	BucketLoad       float64    `json:"bucket_load"`
	BucketOccupied   float64    `json:"bucket_occupied"`
	BucketHolds      [4]float64 `json:"bucket_holds"`
	Keys             float64    `json:"keys"`
	Buckets          float64    `json:"buckets"`
	Bits             int        `json:"bits,omitempty"`
	Target           float64    `json:"target,omitempty"`
	BitsNeeded       int        `json:"bits_needed,omitempty"`
}

func newCollisionsCommand() *cobra.Command {
	var report collisionReport
	command := &cobra.Command{
		Use:   "collisions --keys N (--bits N | --buckets N | --target P)",
		Short: "Work out how likely keys are to collide",
		Example: "  onceward collisions --bits 128 --keys 1e9\n" +
			"  onceward collisions --buckets 2048 --keys 1000\n" +
			"  onceward collisions --keys 1e9 --target 1e-15",
		Args: exactly(0),
	}
	flags := command.Flags()
	flags.Float64Var(&report.Keys, "keys", 0, "`N` keys are retained at one time, such as 1e9")
	flags.IntVar(&report.Bits, "bits", 0, "each key has `N` random or hashed bits")
	flags.Float64Var(&report.Buckets, "buckets", 0, "keys fall into `N` buckets, instead of --bits")
	flags.Float64Var(&report.Target, "target", 0, "find the bits that hold the probability to `P`")
	asJSON := flags.Bool("json", false, "print JSON")
	command.MarkFlagsOneRequired("keys")
	command.MarkFlagsOneRequired("bits", "buckets", "target")
	command.MarkFlagsMutuallyExclusive("bits", "buckets")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := report.work(flags.Changed); err != nil {
			return usageError{err}
		}
		if *asJSON {
			return json.NewEncoder(command.OutOrStdout()).Encode(report)
		}
		return report.print(command.OutOrStdout())
	}
	return command
}

func (r *collisionReport) work(given func(flag string) bool) (err error) {
	if given("target") {
		r.BitsNeeded, err = key.BitsNeeded(r.Keys, r.Target)
		if err != nil {
			return err
		}
	}
	var odds key.Odds
	if given("buckets") {
		odds, err = key.BucketCollisions(r.Keys, r.Buckets)
	} else {
		if !given("bits") {
			r.Bits = r.BitsNeeded
		}
		odds, err = key.Collisions(r.Keys, r.Bits)
		r.Buckets = math.Ldexp(1, r.Bits)
	}
	r.Probability, r.Birthday, r.ExpectedPairs = odds.Probability, odds.Birthday, odds.Pairs
	r.BucketLoad, r.BucketOccupied = odds.Load, odds.Occupied
	for n := range r.BucketHolds {
		r.BucketHolds[n] = odds.BucketHolds(n)
	}
	if !math.IsInf(odds.Log10Distinct, -1) {
		r.Log10NoCollision = &odds.Log10Distinct
	}
	return err
}

func (r *collisionReport) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) { fmt.Fprintf(table, name+"\t"+format+"\n", args...) }
	row("Keys", "%g", r.Keys)
	if r.Bits > 0 {
		row("Bits", "%d", r.Bits)
	} else {
		row("Buckets", "%g", r.Buckets)
	}
	row("Any collision", "%s", r.verdict())
	row("Birthday approximation", "%.3g", r.Birthday)
	row("Expected colliding pairs", "%.3g", r.ExpectedPairs)
	row("A given bucket is occupied", "%.4g", r.BucketOccupied)
	row("It holds 0, 1, 2, 3 keys", "%s", strings.Trim(fmt.Sprintf("%.4g", r.BucketHolds), "[]"))
	if r.BitsNeeded > 0 {
		row("Bits needed", "%d, for a probability of at most %g", r.BitsNeeded, r.Target)
	}
	return table.Flush()
}

func (r *collisionReport) verdict() string {
	switch {
	case r.Log10NoCollision == nil:
		return "1 (certain: there are more keys than buckets)"
	case r.Probability >= 0.9995:
		return fmt.Sprintf("all but certain (the chance of none is 10^%.4g)", *r.Log10NoCollision)
	case r.Probability >= 1e-4:
		return fmt.Sprintf("%.3g (%.3g%%)", r.Probability, 100*r.Probability)
	}
	return fmt.Sprintf("%.2e", r.Probability)
}
