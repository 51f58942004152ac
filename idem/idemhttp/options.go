package idemhttp

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/idem/internal/exchange"
	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/internal/wire"
)

// A reply is stored and replayed whatever its status, except that 401, 421 and 425
// free the key, and 502 and 504 make it unknown. A handler that knows better sets
// the header HeaderOutcome to one of these values.
const (
	HeaderOutcome = wire.HeaderOutcome
	// OutcomeApplied stores the reply.
	OutcomeApplied = wire.OutcomeApplied
	// OutcomeNotApplied says that nothing happened, and frees the key.
	OutcomeNotApplied = wire.OutcomeNotApplied
	// OutcomeUnknown says that the handler cannot tell, and makes the key unknown.
	OutcomeUnknown = exchange.OutcomeUnknown
)

// Options configures [Middleware]. The zero value is safe.
type Options struct {
	// Methods are the methods to guard: by default all but GET, HEAD, OPTIONS and
	// TRACE. Other requests pass through, with or without a key.
	Methods []string
	// RequireKey refuses a guarded request that has no key. By default it runs,
	// unprotected.
	RequireKey bool

	// Scope returns who is calling, and gives each caller its own key space. It
	// must be a stable, authenticated identity, never a token that is refreshed,
	// so put the middleware after authentication.
	Scope func(*http.Request) string
	// Authorize is a Scope that also authenticates. It is called before every keyed
	// request, replays included, and is given no body. If it fails, no key is
	// claimed and nothing runs: an error that is an [http.Handler] is served as the
	// reply, and any other gives 503. If it returns "", Scope is asked.
	Authorize func(*http.Request) (scope string, err error)
	// AllowUnscoped runs a keyed request for which Scope and Authorize name nobody,
	// and compares it as if neither were set. By default it is refused, because a
	// retry that has lost its scope would run a second time.
	AllowUnscoped bool

	// CallerHeaders and CallerCookies hold the credentials that a repeat must share
	// with the first request, where there is no scope. If neither is set, or a
	// request has none of them, every header is compared but those known to name
	// nobody. Too few give one user another's reply; one that changes between
	// retries gets them refused. A client certificate always counts.
	CallerHeaders, CallerCookies []string
	// IgnoreHeaders are more headers that name nobody and may change between retries.
	IgnoreHeaders []string

	// KeyFields make the key from the method, the path and these JSON, form or query
	// fields, in place of the Idempotency-Key header. "order.no" is a nested field.
	// A request is refused unless it has exactly one value for each.
	KeyFields []string
	// IgnoreFields are left out when a repeat is compared: nonces, timestamps and
	// signatures over them.
	//
	// A business key can be guessed, and an ignored field may be a signature. So
	// both options need Scope, Authorize, CallerHeaders or CallerCookies.
	IgnoreFields []string
	// Earlier holds the options under which stored keys were made, if Scope,
	// Authorize or KeyFields has changed since. Without it, the retry of an earlier
	// request is taken for a new one. Each costs a store read for every keyed request.
	Earlier []Earlier

	// NotAppliedOn are statuses that the handler sends only before any effect, and
	// that therefore free the key. A wrong one lets a retry repeat the effect.
	NotAppliedOn []int
	// NotAppliedWhen does the same for a JSON reply in which every field named has
	// one of its values. Values are text: "50001" matches the number and the string.
	NotAppliedWhen map[string][]string

	// Advise is told whenever a request suggests that a setting should change. It
	// must be quick. The advice is also logged, at most once a minute.
	Advise func(Advice)

	// Retention and Timeout replace those of idem.Options, unless zero.
	Retention, Timeout time.Duration
	// Reconcile is called when a repeat, which it is given, meets an unknown
	// key. It asks the real system what happened, and returns the reply to
	// replay. An error marked with idem.NotApplied lets the handler run again,
	// but only after the entry's Settles. Any other leaves the key unknown.
	Reconcile func(*http.Request, idem.Entry) (idem.Outcome, error)
	// Rerun runs the handler again as soon as a repeat meets an unknown key. It
	// suits only handlers that are safe to repeat.
	Rerun bool

	// MaxBody is the largest body of a keyed request: by default 64 MiB, or
	// MaxSpool if that is less. A body is read before the handler runs, into a
	// temporary file if it is over 64 KiB.
	MaxBody int64
	// MaxSpool bounds all such files in the process together: by default
	// 512 MiB, or MaxBody if that is more. Past it, large requests get 503.
	MaxSpool int64
	// SpoolDir is their folder: os.TempDir by default.
	SpoolDir string
	// MaxReply is the largest reply body that is kept: 1 MiB by default, at most
	// 3 MiB. A larger one reaches the first caller only; more costs memory for
	// each running request, and space in the store.
	MaxReply int
	// MaxReplyMemory bounds the memory of all replies over 64 KiB in the process,
	// first ones and replays alike: 32 MiB by default. Past it, they wait for their
	// clients in temporary files, which count towards MaxSpool.
	MaxReplyMemory int64
}

// Earlier is a way in which keys used to be made. A request whose key was stored
// that way is replayed or refused, and does not run again. One for which the
// earlier Scope or Authorize names nobody is refused, unless AllowUnscoped was set.
// Stop the processes that have the earlier options first: they do not see new keys.
type Earlier struct {
	// Options are the options of that time. Only Methods and those from Scope to
	// IgnoreFields are used.
	Options Options
	// Until is when to stop: once the retention has passed since the last process
	// with those options stopped, and none of its keys is unknown. The zero time
	// means never.
	Until time.Time
}

// Advice tells the operator that a setting may be wrong. It holds no secret, and
// is never shown to a client.
type Advice struct {
	// Code is the kind: "header-differs", "caller-missing", "scope-missing" or
	// "error-replayed".
	Code string
	// Subject is the header, cookie or status concerned, if there is one. A client
	// can choose it, so bound whatever is kept for each.
	Subject string
	// Message says what was seen and which setting would help.
	Message string
	// Method and Path are those of the request.
	Method, Path string
}

// Validate reports a bad option. Middleware made with one answers every
// request with 500, and logs the same error.
func (o Options) Validate() error {
	_, err := o.rules(nil)
	return err
}

func (o *Options) rules(logger *slog.Logger) (*exchange.Rules, error) {
	rules := &exchange.Rules{
		Identity: o.identity(), RequireKey: o.RequireKey, NotAppliedOn: o.NotAppliedOn, NotAppliedWhen: o.NotAppliedWhen,
		MaxBody: o.MaxBody, MaxSpool: o.MaxSpool, SpoolDir: o.SpoolDir, MaxReply: o.MaxReply, MaxReplyMemory: o.MaxReplyMemory,
		Advise: exchange.Adviser(o.Advise), Logger: logger,
	}
	for _, earlier := range o.Earlier {
		rules.Earlier = append(rules.Earlier, exchange.Earlier{Identity: earlier.Options.identity(), Until: earlier.Until})
	}
	if err := rules.Prepare(); err != nil {
		return rules, fmt.Errorf("idemhttp: %w", err)
	}
	return rules, o.policy(exchange.Call{}, nil).Validate()
}

// policy returns the engine's policy for one request.
func (o *Options) policy(call exchange.Call, r *http.Request) idem.Policy[idem.Outcome] {
	policy := idem.Policy[idem.Outcome]{Rerun: o.Rerun, Retention: o.Retention, Timeout: o.Timeout}
	if o.Reconcile != nil {
		call := call // Only this copy moves to the heap.
		policy.Reconcile = func(ctx context.Context, entry idem.Entry) (idem.Outcome, error) {
			return o.Reconcile(call.Request(ctx, r), entry)
		}
	}
	return policy
}

func (o *Options) identity() exchange.Identity {
	return exchange.Identity{
		Methods: o.Methods, Scope: o.Scope, Authorize: o.Authorize, AllowUnscoped: o.AllowUnscoped,
		CallerHeaders: o.CallerHeaders, CallerCookies: o.CallerCookies, IgnoreHeaders: o.IgnoreHeaders,
		KeyFields: o.KeyFields, IgnoreFields: o.IgnoreFields,
	}
}

// Key returns the idempotency key of the request that a handler's context
// belongs to, as the client sent it. Two callers may choose the same one, so give
// outgoing calls an idem.ChildKey instead.
func Key(ctx context.Context) (string, bool) {
	current, ok := keyed.CurrentOf(ctx)
	return current.Key, ok
}

// ID returns the id of a request's key, for the engine's look-ups and actions.
// The scope is "" where there is none.
func ID(scope, key string) string { return keyed.RequestID(scope, key).String() }
