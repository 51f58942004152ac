// Package server turns a configuration into running listeners. It is the only
// place that picks drivers. Each feature's file sets that feature up.
//
// # Descriptors
//
// The limits on connections and requests are lowered to fit the limit on open files. A
// quarter of the descriptors are kept for the store, and an eighth for deliveries and
// other background work, at most 1,000 each. The admin listener gets one connection for
// every 64 descriptors. Beside its connection, a request counts as 2 descriptors at the
// gateway, 1 for an upload to disk and 5 for an upload to S3.
package server
