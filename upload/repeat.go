package upload

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// appendOrResend appends a body, or takes it as the last request sent again.
//
// iOS's background transfers answer a broken connection by sending the very same
// request, at an offset that is out of date by then. That can be told from a confused
// client: it covers just the span that the broken request did, with the same bytes.
func (t *transfer) appendOrResend(ctx context.Context, r *record, offset, size int64, body Body) (*record, error) {
	if body.End == AtLength && body.Size > 0 { // The IETF draft demands a refusal.
		body.span = span{offset, offset + body.Size}
	}
	r, unread, err := t.append(ctx, r, offset, size, body, resumeWait)
	if !errors.Is(err, ErrOffset) || !unread || body.span == (span{}) || body.span != r.brokenSpan {
		return r, err
	}
	r, err = t.repeatBody(ctx, r, offset, body, resumeWait)
	if errors.Is(err, ErrMismatch) {
		err = wrongOffset(r)
	}
	return r, err
}

// repeatBody compares a body that was sent before with the stored bytes from offset
// on, and appends what goes beyond them.
func (t *transfer) repeatBody(ctx context.Context, r *record, offset int64, body Body, maxWait time.Duration) (*record, error) {
	for {
		stored := r.extents.prefix()
		reached, err := t.compare(ctx, r, offset, stored, body)
		if errors.Is(err, errDiffers) {
			return r, refuse(ErrMismatch, "it was first used with other data")
		}
		if err != nil {
			return r, err
		}
		if body.Size != UnknownSize {
			body.Size -= reached - offset
		}
		offset = reached
		if !r.open() || reached < stored || body.Size == 0 && body.End != WithBody && r.size != stored {
			err := expectEnd(body)
			if errors.Is(err, ErrTooLarge) || err == nil && body.End == WithBody && reached < stored {
				err = refuse(ErrMismatch, "it was first used with another length")
			}
			return r, err
		}
		var unread bool
		r, unread, err = t.append(ctx, r, offset, UnknownSize, body, maxWait)
		// The first request may still have been running. If it got further, compare that too.
		if !errors.Is(err, ErrOffset) || !unread {
			return r, err
		}
	}
}

// compareLateMetadata checks the fields that came after a repeat's bytes, which its
// fingerprint could not cover.
func compareLateMetadata(r *record, early Metadata, body Body) error {
	if body.LateMetadata == nil || maps.Equal(r.metadata.Map(), slices.Concat(early, body.LateMetadata()).Map()) {
		return nil
	}
	return refuse(ErrMismatch, "it was first used with other metadata")
}
