package upload

// A cause is why an upload is Failed or Cleaned. Its values are stored.
type cause int

const (
	causeNone cause = iota
	causeExpired
	causeCancelled
	// causeCancelledElsewhere is for a node that could not see whether the file was finished.
	causeCancelledElsewhere
	causeAged
	causeLost
	// causeFaulty is a wrong digest, a lost part, or a panic in [Options.Check].
	causeFaulty
	// causeRefused is the verdict of [Options.Check].
	causeRefused
)

// reasons are for people, and can be reworded.
var reasons = map[cause]string{
	causeExpired:            "it expired",
	causeCancelled:          "it was cancelled",
	causeCancelledElsewhere: "it was cancelled on a node that does not have its bytes",
	causeAged:               "it was deleted for its age",
	causeLost:               "the server lost some of its bytes",
}

// removesFile reports whether a finished file is deleted with the upload. A record
// restored from a backup can say "unfinished" of a file that the application has
// since been told of. So when such an upload merely expires, its file stays.
func (c cause) removesFile() bool {
	return c == causeCancelled || c == causeAged || c == causeFaulty || c == causeRefused
}

// causesInFormat1 has the sentences that format 1 stored in place of a cause. Any
// other sentence was a refusal.
var causesInFormat1 = map[string]cause{
	"":                 causeNone,
	"it expired":       causeExpired,
	"it was cancelled": causeCancelled,
	"it was cancelled on a node that does not have its bytes": causeCancelledElsewhere,
	"it was deleted for its age":                              causeAged,
	"the server lost some of its bytes":                       causeLost,
}
