// Package webhooksig signs and verifies messages as Standard Webhooks does.
package webhooksig

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Header names, in the canonical form that indexes an http.Header.
const (
	HeaderID        = "Webhook-Id"
	HeaderTimestamp = "Webhook-Timestamp"
	HeaderSignature = "Webhook-Signature"
)

// Tolerance is how far, either way, a message's time may be from the verifier's.
const Tolerance = 5 * time.Minute

const (
	secretPrefix = "whsec_"
	// minSecret admits the shortest secrets that senders are known to issue.
	minSecret     = 16
	newSecretSize = 32
	scheme        = "v1,"
)

// The reasons why Verify refuses a message.
var (
	ErrMissing  = errors.New("the webhook-id, webhook-timestamp or webhook-signature header is missing or malformed")
	ErrMismatch = errors.New("the signature matches no configured secret")
	ErrStale    = errors.New("the signed time is more than 5 minutes from this machine's clock")
)

// A Secret is a decoded signing key.
type Secret []byte

// NewSecret returns a random secret in the form that ParseSecret reads.
func NewSecret() string {
	secret := make([]byte, newSecretSize)
	rand.Read(secret)
	return secretPrefix + base64.StdEncoding.EncodeToString(secret)
}

// ParseSecret decodes "whsec_" and base64. The prefix, the padding and spaces
// around the whole are optional. Its errors do not quote the secret.
func ParseSecret(text string) (Secret, error) {
	encoded := strings.TrimRight(strings.TrimPrefix(strings.TrimSpace(text), secretPrefix), "=")
	secret, err := base64.RawStdEncoding.DecodeString(encoded)
	switch {
	case err != nil:
		return nil, errors.New(`a signing secret is "whsec_" followed by base64, and this one is not base64`)
	case len(secret) < minSecret:
		return nil, fmt.Errorf("a signing secret decodes to at least %d bytes, not %d", minSecret, len(secret))
	}
	return secret, nil
}

// ParseSecrets decodes a list of at least one secret.
func ParseSecrets(texts []string) ([]Secret, error) {
	if len(texts) == 0 {
		return nil, errors.New("a signing secret is required")
	}
	secrets := make([]Secret, len(texts))
	for i, text := range texts {
		var err error
		secrets[i], err = ParseSecret(text)
		if err != nil {
			return nil, fmt.Errorf("secret %d: %w", i+1, err)
		}
	}
	return secrets, nil
}

func (s Secret) appendSignature(b []byte, id, timestamp string, body []byte) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return base64.StdEncoding.AppendEncode(append(b, scheme...), mac.Sum(nil))
}

// Sign sets the three headers, with one signature for each secret.
func Sign(header http.Header, secrets []Secret, id string, at time.Time, body []byte) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	signatures := make([]byte, 0, 128)
	for i, secret := range secrets {
		if i > 0 {
			signatures = append(signatures, ' ')
		}
		signatures = secret.appendSignature(signatures, id, timestamp, body)
	}
	header[HeaderID] = []string{id}
	header[HeaderTimestamp] = []string{timestamp}
	header[HeaderSignature] = []string{string(signatures)}
}

// Verify returns the signed id and time of a message that one of the secrets
// signed within Tolerance of now. ErrStale is only for an authentic message.
func Verify(header http.Header, secrets []Secret, body []byte, now time.Time) (id string, at time.Time, err error) {
	id, timestamp, signatures := header.Get(HeaderID), header.Get(HeaderTimestamp), header.Get(HeaderSignature)
	seconds, err := strconv.ParseInt(timestamp, 10, 40)
	if err != nil || id == "" || signatures == "" {
		return "", time.Time{}, ErrMissing
	}
	if !signedByAny(secrets, signatures, id, timestamp, body) {
		return "", time.Time{}, ErrMismatch
	}
	at = time.Unix(seconds, 0)
	if now.Sub(at).Abs() > Tolerance {
		return "", time.Time{}, ErrStale
	}
	return id, at, nil
}

func signedByAny(secrets []Secret, signatures, id, timestamp string, body []byte) bool {
	for _, secret := range secrets {
		want := secret.appendSignature(nil, id, timestamp, body)
		for signature := range strings.FieldsSeq(signatures) {
			if hmac.Equal([]byte(signature), want) {
				return true
			}
		}
	}
	return false
}
