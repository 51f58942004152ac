package admin

import (
	"context"
	"encoding/hex"
	"net/http"
	"path"

	"github.com/felixge/httpsnoop"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/language"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/upload"
)

const (
	// FilesPath is where the console's drop zone sends files.
	FilesPath = adminapi.Prefix + "files/"
	// ConsoleTenant owns those files.
	ConsoleTenant = "console"
)

var errNoUploads = &wire.Problem{Status: http.StatusNotFound, Code: wire.CodeNotFound, Detail: "this server takes no uploads; see [uploads] in the configuration"}

// takeFiles logs each upload that the drop zone starts.
func (a *API) takeFiles(w http.ResponseWriter, r *http.Request) {
	if a.Files == nil {
		errNoUploads.Write(w)
		return
	}
	if httpsnoop.CaptureMetrics(a.Files, w, r).Code == http.StatusCreated {
		a.audit(r, "upload", nil, "id", path.Base(w.Header().Get("Location")))
	}
}

func (a *API) listUploads(r *http.Request) (none adminapi.Page[adminapi.Upload], err error) {
	l, err := parseListing(r, convert(upload.States(), func(state upload.State) string { return string(state) })...)
	if err != nil {
		return none, err
	}
	tenant := r.URL.Query().Get("tenant")
	if tenant == "" && r.URL.Query().Has("tenant") { // A backend that has lost its user must not get everyone's.
		return none, badRequest("tenant cannot be empty; leave it out to list every tenant's uploads")
	}
	page, err := a.Uploads.List(r.Context(), upload.Filter{State: upload.State(l.state), Tenant: tenant, Cursor: l.cursor, Limit: l.limit})
	return pageOf(page.Uploads, page.Next, uploadOf), err
}

func (a *API) showUpload(r *http.Request) (adminapi.Upload, error) {
	found, err := a.Uploads.Inspect(r.Context(), r.PathValue("id"))
	return uploadOf(found), err
}

func (a *API) cancelUpload(r *http.Request) (adminapi.Done, error) {
	_, err := a.Uploads.Cancel(r.Context(), r.PathValue("id"))
	return a.act(r, "cancel", err)
}

// findUploads takes a file's name, an upload's id, or its URL.
func (a *API) findUploads(ctx context.Context, text string) ([]adminapi.Upload, error) {
	named, err := a.Uploads.List(ctx, upload.Filter{Name: text, Limit: defaultPage})
	if err != nil {
		return nil, err
	}
	found, err := addByID(ctx, named.Uploads, func(u upload.Upload) string { return u.ID }, a.Uploads.Inspect, path.Base(text))
	return convert(found, uploadOf), err
}

func (a *API) uploadsIn(states ...upload.State) counter {
	return func(ctx context.Context) (total int, err error) {
		for _, state := range states {
			count, err := a.Uploads.Count(ctx, state, maxCount)
			if err != nil {
				return 0, err
			}
			total += count
		}
		return min(total, maxCount), nil
	}
}

func (a *API) uploadConcerns(ctx context.Context) ([]concern, error) {
	count, err := a.Uploads.CountFaults(ctx, maxCount)
	if count == 0 {
		return nil, err
	}
	title := language.Say("{0} failed upload|{0} failed uploads", count)
	if count >= maxCount {
		title = language.Say("At least {0}", title)
	}
	return []concern{{kind: "failed-uploads", title: title, advice: language.Say("Each shows its cause. Files that your application refused are not counted here.")}}, err
}

func uploadOf(u upload.Upload) adminapi.Upload {
	shown := adminapi.Upload{
		ID: u.ID, Name: u.Metadata.FileName(), State: string(u.State), Tenant: u.Tenant, Received: u.Received, Partial: u.Partial,
		Metadata: u.Metadata.Map(), SHA256: hex.EncodeToString(u.SHA256), Cause: u.Reason,
		Created: u.Created.UTC(), Updated: u.Changed.UTC(), Expires: u.Expires.UTC(),
	}
	if u.Size != upload.UnknownSize {
		shown.Size = &u.Size
	}
	if u.State == upload.Completed && !u.Partial {
		shown.Event = upload.EventID(u.ID)
	}
	return shown
}
