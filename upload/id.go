package upload

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/onceward/onceward/internal/codec"
)

// An id has two halves of 120 bits. The first, its slot, names the upload's record.
// It is a hash of the tenant and the key, or random if there is no key, so one swap
// both claims a key and creates its upload. The second half is always random: when
// a key starts again after its upload has ended, the new upload takes over the
// record under a new id, and the old URL leads nowhere.
const (
	idAlphabet = "abcdefghijklmnopqrstuvwxyz234567"
	halfBytes  = 15
	slotLength = halfBytes * 8 / 5
	idLength   = 2 * slotLength
)

var idEncoding = base32.NewEncoding(idAlphabet)

func newID(tenant, key string) string {
	var id [2 * halfBytes]byte
	rand.Read(id[:])
	if key != "" {
		slot := sha256.Sum256(codec.AppendBytes(codec.AppendBytes(nil, tenant), key))
		copy(id[:halfBytes], slot[:])
	}
	return idEncoding.EncodeToString(id[:])
}

func validID(id string) bool { return len(id) == idLength && strings.Trim(id, idAlphabet) == "" }

// shortHash stands for text of any length in a lane's name.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return idEncoding.EncodeToString(sum[:10])
}

// Keys and lanes in the store.
const (
	// heartbeatKey says which blobs the running nodes have.
	heartbeatKey = "ub"
	// allLane lists every upload by its creation.
	allLane = "ua"
	// faultLane holds the failed uploads, except those that [Options.Check] refused.
	faultLane = "uf"
	// migratedKey exists once no record is in format 1.
	migratedKey = "um"
)

func recordKey(id string) string { return "ur" + id[:slotLength] }

// stateLane lists uploads by when they entered the state.
func stateLane(state State) string { return "us" + string(state) }

// ledgerKey holds the count of what a tenant stores.
func ledgerKey(tenant string) string { return "uq" + shortHash(tenant) }

// tenantLane lists all of a tenant's uploads by their creation.
func tenantLane(tenant string) string { return "uo" + shortHash(tenant) }

// nameLane lists the uploads that have a file name, whatever its letter case. macOS
// writes an accent as a character of its own, and keyboards do not.
func nameLane(name string) string { return "un" + shortHash(strings.ToLower(norm.NFC.String(name))) }

// contentLane lists a tenant's files that have a SHA-256.
func contentLane(tenant string, sum []byte) string { return "ud" + shortHash(string(sum)+tenant) }

// unfinishedLane lists a tenant's unfinished uploads and parts.
func unfinishedLane(tenant string) string { return "ut" + shortHash(tenant) }

// workLane lists uploads by their due time. Each set of blobs has
// its own, so that no node cleans up bytes that it cannot see.
func workLane(blobsID string) string { return "uw" + blobsID }
