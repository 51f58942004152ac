package event

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward/key"
)

// Types that mean the same whatever the provider. Every other type is the
// provider's name, a dot and its own type.
const (
	PaymentSucceeded  = "payment.succeeded"
	PaymentFailed     = "payment.failed"
	PaymentClosed     = "payment.closed"
	PaymentFinished   = "payment.finished"
	RefundSucceeded   = "refund.succeeded"
	RefundFailed      = "refund.failed"
	RefundAbnormal    = "refund.abnormal" // It is stuck, and can still succeed.
	TransferSucceeded = "transfer.succeeded"
	TransferFailed    = "transfer.failed"
	UploadCompleted   = "upload.completed"
)

// Limits on what a queue takes. An event past one fails with [ErrInvalid].
const (
	// MaxSize is the most bytes in an event's JSON and its notice together.
	MaxSize = 64 << 20
	// MaxField is the most bytes in an event's key, type, provider, merchant or any number.
	MaxField = 16 << 10
	// MaxSource is the longest name of a source, in bytes.
	MaxSource = 128
	// MaxSubOrders is the most parts of a combined order.
	MaxSubOrders = 1000
)

var (
	// ErrInvalid reports an event or a query that will never be accepted.
	ErrInvalid = errors.New("invalid event")
	// ErrNotFound reports an id that no event has.
	ErrNotFound = errors.New("no such event")
	// ErrUnreadable reports a record that is damaged or from a later release. It is a
	// fault of that record alone, so work on many goes on past it.
	ErrUnreadable = errors.New("cannot read the stored record")
	// ErrState reports an action that the event's state does not allow.
	ErrState = errors.New("not possible in the event's state")
)

// An Event is one thing that happened. Its JSON form is what a destination gets.
type Event struct {
	// ID is the same on every attempt, node and restore. A publisher may leave
	// it empty, since it is always [ID] of Key.
	ID   string `json:"id"`
	Type string `json:"type"`
	// Timestamp is when it happened. If zero, it is when the event was stored.
	Timestamp time.Time `json:"timestamp"`
	// Source names where it came in.
	Source   string `json:"source"`
	Provider string `json:"provider,omitempty"`
	// Origin is how a provider told of it. It is empty in other events, and in those
	// that release 0.1.0 stored.
	Origin Origin `json:"origin,omitempty"`
	// Key is the readable business key. Events with one key are one event,
	// whatever their sources.
	Key string `json:"key"`
	// Live is false for a provider's test mode.
	Live     bool   `json:"live"`
	Merchant string `json:"merchant,omitempty"`
	// Order is the merchant's order number. The events of one Merchant (or, with
	// none, one Source) and one Order (or, with none, one Transaction) are delivered
	// in the order in which they were stored. A refund, and an event with no Order,
	// belong to the order of their Transaction's payment.
	Order string `json:"order,omitempty"`
	// Transaction is the provider's id for the payment.
	Transaction string `json:"transaction,omitempty"`
	// Refund is the merchant's refund number.
	Refund string `json:"refund,omitempty"`
	// Amount is this event's own amount, if it has one.
	Amount *Amount `json:"amount,omitempty"`
	// SubOrders are the parts of a combined order.
	SubOrders []SubOrder `json:"sub_orders,omitempty"`
	// Weak marks a notice whose format has no proper signature. Confirm it with
	// the provider before moving money.
	Weak bool `json:"weakly_authenticated,omitempty"`
	// ConflictsWith is set by the queue on an event that contradicts an earlier
	// one with the same key, and is that event's id. Such an event has an id of
	// its own, and is delivered only if an operator says so.
	ConflictsWith string `json:"conflicts_with,omitempty"`
	// Held is set by the queue from [Notice.Hold], and says why the event waited
	// for an operator.
	Held string `json:"held,omitempty"`
	// Data holds the provider's own fields.
	Data json.RawMessage `json:"data,omitempty"`
}

// An Origin is the way in which an event was first learned of.
type Origin string

// The origins. A row of a statement becomes an event only after a query confirms it.
const (
	FromNotice    Origin = "notice"
	FromQuery     Origin = "query"
	FromStatement Origin = "statement"
)

// A SubOrder is one part of a combined order. Its fields mean what an [Event]'s do.
type SubOrder struct {
	Merchant    string  `json:"merchant,omitempty"`
	Order       string  `json:"order,omitempty"`
	Transaction string  `json:"transaction,omitempty"`
	Amount      *Amount `json:"amount,omitempty"`
}

// An Amount is money in a currency's smallest unit, such as fen or cents.
type Amount struct {
	Minor    int64  `json:"minor"`
	Currency string `json:"currency"`
}

// A Handler acts on an event. After an error the event comes again, and it may
// come again after a success too. A Handler must return once ctx ends.
type Handler func(ctx context.Context, e Event) error

const (
	idPrefix = "evt_"
	idLength = len(idPrefix) + 32
)

// ID returns the id of the event with a business key. It will never change.
func ID(businessKey string) string { return idPrefix + key.Of("event", businessKey) }

func conflictID(businessKey, fingerprint string) string {
	return idPrefix + key.Of("conflict", businessKey, fingerprint)
}

func isID(text string) bool { return len(text) == idLength && strings.HasPrefix(text, idPrefix) }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// complete checks a publisher's event and fills in what it may leave out.
func (e *Event) complete(now time.Time) error {
	id := ID(e.Key)
	switch {
	case e.Key == "" || e.Type == "":
		return invalid("it needs a Key and a Type")
	case e.ID != "" && e.ID != id:
		return invalid("its ID must be empty or event.ID of its Key")
	case e.ConflictsWith != "" || e.Held != "":
		return invalid("only the queue sets ConflictsWith and Held")
	case len(e.SubOrders) > MaxSubOrders:
		return invalid("it has at most %d sub-orders, not %d", MaxSubOrders, len(e.SubOrders))
	case max(len(e.Key), len(e.Type), len(e.Provider), len(e.Merchant), len(e.Order), len(e.Transaction), len(e.Refund)) > MaxField:
		return invalid("its key, type, provider, merchant and numbers have at most %d bytes each", MaxField)
	case len(e.Source) > MaxSource:
		return invalid("a source's name has at most %d bytes, not %d", MaxSource, len(e.Source))
	}
	if e.Timestamp.IsZero() {
		e.Timestamp = now
	}
	e.ID, e.Timestamp = id, e.Timestamp.UTC()
	return nil
}

func (e *Event) marshal() ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, 512+len(e.Data)))
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return nil, invalid("%v", err)
	}
	body := bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	if !utf8.Valid(body) { // The encoder passes Data through as it is.
		body = bytes.ToValidUTF8(body, []byte(string(utf8.RuneError)))
	}
	return body, nil
}
