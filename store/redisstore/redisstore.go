package redisstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/rueidis"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/remote"
	"github.com/onceward/onceward/store/internal/steady"
)

// Options configure a store. The zero value is the safe default.
type Options struct {
	// Prefix starts every key, so that several stores can share a server. The
	// default is "onceward:". It may not hold a brace.
	Prefix string
	// AllowLoss accepts a server that acknowledges a write before it is on disk,
	// will not say whether it does, or can fail over to a replica. After a crash
	// such a server forgets keys, and their effects run again.
	AllowLoss bool
	// NoFailover says that no replica is ever promoted, so replicas may lag. If
	// one is promoted all the same, the effects of the keys it lacks run again.
	NoFailover bool
	// AllowEviction accepts a server that evicts keys when it is short of
	// memory. The effect of an evicted key runs again. Finished keys then expire by
	// the server's own clock, and so early if that jumps.
	AllowEviction bool
	// Timeout is how long to wait for one reply. The default is 5 seconds. Less
	// fails calls whenever the disk stalls; more keeps callers waiting on a
	// server that has gone.
	Timeout time.Duration
	// Logger is told when the server stops being fit for the store, when it is fit
	// again, and when its clock jumps. The default is [slog.Default].
	Logger *slog.Logger
}

func (o Options) settings() remote.Settings {
	return remote.Settings{Prefix: o.Prefix, AllowLoss: o.AllowLoss, NoFailover: o.NoFailover, Timeout: o.Timeout, Logger: o.Logger}
}

// Open connects to a URL such as redis://user:password@host/0, or rediss:// for
// TLS, and checks the server's settings. A cluster is recognised by itself; with
// master_set=NAME the address is a Sentinel's. The parameters prefix, allow_loss,
// no_failover, allow_eviction and timeout override the options. docs/stores.md
// lists the rest.
func Open(ctx context.Context, url string, options Options) (*store.Store, error) {
	u, err := remote.ParseURL(url, "redis", "rediss")
	if err != nil {
		return nil, err
	}
	settings := options.settings()
	settings.Override(u)
	u.TakeBool("allow_eviction", &options.AllowEviction)
	config, err := clientOption(u)
	if err != nil {
		return nil, err
	}
	own := &connections{open: map[net.Conn]bool{}}
	config.DialCtxFn = own.dial
	client, err := rueidis.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("connect to Redis: %w", err)
	}
	st, err := open(ctx, &server{client: client, own: own, allowEviction: options.AllowEviction}, settings)
	if err != nil {
		client.Close()
	}
	return st, err
}

// New is [Open] for an application that has a client already. The client
// pipelines commands and gives blocking ones connections of their own, so the
// application's use of it does not hold up a lease. Closing the store leaves the
// client open.
//
// The store does not close the client's connections either. If the primary can move
// behind one name, set the client's ConnLifetime, so that it follows.
func New(ctx context.Context, client rueidis.Client, options Options) (*store.Store, error) {
	return open(ctx, &server{client: client, allowEviction: options.AllowEviction}, options.settings())
}

type driver struct {
	*server
	shards []*shard
}

func open(ctx context.Context, on *server, settings remote.Settings) (*store.Store, error) {
	if err := settings.Complete("onceward:"); err != nil {
		return nil, err
	}
	if strings.ContainsAny(settings.Prefix, "{}") {
		return nil, errors.New("a key prefix may not hold a brace, which would choose its keys' slot")
	}
	ctx, cancel := context.WithTimeout(ctx, remote.SetupTimeout)
	defer cancel()
	if err := on.check(ctx, settings); err != nil {
		return nil, err
	}
	tags, err := agreeOnLayout(ctx, on.client, settings.Prefix)
	if err != nil {
		return nil, err
	}
	d := &driver{server: on}
	for _, tag := range tags {
		d.shards = append(d.shards, newShard(on, settings.Prefix, tag, settings.Timeout))
	}
	on.clock, on.monitor = steady.New(d.shards[0].serverTime, settings.Logger), remote.NewMonitor(settings)
	clocked, err := on.clock.Attach(ctx, d)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	on.monitor.Start(func(ctx context.Context) error { return on.recheck(ctx, settings) })
	return remote.NewStore(clocked, settings.Timeout), nil
}

// layouts gives the hash tags of the shards in each format. A cluster's are evenly
// spaced among the slots. More would spread wider, but each scan asks them all.
var layouts = map[string][]string{
	"1 single":  {"0"},
	"1 cluster": {"u0", "qp", "dj", "wz", "d2", "pv", "uh", "iy", "ly", "h9", "uv", "q6", "rz", "qn", "dt", "ha"},
}

// agreeOnLayout returns the layout that the first node to open the store chose,
// so that data moved into or out of a cluster is still found.
func agreeOnLayout(ctx context.Context, client rueidis.Client, prefix string) ([]string, error) {
	name, proposed := prefix+"format", "1 single"
	if client.Mode() == rueidis.ClientModeCluster {
		proposed = "1 cluster"
	}
	// Reading first lets a node start while the server is out of memory.
	layout, err := client.Do(ctx, client.B().Get().Key(name).Build()).ToString()
	if rueidis.IsRedisNil(err) {
		layout, err = client.Do(ctx, client.B().Set().Key(name).Value(proposed).Nx().Get().Build()).ToString()
	}
	if rueidis.IsRedisNil(err) {
		layout, err = proposed, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the store's format from Redis: %w", err)
	}
	if layouts[layout] == nil {
		return nil, fmt.Errorf("the key %q holds a format that this release does not know: upgrade Onceward, or choose another prefix", name)
	}
	return layouts[layout], nil
}

func (d *driver) shardOf(key string) *shard {
	return d.shards[xxhash.Sum64String(key)%uint64(len(d.shards))]
}

func (d *driver) Get(ctx context.Context, key string) (store.Record, error) {
	return d.shardOf(key).Get(ctx, key)
}

func (d *driver) Swap(ctx context.Context, w store.Write) (store.Record, bool, error) {
	if !w.Deferrable || w.If != 0 || !d.nearlyFull.Load() {
		return d.shardOf(w.Key).Swap(ctx, w)
	}
	// A repeat needs no room, so it still gets its record.
	current, err := d.Get(ctx, w.Key)
	if err == nil && !current.Exists() {
		err = errReserved
	}
	return current, false, err
}

func (d *driver) Close() error {
	d.monitor.Close()
	for _, s := range d.shards {
		s.Close()
	}
	if d.own != nil {
		d.client.Close()
	}
	return nil
}
