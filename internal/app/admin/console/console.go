// Package console serves the operator's web pages from the binary. They are
// plain ES modules and style sheets, hold no data, and call the admin API. They need
// a browser from mid-2024 or later, and are tested in Chromium.
//
// A visible page refreshes every four seconds, unless reading it took many calls. It is
// marked as stale when the server does not answer within 8 seconds. A list of over 2,000
// events is added up only if it has a first day, or on request.
//
// A dropped file goes in 8 MiB pieces. Dropping it again resumes it, even after a reload,
// since it is recognised by its name, size and time of change. Folders are refused.
package console

import (
	"bytes"
	"embed"
	"net/http"
	"path"
	"time"

	"github.com/onceward/onceward/internal/app/admin/language"
)

//go:embed files
var files embed.FS

// policy allows only the console's own files, and no markup made from strings.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes overrides the system's table, which on Windows may call a script
// plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".json": "application/json",
	".svg":  "image/svg+xml",
}

// Register adds the page at / and its files under /console/.
func Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, "index.html") })
	mux.HandleFunc("GET /console/{name...}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, r.PathValue("name")) })
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	content, err := files.ReadFile("files/" + name)
	if name == "zh-CN.json" {
		content, err = language.ChineseCatalogue, nil
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("Cache-Control", "no-cache")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
