package upload

import (
	"errors"
	"fmt"
)

// Refusals. The text of an error that wraps one of these is fit for the client.
// Any other error is the store's or the blobs', such as [blob.ErrFull], and its
// text is for the operator.
var (
	// ErrInvalid reports a call that can never succeed.
	ErrInvalid = errors.New("invalid upload request")
	// ErrNotFound reports an unknown id, or another tenant's.
	ErrNotFound = errors.New("no such upload")
	// ErrGone reports an upload that expired or was cancelled.
	ErrGone = errors.New("the upload is gone")
	// ErrFailed reports an upload in the state [Failed].
	ErrFailed = errors.New("the upload failed")
	// ErrMismatch reports a key that was first used for another file.
	ErrMismatch = errors.New("the key belongs to a different upload")
	// ErrRestarts reports a key whose uploads have failed too often.
	ErrRestarts = errors.New("too many failed uploads under this key")
	// ErrTooLarge reports a size past a limit or past the declared length.
	ErrTooLarge = errors.New("too large")
	// ErrPastLength is the [ErrTooLarge] of bytes past the declared length.
	ErrPastLength = fmt.Errorf("%w for the upload's length", ErrTooLarge)
	// ErrLength is the [ErrInvalid] of a request that disagrees about the length.
	ErrLength = fmt.Errorf("%w, as the lengths disagree", ErrInvalid)
	// ErrQuota reports a tenant with too much unfinished, or too much stored.
	ErrQuota = errors.New("over the quota")
	// ErrMaxStored is the [ErrQuota] of too much stored, which waiting does not cure.
	ErrMaxStored = fmt.Errorf("%w for stored files", ErrQuota)
	// ErrOffset reports bytes for another offset than the upload's.
	ErrOffset = errors.New("wrong offset")
	// ErrChunkDiffers reports a chunk that is already stored with other bytes.
	ErrChunkDiffers = errors.New("the chunk is already stored with other bytes")
	// ErrSuperseded reports a writer that a newer one took over from.
	ErrSuperseded = errors.New("a newer request took over the upload")
	// ErrInterrupted reports a body that could not be read to its end.
	ErrInterrupted = errors.New("the request ended early")
	// ErrBusy reports a merge that is still running. Ask again.
	ErrBusy = errors.New("the upload is still being merged")
	// ErrUnchecked reports that [Options.Check] gave no verdict. The bytes are kept
	// and it is called again, unless [Service.Create] has cancelled the upload.
	ErrUnchecked = errors.New("the file has arrived, but the application could not check it yet")
	// ErrUnfinished reports a download of what is not a finished file.
	ErrUnfinished = errors.New("the upload is not a finished file")
	// ErrDamaged reports a finished file that has been cut short or changed.
	ErrDamaged = errors.New("the stored file is no longer what was uploaded")
	// ErrForbidden reports a write to a concatenation, or the removal of a
	// finished file where that is not allowed.
	ErrForbidden = errors.New("not allowed")
	// ErrOtherBlobs reports nodes that share a store but not their blobs.
	ErrOtherBlobs = errors.New("nodes that share a store must share their blobs too, for instance on S3")
)

// ErrRefused is what [Options.Check] wraps to make an upload fail. The client
// is shown the error's text.
var ErrRefused = errors.New("the file was refused")

// An Error is one of the errors above, with a message for the client. If
// [Options.Check] returns one, its Message alone becomes the upload's Reason.
type Error struct {
	Kind    error
	Message string
}

func (e *Error) Error() string { return e.Kind.Error() + ": " + e.Message }

// Unwrap returns the Kind.
func (e *Error) Unwrap() error { return e.Kind }

func refuse(kind error, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func wrongOffset(r *record) error {
	return refuse(ErrOffset, "the upload is at offset %d", r.extents.prefix())
}

func wrongEnd(got, want int64) error {
	return refuse(ErrLength, "the body ends at offset %d, and should end at %d", got, want)
}
