package adminapi

import (
	"math/big"
	"time"
)

// Totals add up the events of a Selection.
type Totals struct {
	// Count is of all the events, with or without an amount.
	Count Count `json:"count"`
	// LeftOut counts the conflicting and held notices among them, which are in no sum.
	LeftOut int `json:"left_out"`
	// Unreadable counts the events that may belong, but cannot be read. They are in no other figure.
	Unreadable int `json:"unreadable"`
	// Sums has one for each currency, mode and type.
	Sums []Sum `json:"sums"`
	// Net has one for each currency and mode: payments less refunds, of those that succeeded.
	Net []Sum `json:"net"`
	// From and Until are the bounds as they were understood.
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// AsOf is when the counting began.
	AsOf time.Time `json:"as_of"`
}

// A Sum is the money of some events.
type Sum struct {
	Currency string `json:"currency"`
	Live     bool   `json:"live"`
	Type     string `json:"type,omitempty"`
	Count    int    `json:"count"`
	// Minor can outgrow the 64 bits of one amount.
	Minor *big.Int `json:"minor"`
	Text  string   `json:"amount_text"`
}

// Stories are those of the orders that have a number. Merchants choose their
// numbers independently, so there may be several.
type Stories struct {
	Orders []Story `json:"orders"`
	// More says that some events were left out, so the sums may be short too.
	More bool `json:"more"`
	// Unreadable counts the events that may belong, but cannot be read.
	Unreadable int `json:"unreadable,omitempty"`
}

// A Story is all that is known of one order.
type Story struct {
	Order       string `json:"order,omitempty"`
	Transaction string `json:"transaction,omitempty"`
	Merchant    string `json:"merchant,omitempty"`
	Source      string `json:"source"`
	// Events come oldest first, without their Data and Notice.
	Events      []Event      `json:"events"`
	Sums        []Sum        `json:"sums"`
	Net         []Sum        `json:"net"`
	Expected    []Expected   `json:"expected,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	// Statements are the checks of its days that found no difference in it.
	Statements []Report `json:"statements,omitempty"`
}
