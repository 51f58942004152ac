// Package redisstore keeps a store in Redis 7 or later, or Valkey, where any
// number of nodes can share it. The server may be standalone, watched by
// Sentinel, or a cluster.
//
// [New] takes the application's client, and closing the store leaves that open. The
// store uses the client's pipelined connections, which blocking commands do not, so a
// busy application cannot hold up the renewal of a lease. Set the client's
// ConnLifetime, or it stays with a primary that has been demoted.
//
// A record is one key, and all changes are Lua scripts. One sorted set,
// onceward:{0}index, lists the records in their lanes. It also lists each record that
// expires, because Redis's own expiry would follow a jump of its clock. In a cluster
// each shard has its records and its sorted set in one slot.
//
// A cluster is detected, and gets 16 shards, so more than 16 primaries add nothing. A
// store keeps the number of shards that it was created with. While a shard's slot is
// being moved, calls to it wait or fail, but are never half applied.
//
// When the primary is demoted, as by FAILOVER, the store logs it and connects again, so
// a name that has moved leads to the new one. A backup by redis-cli --rdb is not
// counted as a replica.
package redisstore
