package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

// The accounts that the sandbox knows. Each acts both for itself and, as a
// service provider, for any sub-merchant.
const (
	WeChatMerchantID = "1900000001"
	WeChatAppID      = "wx0000000000000001"
	AlipayAppID      = "9021000000000001"
	AlipaySellerID   = "2088000000000001"
)

// maxBody is the largest request that the sandbox reads.
const maxBody = 1 << 20

// china is the time zone of both providers.
var china = time.FixedZone("UTC+8", 8*60*60)

// A Provider is one of the two that the sandbox plays.
type Provider string

// The providers. Their names are also those of the sources in [Sandbox.Sources].
const (
	WeChat Provider = "wechat"
	Alipay Provider = "alipay"
)

// Options configure a [Sandbox]. The zero value is ready to use.
type Options struct {
	// Keys defaults to a set that is made once for the process.
	Keys *Keys
	// Now is the providers' clock. The default is time.Now.
	Now func() time.Time
	// Onceward is the base URL of the server that gets notices, at
	// /callbacks/wechat and /callbacks/alipay. An order's notify_url comes first.
	Onceward string
	// WeChatPublicKey puts the merchant in public-key mode, in which it has no
	// platform certificates.
	WeChatPublicKey bool
	// AlipayCertificates puts the app in certificate mode, in which each request
	// must name the app's certificate and the root's.
	AlipayCertificates bool
	// Seed decides which calls [Sandbox.Fail] picks.
	Seed uint64
	// Log gets a line for each call, notice and event. The default is none.
	Log io.Writer
}

// A Sandbox is an http.Handler that serves both providers' APIs, and its own
// controls under /sandbox/. Its methods are safe for concurrent use.
type Sandbox struct {
	options Options
	keys    parsedKeys
	log     *log.Logger
	routes  http.Handler
	client  *http.Client

	url     string
	server  *http.Server
	stopped context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu           sync.Mutex
	orders       map[Ref]*Order
	created      []*Order          // In order of creation.
	transactions map[string]*Order // By the provider's number.
	refunds      map[Ref]*Order    // By a Ref that has no Order.
	certificates []platformKey     // WeChat Pay's, the oldest first.
	downloads    map[string]download
	calls        map[Call]int
	failShare    float64
	dice         *rand.Rand
}

// New returns a sandbox with no orders. It fails only if Options.Keys is damaged.
func New(options Options) (*Sandbox, error) {
	if options.Keys == nil {
		options.Keys = sharedKeys()
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	keys, err := options.Keys.parse()
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		options:      options,
		keys:         keys,
		log:          log.New(cmp.Or(options.Log, io.Discard), "", log.Ltime),
		client:       loopbackClient(),
		orders:       map[Ref]*Order{},
		transactions: map[string]*Order{},
		refunds:      map[Ref]*Order{},
		certificates: []platformKey{keys.wechatPlatform},
		downloads:    map[string]download{},
		calls:        map[Call]int{},
		dice:         rand.New(rand.NewPCG(options.Seed, 0)), //nolint:gosec // Seeded, to be repeatable.
	}
	s.stopped, s.stop = context.WithCancel(context.Background())
	mux := http.NewServeMux()
	s.routeWeChat(mux)
	s.routeAlipay(mux)
	s.routeControls(mux)
	s.routes = http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), maxBody)
	return s, nil
}

// Start returns a new sandbox that listens on a free port. Call Stop to end it.
func Start(options Options) (*Sandbox, error) {
	s, err := New(options)
	if err != nil {
		return nil, err
	}
	return s, s.Listen("127.0.0.1:0")
}

func (s *Sandbox) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// Listen serves the sandbox on a loopback address, until Stop.
func (s *Sandbox) Listen(address string) error {
	config := net.ListenConfig{Control: requireLoopback}
	listener, err := config.Listen(s.stopped, "tcp", address)
	if err != nil {
		return err
	}
	s.url = "http://" + listener.Addr().String()
	s.server = &http.Server{Handler: s, ReadTimeout: time.Minute}
	s.running.Go(func() { s.server.Serve(listener) }) //nolint:errcheck // It ends when Stop closes it.
	return nil
}

// URL is the address that Listen bound, and the api_url of both providers.
func (s *Sandbox) URL() string { return s.url }

// Keys returns the keys in use.
func (s *Sandbox) Keys() *Keys { return s.options.Keys }

// Stop closes the listener and abandons the notices that are on their way.
func (s *Sandbox) Stop() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	if s.server != nil {
		s.server.Close()
	}
	s.running.Wait()
	s.client.CloseIdleConnections()
}

func (s *Sandbox) now() time.Time { return s.options.Now().In(china) }

var errNotLoopback = errors.New("the sandbox uses only loopback addresses, such as 127.0.0.1")

// requireLoopback runs after a name is resolved, and before the socket is bound or connected.
func requireLoopback(_, address string, _ syscall.RawConn) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || !parsed.Addr().IsLoopback() {
		return errNotLoopback
	}
	return nil
}

func loopbackClient() *http.Client {
	return &http.Client{
		Timeout:   5 * time.Second, // WeChat Pay's deadline.
		Transport: &http.Transport{DialContext: (&net.Dialer{Control: requireLoopback}).DialContext, MaxIdleConnsPerHost: 64},
		// Providers follow no redirects.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// yuan writes an amount in fen as a decimal.
func yuan(fen int64) string {
	if fen < 0 {
		return "-" + yuan(-fen)
	}
	return fmt.Sprintf("%d.%02d", fen/100, fen%100)
}

// must is for calls that cannot fail with the arguments that this package gives them.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
