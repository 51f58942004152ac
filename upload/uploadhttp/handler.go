package uploadhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/admission"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/protocol"
)

const (
	defaultPath  = "/files/"
	defaultStall = time.Minute
)

// Options configure a [Handler]. One of Tokens, TicketSecret, Authorize and Anonymous
// is required, so that nobody takes uploads from the world by accident.
type Options struct {
	// Path is where the handler is mounted, with no prefix stripped. The default
	// is "/files/". It answers without the closing slash too.
	Path string
	// PublicURL is the endpoint as clients see it, such as
	// "https://example.com/files/". By default a Location is a bare path, which is
	// right behind any proxy that keeps the path.
	PublicURL string

	// Tokens maps each tenant to its bearer token.
	Tokens map[string]string
	// TicketSecret, of at least 32 bytes, is what the application signs a [Ticket] with.
	TicketSecret []byte
	// Authorize names the tenant of a request that has neither a token nor a ticket.
	Authorize Authorizer
	// Anonymous gives requests with no Authorization the tenant [AnonymousTenant].
	Anonymous bool

	// Origins are the sites, such as "https://app.example.com", whose pages may
	// call the handler, with credentials. "*" allows any, without credentials.
	Origins []string
	// NoDownloads stops GET from serving finished files.
	NoDownloads bool
	// RedirectDownloads sends a download link on to the blobs, if they have links of
	// their own, as S3 does. The bytes then skip this node, but clients must be able to
	// reach the bucket.
	RedirectDownloads bool
	// Instant lets a tenant skip sending content that it has already; see
	// [upload.Spec.Instant]. It never applies to [AnonymousTenant] or a [Ticket] with an ID.
	Instant bool
	// InterimThroughProxy sends the IETF draft's interim reply, 104, even through
	// a proxy. Without it a client cannot resume its first request, but a
	// proxy may mistake it for the final reply.
	InterimThroughProxy bool
	// Stall is how long a body may send nothing. The default is a minute. Less
	// frees connections sooner, but cuts off clients on bad networks.
	Stall time.Duration
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
}

// An OptionError reports a field of [Options] that [New] cannot use.
type OptionError struct {
	// Option is the field's name.
	Option string
	Err    error
}

func (e *OptionError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *OptionError) Unwrap() error { return e.Err }

func badOption(name string, err error) error {
	if err == nil {
		return nil
	}
	return &OptionError{name, err}
}

// A Handler is an upload endpoint and the uploads under it.
type Handler struct {
	uploads *upload.Service
	options Options
	// location is what an id is appended to, to make an upload's URL.
	location string
	tokens   tokens
	origins  origins
	serve    http.Handler

	stopping context.Context
	stop     context.CancelFunc
}

// New returns a handler for the service.
func New(uploads *upload.Service, options Options) (*Handler, error) {
	options.Path = strings.TrimSuffix(cmp.Or(options.Path, defaultPath), "/") + "/"
	options.Stall = cmp.Or(options.Stall, defaultStall)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	switch {
	case uploads == nil:
		return nil, errors.New("uploadhttp: the upload service is nil")
	case options.Path[0] != '/':
		return nil, fmt.Errorf("the path must start with a slash, but is %q", options.Path)
	case options.Stall < 0:
		return nil, fmt.Errorf("the stall limit cannot be negative, but is %s", options.Stall)
	case len(options.Tokens) == 0 && len(options.TicketSecret) == 0 && options.Authorize == nil && !options.Anonymous:
		return nil, errors.New("uploadhttp: say who may upload: set Tokens, TicketSecret, Authorize or Anonymous")
	case len(options.TicketSecret) > 0 && len(options.TicketSecret) < MinTicketSecret:
		return nil, badOption("TicketSecret", errShortSecret)
	case options.Authorize != nil && options.Anonymous:
		return nil, errors.New("set Authorize or Anonymous, not both: an authorizer can name a tenant for strangers itself")
	}
	h := &Handler{uploads: uploads, options: options}
	var errs [3]error
	h.location, errs[0] = locationPrefix(options)
	h.tokens, errs[1] = newTokens(options.Tokens)
	h.origins, errs[2] = newOrigins(options.Origins)
	if err := cmp.Or(badOption("PublicURL", errs[0]), badOption("Tokens", errs[1]), badOption("Origins", errs[2])); err != nil {
		return nil, err
	}
	h.serve = h.origins.wrap(http.HandlerFunc(h.route))
	h.stopping, h.stop = context.WithCancel(context.Background())
	return h, nil
}

func locationPrefix(options Options) (string, error) {
	if options.PublicURL == "" {
		return (&url.URL{Path: options.Path}).EscapedPath(), nil
	}
	public, err := url.Parse(options.PublicURL)
	if err != nil || !wire.IsHTTP(public) ||
		public.User != nil || strings.ContainsAny(options.PublicURL, "?#") {
		return "", errors.New("the public URL must be like https://example.com/files/, with no user, query or fragment")
	}
	if public.Path == "" || public.Path == "/" { // Only the site was named.
		public.Path = options.Path
	}
	return strings.TrimSuffix(public.String(), "/") + "/", nil
}

// Interrupt ends every request that is receiving bytes, and every long download,
// now and from now on, so that a server can stop without waiting for them. What
// has arrived is kept, and clients resume elsewhere.
func (h *Handler) Interrupt() { h.stop() }

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.serve.ServeHTTP(w, r) }

// An exchange is one request on its way through the handler.
type exchange struct {
	*Handler
	w      http.ResponseWriter
	r      *http.Request
	method string
	// id is empty at the endpoint itself.
	id     string
	tenant string
	// ticket is the caller's, if it has one.
	ticket *Ticket
	draft  draft
	source *admission.Body
}

func (h *Handler) route(w http.ResponseWriter, r *http.Request) {
	x := &exchange{Handler: h, w: w, r: r, method: methodOf(r), draft: draftOf(r)}
	if r.ContentLength != 0 {
		unwatch := x.watch()
		defer unwatch()
	}
	if !x.draft.spoken() {
		x.set(protocol.HeaderResumable, protocol.Version)
	} else if x.draft.named {
		x.set(protocol.HeaderInterop, strconv.Itoa(x.draft.version))
	}
	x.set("Cache-Control", "no-store")
	if err := x.dispatch(); err != nil {
		x.refuse(err)
	}
}

// methodOf applies any override, but never turns a read into a write: a proxy
// may be letting only reads through.
func methodOf(r *http.Request) string {
	override := strings.ToUpper(r.Header.Get(protocol.HeaderOverride))
	if override == "" || isRead(r.Method) && !isRead(override) {
		return r.Method
	}
	return override
}

func isRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

func (x *exchange) dispatch() error {
	rest, ok := strings.CutPrefix(x.r.URL.Path+"/", x.options.Path)
	if !ok {
		return errNoRoute
	}
	x.id, rest, _ = strings.Cut(strings.TrimRight(rest, "/"), "/")
	number, isChunk := strings.CutPrefix(rest, "chunks/")
	switch {
	case x.method == http.MethodOptions:
		return x.describe()
	case x.id == "" && rest == "" && x.method == http.MethodPost:
		return x.create()
	case x.id == "" && rest == "":
		return x.wrongMethod(http.MethodPost)
	}
	var serve func() error
	switch {
	case rest == "status" && x.method == http.MethodGet:
		serve = x.status
	case rest == "status":
		return x.wrongMethod(http.MethodGet)
	case isChunk && x.method == http.MethodPut:
		serve = func() error { return x.putChunk(number) }
	case isChunk:
		return x.wrongMethod(http.MethodPut)
	case rest != "":
		return errNoRoute
	case x.method == http.MethodHead, x.method == http.MethodGet:
		serve = x.read
	case x.method == http.MethodPatch:
		serve = x.patch
	case x.method == http.MethodDelete:
		serve = x.terminate
	default:
		return x.wrongMethod("GET, HEAD, PATCH, DELETE")
	}
	if err := x.authorizeUpload(rest == "" && isRead(x.method)); err != nil {
		return err
	}
	return serve()
}

func (x *exchange) set(name, value string) { x.w.Header()[name] = []string{value} }

func (x *exchange) get(name string) string { return x.r.Header.Get(name) }

// list returns a header that a client or proxy may have split over several lines.
func (x *exchange) list(name string) string { return strings.Join(x.r.Header[name], ",") }

func (x *exchange) has(name string) bool { return len(x.r.Header[name]) > 0 }
