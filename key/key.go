package key

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
)

const (
	// digestBytes is 160 bits, which is 32 characters: the most that payment
	// providers commonly allow in an order or refund number.
	digestBytes = 20
	digestChars = digestBytes * 8 / 5
)

var lowerBase32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Of derives a key from the fields that identify an operation, such as
// Of("refund", merchant, order, refundNumber). It has 32 characters from a-z
// and 2-7, and holds 160 bits of SHA-256.
//
// Each field is hashed with its length, so no two lists of fields share an
// input. Fields are bytes: case, spaces and Unicode forms are not normalised.
func Of(fields ...string) string {
	var scratch [256]byte
	input := scratch[:0]
	for _, field := range fields {
		input = append(binary.BigEndian.AppendUint64(input, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(input)
	var text [digestChars]byte
	lowerBase32.Encode(text[:], sum[:digestBytes])
	return string(text[:])
}
