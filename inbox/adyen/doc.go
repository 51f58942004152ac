// Package adyen receives Adyen's JSON webhooks: standard ones, whose items are
// signed one by one, and platform ones, whose body is signed in a header.
//
// The signed fields are joined by colons, so a text with more colons can be divided
// into other fields under the same signature. Colons are therefore admitted only in
// merchantReference and in a report's name, which leaves one division. An item with a
// colon in another reference or the account waits for an operator, and any other
// division is refused.
//
// A batch is refused whole if any item is, and each item is kept as a notice of its
// own.
package adyen
