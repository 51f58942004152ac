package adminapi

import (
	"time"

	"github.com/onceward/onceward/event"
)

// An Event is an event and where its delivery stands. Lists leave out Data,
// Notice, Receipts, Attempts, Actions and Conflicts.
type Event struct {
	event.Event
	AmountText   string      `json:"amount_text,omitempty"`
	State        event.State `json:"state"`
	Received     time.Time   `json:"received"`
	Settled      time.Time   `json:"settled,omitzero"`
	NextAttempt  time.Time   `json:"next_attempt,omitzero"`
	Repeats      int         `json:"repeats"`
	AttemptCount int         `json:"attempt_count"`
	LastError    string      `json:"last_error,omitempty"`
	Pruned       bool        `json:"pruned,omitempty"`
	ReplacedBy   string      `json:"replaced_by,omitempty"`
	Deliveries   []Delivery  `json:"deliveries"`
	Notice       *Notice     `json:"notice,omitempty"`
	Receipts     []Receipt   `json:"receipts,omitempty"`
	Attempts     []Attempt   `json:"attempts,omitempty"`
	Actions      []Action    `json:"actions,omitempty"`
	// Conflicts are the latest notices that contradict this event.
	Conflicts []Event `json:"conflicts,omitempty"`
	// Unreadable counts the conflicts that are left out because they cannot be read.
	Unreadable int `json:"unreadable,omitempty"`
}

// An Action is an [event.Action].
type Action struct {
	Kind        event.ActionKind `json:"kind"`
	At          time.Time        `json:"at"`
	By          string           `json:"by,omitempty"`
	Destination string           `json:"destination,omitempty"`
	Was         event.State      `json:"was"`
	Since       time.Time        `json:"since,omitzero"`
}

// A Delivery is where an event stands with one destination.
type Delivery struct {
	Destination  string        `json:"destination"`
	State        event.State   `json:"state"`
	Settled      time.Time     `json:"settled,omitzero"`
	NextAttempt  time.Time     `json:"next_attempt,omitzero"`
	WaitingFor   event.Waiting `json:"waiting_for,omitempty"`
	Behind       string        `json:"behind,omitempty"`
	AttemptCount int           `json:"attempt_count"`
	LastError    string        `json:"last_error,omitempty"`
}

// A Notice is the request in which a provider told of an event.
type Notice struct {
	Headers Headers `json:"headers,omitempty"`
	Body
}

// A Receipt is one arrival of an event.
type Receipt struct {
	At     time.Time `json:"at"`
	Source string    `json:"source"`
	Remote string    `json:"remote,omitempty"`
}

// An Attempt is one try at delivering an event.
type Attempt struct {
	Destination  string    `json:"destination"`
	At           time.Time `json:"at"`
	Milliseconds int64     `json:"duration_ms"`
	Status       int       `json:"status,omitempty"`
	Error        string    `json:"error,omitempty"`
}

// A Selection picks events: to list, add up, export, redeliver or dismiss.
type Selection struct {
	State       event.State `json:"state"`
	Source      string      `json:"source,omitempty"`
	Destination string      `json:"destination,omitempty"`
	Type        string      `json:"type,omitempty"`
	Merchant    string      `json:"merchant,omitempty"`
	Order       string      `json:"order,omitempty"`
	// From, Until and Zone are as for [ParseRange] and [ParseZone].
	From  string `json:"from,omitempty"`
	Until string `json:"until,omitempty"`
	Zone  string `json:"zone,omitempty"`
	// By is "timestamp" if From and Until mean the provider's time, and not that of receipt.
	By string `json:"by,omitempty"`
}

// Affected counts the events of a Selection that an action changed.
type Affected struct {
	Count int `json:"count"`
}

// A Redelivery may name the one destination that is to get an event again.
type Redelivery struct {
	Destination string `json:"destination,omitempty"`
}

// A Settlement decides a conflict.
type Settlement struct {
	Verdict event.Verdict `json:"verdict"`
}

// A Refusal sums up the notices that one source turned away for one cause.
type Refusal struct {
	Source string          `json:"source"`
	Cause  string          `json:"cause"`
	Advice string          `json:"advice"`
	Count  uint64          `json:"count"`
	Since  time.Time       `json:"since"`
	Latest []RefusedNotice `json:"latest"`
}

// A RefusedNotice is one refusal. Its Detail may quote a stranger.
type RefusedNotice struct {
	At     time.Time `json:"at"`
	Remote string    `json:"remote"`
	Detail string    `json:"detail"`
}

// A Key is an idempotency key. A done key keeps only Expires and Outcome.
type Key struct {
	ID    string `json:"id"`
	State string `json:"state"`
	// Attempt changes when the key runs again or gets an outcome.
	Attempt  string    `json:"attempt"`
	Key      string    `json:"key,omitempty"`
	Scope    string    `json:"scope,omitempty"`
	Method   string    `json:"method,omitempty"`
	Path     string    `json:"path,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	LeaseEnd time.Time `json:"lease_end,omitzero"`
	Settles  time.Time `json:"settles,omitzero"`
	Expires  time.Time `json:"expires,omitzero"`
	Outcome  *Outcome  `json:"outcome,omitempty"`
	// DecodedBody is the text of an outcome's compressed body.
	DecodedBody string `json:"decoded_body,omitempty"`
}

// Seen names the [Key.Attempt] that an action is meant for. If it is empty, any will do.
type Seen struct {
	Attempt string `json:"attempt,omitempty"`
}

// A Resolution gives a key in doubt its outcome.
type Resolution struct {
	Seen
	Outcome
}

// An Outcome is what a key replays. Lists leave out its headers and body.
type Outcome struct {
	Status  int     `json:"status"`
	Headers Headers `json:"headers,omitempty"`
	Body
	NotKept bool `json:"not_kept,omitempty"`
}

// An Upload is a file, whole or on its way.
type Upload struct {
	ID     string `json:"id"`
	State  string `json:"state"`
	Tenant string `json:"tenant"`
	// Name is the metadata's filename or, failing that, its name.
	Name string `json:"name,omitempty"`
	// Size is nil until the client has declared it.
	Size     *int64            `json:"size,omitempty"`
	Received int64             `json:"received"`
	Metadata map[string]string `json:"metadata,omitempty"`
	SHA256   string            `json:"sha256,omitempty"`
	Cause    string            `json:"cause,omitempty"`
	Partial  bool              `json:"partial,omitempty"`
	Event    string            `json:"event,omitempty"`
	Created  time.Time         `json:"created"`
	Updated  time.Time         `json:"updated,omitzero"`
	Expires  time.Time         `json:"expires,omitzero"`
}
