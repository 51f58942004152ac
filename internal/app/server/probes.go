package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/onceward/onceward/store"
)

const pingTimeout = 2 * time.Second

func ping(ctx context.Context, st *store.Store) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := st.Get(ctx, "m:ping")
	return err
}

func serveHealth(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

// addProbes needs no token, so its answers give no detail. The admin listener
// is served last, so any answer shows that the public one is open.
func (s *server) addProbes(running context.Context) {
	s.admin.HandleFunc("GET /healthz", serveHealth)
	s.admin.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case running.Err() != nil:
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case ping(r.Context(), s.store) != nil:
			http.Error(w, "store unavailable", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ready")
		}
	})
}
