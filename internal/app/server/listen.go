package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/admission"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/config"
)

const (
	headerTimeout = 10 * time.Second
	// idleTimeout outlasts the minute for which most proxies reuse a connection.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// A side names the public or the admin listener. Its value is the prefix of that one's settings.
type side string

const (
	publicSide side = ""
	adminSide  side = "admin."
)

func (side side) settings(cfg *config.Config) (address string, files config.TLS) {
	if side == adminSide {
		return cfg.Admin.Listen, cfg.Admin.TLS
	}
	return cfg.Listen, cfg.TLS
}

// tlsConfig returns nil for plain HTTP.
func (side side) tlsConfig(cfg *config.Config) (*tls.Config, error) {
	_, files := side.settings(cfg)
	if files.CertificateFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(string(files.CertificateFile), string(files.KeyFile))
	if err != nil {
		return nil, cfg.Invalid(string(side)+"tls", "%w", err)
	}
	loaded := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	if files.ClientCAFile != "" {
		authorities, err := os.ReadFile(string(files.ClientCAFile))
		loaded.ClientAuth, loaded.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if err == nil && !loaded.ClientCAs.AppendCertsFromPEM(authorities) {
			err = errors.New("holds no PEM certificate")
		}
		if err != nil {
			return nil, cfg.Invalid(string(side)+"tls.client_ca_file", "%w", err)
		}
	}
	return loaded, nil
}

// An endpoint is an open listener and the HTTP server for it.
type endpoint struct {
	*http.Server
	// listener is clients, or TLS over it.
	listener net.Listener
	clients  *admission.Listener
	url      string
}

func (s *server) listen(side side, handler http.Handler) (*endpoint, error) {
	secure, err := side.tlsConfig(s.cfg)
	if err != nil {
		return nil, err
	}
	address, _ := side.settings(s.cfg)
	socket, err := net.Listen("tcp", address)
	if err != nil {
		flag := "--" + strings.ReplaceAll(string(side), ".", "-") + "listen"
		return nil, s.cfg.Invalid(string(side)+"listen", "%w; choose another address with %s", err, flag)
	}
	e := &endpoint{
		Server: &http.Server{
			Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
			ErrorLog: log.New(httpLog{s.log}, "", 0),
		},
		url: "http://" + reachable(socket.Addr().(*net.TCPAddr)),
	}
	e.clients = admission.Listen(e.Server, socket.(*net.TCPListener), func() int { return s.connectionLimit(side) }, s.cfg.Limits.Stall.Duration)
	e.listener = e.clients
	if secure != nil {
		e.listener = tls.NewListener(e.listener, s.reloadableTLS(side, secure))
		e.url = "https" + e.url[len("http"):]
	}
	s.closers = append(s.closers, func() error {
		_ = socket.Close() // Shutdown has closed it, unless the server never started.
		return nil
	})
	return e, nil
}

func (s *server) reloadableTLS(side side, first *tls.Config) *tls.Config {
	current := s.currentTLS(side)
	current.Store(first)
	s.reloaders = append(s.reloaders, func(_ context.Context, cfg *config.Config) (apply func(), err error) {
		fresh, err := side.tlsConfig(cfg)
		return func() { current.Store(cmp.Or(fresh, current.Load())) }, err
	})
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Load(), nil },
	}
}

func (s *server) currentTLS(side side) *atomic.Pointer[tls.Config] {
	if side == adminSide {
		return &s.adminTLS
	}
	return &s.publicTLS
}

// certificates describes what the listeners present now.
func (s *server) certificates() (all []adminapi.Certificate) {
	for _, side := range []side{publicSide, adminSide} {
		if secure := s.currentTLS(side).Load(); secure != nil {
			all = append(all, adminapi.Certificate{Setting: string(side) + "tls", Expires: secure.Certificates[0].Leaf.NotAfter.UTC()})
		}
	}
	return all
}

// reachable returns an address at which this machine reaches the listener.
func reachable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(address.Port))
	}
	return address.String()
}

// httpLog takes net/http's messages. Any stranger can cause most of them at
// will, such as a failed handshake, so only the server's own troubles are errors.
type httpLog struct{ log *slog.Logger }

func (h httpLog) Write(line []byte) (int, error) {
	message, level := strings.TrimSpace(string(line)), slog.LevelDebug
	if strings.Contains(message, "panic serving") || strings.Contains(message, "Accept error") {
		level = slog.LevelError
	}
	h.log.Log(context.Background(), level, message)
	return len(line), nil
}
