package server

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/rueidis"

	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

var reopenBackoff = retry.Backoff{Base: 100 * time.Millisecond, Cap: 2 * time.Second, Jitter: retry.ProportionalJitter}

// outageReminder is how often the log says that the wait goes on.
const outageReminder = 30 * time.Second

// awaitStore calls open until the outage is over. Meanwhile the admin listener
// answers the probes, so that a supervisor neither restarts the process nor sends
// it traffic. The public one stays closed, so that a proxy tries another node.
func awaitStore(ctx context.Context, s *server, outage error, open func() (*store.Store, error)) (*store.Store, error) {
	probes := http.NewServeMux()
	probes.HandleFunc("GET /healthz", serveHealth)
	probes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "waiting for the store", http.StatusServiceUnavailable)
	})
	admin, err := s.listen(adminSide, probes)
	if err != nil {
		return nil, errors.Join(outage, err)
	}
	defer s.close()
	defer admin.Close()
	go func() { _ = admin.serve() }() // Even if the probes fail, the wait for the store goes on.

	var logged time.Time
	for attempt := 1; ; attempt++ {
		if time.Since(logged) >= outageReminder {
			s.log.Error("cannot reach the store; waiting for it, and serving nothing until then", "error", outage)
			logged = time.Now()
		}
		if err := retry.Sleep(ctx, reopenBackoff.Wait(attempt)); err != nil {
			return nil, err
		}
		var st *store.Store
		st, outage = open()
		if !isOutage(outage) {
			return st, outage
		}
	}
}

// isOutage reports whether a database is unreachable, starting, stopping or out of
// connections. Waiting would not cure anything else, such as a wrong password or
// a host name that does not exist.
func isOutage(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Class 57P is the server's shutdown or start, and 53300 is too many connections.
		return strings.HasPrefix(failure.Code, "57P") || failure.Code == "53300"
	}
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		const tooManyConnections, notPrepared, shuttingDown = 1040, 1047, 1053
		return slices.Contains([]uint16{tooManyConnections, notPrepared, shuttingDown}, failure.Number)
	}
	if failure, ok := errors.AsType[*rueidis.RedisError](err); ok {
		return failure.IsLoading() || failure.IsClusterDown() || failure.IsTryAgain()
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return !failure.IsNotFound
	}
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return false
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op != "remote error" // That is a TLS alert, such as for a wrong certificate.
	}
	// A proxy whose database is down accepts the connection, and then closes it or hangs.
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded, driver.ErrBadConn, mysql.ErrInvalidConn},
		func(cause error) bool { return errors.Is(err, cause) })
}
