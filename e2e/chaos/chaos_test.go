//go:build linux

package chaos_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/e2e/internal/harness"
)

var (
	seed       = flag.Uint64("seed", 1, "decides the jobs and the order of the faults; 0 picks one")
	operations = flag.Int64("operations", 4000, "the least number of answered requests, on each store")
	rounds     = flag.Int("rounds", 1, "the least number of times that each kind of fault strikes, on each store")
	only       = flag.String("only", "", "the one kind of fault to use")
	nodeClocks = flag.Bool("node-clocks", harness.CanSetClock(),
		"make the nodes' clocks jump too; this takes a build of its own, in place of ONCEWARD_BINARY")
)

const clientCount = 32

func TestPromisesHoldUnderFaults(t *testing.T) {
	for *seed == 0 {
		*seed = rand.Uint64()
	}
	// Not t.Parallel, which would run only as many as there are cores.
	var runs sync.WaitGroup
	results := make([]figures, len(stores))
	for i, s := range stores {
		runs.Go(func() { t.Run(s.name, func(t *testing.T) { results[i] = run(t, s.start(t)) }) })
	}
	runs.Wait()
	if !t.Failed() {
		fmt.Print(table(results))
	}
}

func run(t *testing.T, d database) figures {
	t.Logf("seed %d", *seed)
	began, ledger := time.Now(), newLedger(t)
	payments := newPayments(t)
	c := startCluster(t, d, startApplication(t, ledger), payments.configure)
	load := newLoad(t, c, ledger)
	load.startJobs()
	payments.start(c)

	// Traffic must flow between any two faults, so a node that stays stuck fails the run.
	injected := newSchedule(c)
	faults := *rounds * len(injected.kinds())
	stride := *operations / int64(faults+1)
	for load.await(stride); injected.total < faults || load.answered.Load() < *operations; load.await(stride) {
		injected.next()
	}
	load.stop()
	answered, broken := load.answered.Load(), load.broken.Load()

	payments.close()
	load.audit()
	totals := ledger.close(c.unknownKeys())
	t.Logf("%d operations and %d broken or refused requests in %s; the audit made %d more",
		answered, broken, time.Since(began).Round(time.Second), load.answered.Load()-answered)
	t.Logf("%d faults on %d nodes, with %d restarts: %v", injected.total, len(c.nodes), injected.restarts, injected.counts)

	for what, enough := range map[string]bool{
		"effects":         totals.Effects >= answered/20,
		"replays":         totals.Replays >= answered/20,
		"notices":         totals.Notices >= answered/100,
		"events in order": totals.OrderedPairs >= totals.Notices/2,
		"files":           totals.Files >= max(answered/1000, 1),
		"broken requests": broken >= int64(injected.total),
		"known outcomes":  totals.Unknown <= int64(injected.total*clientCount),
	} {
		if !enough {
			t.Errorf("too little traffic: the run had too few %s to prove anything", what)
		}
	}
	return figures{
		totals: totals, operations: answered, broken: broken, faults: int64(injected.total),
		promotions: injected.counts[failover] + injected.counts[switchover],
		jumps:      injected.counts[nodeClockJump] + injected.counts[storeClockJump],
		repeated:   ledger.repeats.Load(), wrong: ledger.failures.Load() - ledger.repeats.Load(),
	}
}

// A kind is what a job does.
type kind string

const (
	heldOrder       kind = "held"
	reconciledOrder kind = "reconciled"
	notice          kind = "notice"
	appendedFile    kind = "appended"
	chunkedFile     kind = "chunked"
)

// A job is one thing that must take effect once. All about it follows from the
// seed and its number, so the clients and the application need share nothing.
type job int64

func (j job) dice() *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(j))) }

func (j job) kind() kind {
	switch roll := j.dice().IntN(100); {
	case roll < 38:
		return heldOrder
	case roll < 76:
		return reconciledOrder
	case roll < 97:
		return notice
	case roll < 99:
		return appendedFile
	}
	return chunkedFile
}

func (j job) isOrder() bool { return j.kind() == heldOrder || j.kind() == reconciledOrder }

func (j job) String() string { return fmt.Sprintf("%s %d", j.kind(), int64(j)) }

// pieces is how many requests carry a file.
const pieces = 4

// content is the body of an order, the text of a notice or the bytes of a file.
func (j job) content() []byte {
	dice := j.dice()
	if j.isOrder() || j.kind() == notice {
		return fmt.Appendf(nil, "%x%x", dice.Uint64(), dice.Uint64())
	}
	dice.Uint64() // This roll chose the kind.
	data := make([]byte, pieces*(1+dice.IntN(1<<(6+dice.IntN(11)))))
	var key [32]byte
	copy(key[:], fmt.Sprint(dice.Uint64()))
	_, _ = rand.NewChaCha8(key).Read(data)
	return data
}
