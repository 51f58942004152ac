package inbox

import (
	"errors"
	"io"
)

const (
	// A signature can be checked only once the whole body is in memory, so anybody
	// can make us hold one. Bodies past smallBody therefore share largeBodyBudget
	// bytes. Payment notices are all smaller, and are never refused for lack of it.
	smallBody       = 64 << 10
	largeBodyBudget = 128 << 20
	firstRead       = 4 << 10
)

// readBody also returns how much of the budget it took, which the caller must
// release even after an error. The buffer doubles as bytes arrive, so a sender
// holds little more than it has sent, whatever length it declares.
func (in *Inbox) readBody(r io.Reader, declared, limit int64) (body []byte, taken int64, err error) {
	if declared > limit {
		return nil, 0, Refuse(CauseTooLarge, "the body has %d bytes, and the source's limit is %d", declared, limit)
	}
	most := limit
	if declared > 0 {
		most = declared
	}
	for err == nil && int64(len(body)) <= most {
		if len(body) == cap(body) {
			size := min(max(2*int64(len(body)), firstRead), most+1) // One more byte finds the end.
			if size > smallBody {
				if !in.largeBodies.TryAcquire(size - taken) {
					return nil, taken, Refuse(CauseOverloaded, "large bodies in progress already take %d MiB", largeBodyBudget>>20)
				}
				taken = size
			}
			body = append(make([]byte, 0, size), body...)
		}
		var n int
		n, err = r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	switch {
	case int64(len(body)) > most:
		return nil, taken, Refuse(CauseTooLarge, "the body is past the source's limit of %d bytes", limit)
	case !errors.Is(err, io.EOF):
		return nil, taken, Refuse(CauseMalformed, "the body did not arrive whole: %v", err)
	}
	return body, taken, nil
}
