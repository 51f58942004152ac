// Package adminapi holds the JSON forms of the admin API, and a client for it.
// The OpenAPI document in package admin describes each field.
package adminapi

import (
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"
)

// Prefix starts every path of the API.
const Prefix = "/api/v1/"

// MaxPage is the most items in a page.
const MaxPage = 500

// A Page is part of a list. Only an empty Next means that there is no more.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
	// Total is the length of the whole list, where that is known.
	Total *int `json:"total,omitempty"`
	// Reached is how far back a short page of events has looked.
	Reached time.Time `json:"reached,omitzero"`
	// Unreadable counts the events that may belong in the page, but cannot be read.
	Unreadable int `json:"unreadable,omitempty"`
}

// UnreadableTrailer follows an export of events, and counts those that could not be read.
const UnreadableTrailer = "Onceward-Unreadable"

// Done confirms an action on one record.
type Done struct {
	ID     string `json:"id"`
	Action string `json:"action"`
}

// A Login asks for a console session.
type Login struct {
	Token string `json:"token"`
}

// A Session is the half of a console session that is not the cookie.
type Session struct {
	Actor
	Proof   string    `json:"proof"`
	Expires time.Time `json:"expires"`
}

// Found is everything that matches a search.
type Found struct {
	// Number is set if the text is an order, transaction or refund number, and so has a story.
	Number string  `json:"number,omitempty"`
	Events []Event `json:"events"`
	// MoreEvents says that the order has events beyond those listed.
	MoreEvents bool  `json:"more_events"`
	Keys       []Key `json:"keys"`
	// MoreKeys says that only the latest open keys were compared. A scope finds any.
	MoreKeys bool     `json:"more_keys"`
	Uploads  []Upload `json:"uploads"`
	// Unreadable counts the events that have the number, but cannot be read.
	Unreadable int `json:"unreadable,omitempty"`
}

// A Body is the body of an HTTP message: as Text if it is UTF-8, else as Binary.
type Body struct {
	Text   Text   `json:"body,omitempty"`
	Binary []byte `json:"body_base64,omitempty"`
}

// BodyOf picks the form that keeps every byte.
func BodyOf(content []byte) Body {
	if utf8.Valid(content) {
		return Body{Text: Text(content)}
	}
	return Body{Binary: content}
}

// Text is a JSON string. Any other JSON value is read as its own text, so a
// JSON body needs no second layer of quoting.
type Text string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = Text(data)
	}
	return nil
}

// Headers are the fields of an HTTP message.
type Headers map[string]Values

// Values are one field's values. A lone string is read as a list of one.
type Values []string

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Values) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]string)(v)) == nil {
		return nil
	}
	*v = Values{""}
	if json.Unmarshal(data, &(*v)[0]) != nil {
		return errors.New("a header's value must be a string or a list of strings")
	}
	return nil
}
