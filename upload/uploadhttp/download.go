package uploadhttp

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/protocol"
)

// shortDownload is how long a download may take and still outlast [Handler.Interrupt].
const shortDownload = time.Second

// passiveTypes can hold no script, so a download that claims one may be shown in a page.
var passiveTypes = []string{
	"image/avif", "image/gif", "image/jpeg", "image/png", "image/webp",
	"audio/aac", "audio/flac", "audio/mp4", "audio/mpeg", "audio/ogg", "audio/wav", "audio/webm",
	"video/mp4", "video/ogg", "video/quicktime", "video/webm",
}

// maxRedirectLife bounds a link to the blobs, which nothing can revoke.
const maxRedirectLife = time.Hour

func (x *exchange) download() error {
	if x.options.NoDownloads {
		return x.wrongMethod("HEAD, PATCH, DELETE")
	}
	inline := x.ticket.isLink()
	switch disposition := x.r.URL.Query().Get("disposition"); disposition {
	case "":
	case "inline", "attachment":
		inline = disposition == "inline"
	default:
		return badRequest(`disposition is "inline" or "attachment", not %.20q`, disposition)
	}
	if x.ticket.isLink() && x.options.RedirectDownloads && x.r.Method == http.MethodGet {
		redirected, err := x.redirect(inline)
		if redirected || err != nil {
			return err
		}
	}
	file, u, err := x.uploads.Open(x.r.Context(), x.tenant, x.id)
	if err != nil {
		return err
	}
	defer file.Close()
	if !x.isUploader() {
		x.set("Cache-Control", "private, no-cache")
	}
	ServeFile(x.w, x.r, u, interruptible{file, x.stopping, time.Now()}, inline)
	return nil
}

// redirect sends the client to the blobs, for no longer than its ticket lasts.
func (x *exchange) redirect(inline bool) (redirected bool, err error) {
	link, err := x.uploads.Link(x.r.Context(), x.tenant, x.id, func(u upload.Upload) blob.LinkOptions {
		options := blob.LinkOptions{Lifetime: min(max(time.Until(x.ticket.Expires), time.Second), maxRedirectLife)}
		options.ContentType, options.ContentDisposition = presentation(u, inline)
		return options
	})
	if link == "" || err != nil {
		return false, err
	}
	x.set("Location", link)
	x.set("Referrer-Policy", "no-referrer")
	x.w.WriteHeader(http.StatusFound)
	return true, nil
}

// ServeFile sends a file from [upload.Service.Open] as the handler does: with
// ranges and its hash, and so that it can run no script. inline lets a browser show
// it, if it is of a common bitmap, audio or video type.
func ServeFile(w http.ResponseWriter, r *http.Request, u upload.Upload, file io.ReadSeeker, inline bool) {
	header := w.Header()
	contentType, disposition := presentation(u, inline)
	header.Set("Content-Type", contentType)
	header.Set("Content-Disposition", disposition)
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	if strings.HasPrefix(disposition, "inline") {
		// A browser shows media in a page of its own making, which must be let load them.
		header.Set("Content-Security-Policy", "default-src 'none'; media-src 'self'; style-src 'unsafe-inline'; sandbox allow-same-origin")
	}
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer") // The URL may hold a ticket.
	header.Set("Etag", `"`+hex.EncodeToString(u.SHA256)+`"`)
	header.Set(protocol.HeaderReprDigest, protocol.FormatDigest(u.SHA256))
	http.ServeContent(w, r, "", u.Changed, file)
}

// presentation returns a download's Content-Type and Content-Disposition.
func presentation(u upload.Upload, inline bool) (contentType, disposition string) {
	contentType, disposition = u.Metadata.MediaType(), "attachment"
	if !slices.Contains(passiveTypes, contentType) {
		contentType = "application/octet-stream"
	} else if inline {
		disposition = "inline"
	}
	return contentType, mime.FormatMediaType(disposition, map[string]string{"filename": cmp.Or(u.Metadata.FileName(), u.ID)})
}

// An interruptible file ends a download that would hold up a stop.
type interruptible struct {
	io.ReadSeeker
	stopping context.Context
	began    time.Time
}

func (f interruptible) Read(buffer []byte) (int, error) {
	if err := f.stopping.Err(); err != nil && time.Since(f.began) > shortDownload {
		return 0, err
	}
	return f.ReadSeeker.Read(buffer)
}
