package admin_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
)

func TestABackendListsReadsAndDeletesOnlyTheNamedTenantsFiles(t *testing.T) {
	s := openShop(t)
	half, whole := s.startUpload("half.txt", 10, "12345"), s.startUpload("Résumé.txt", 5, "12345")
	count := func(path string) int { return len(get[adminapi.Page[adminapi.Upload]](s, path).Items) }
	for path, want := range map[string]int{
		"uploads?tenant=acme": 2, "uploads?tenant=acme&state=uploading": 1, "uploads?tenant=rival": 0,
		"tenants/acme/files": 1, "tenants/rival/files": 0,
	} {
		equal(t, path, count(path), want)
	}
	s.expect(http.StatusBadRequest, "GET", "uploads?tenant=", "")
	equal(t, "the file found by name", get[adminapi.Found](s, "search?q="+url.QueryEscape("résumé.TXT")).Uploads[0].ID, whole)

	equal(t, "the file", s.expect(http.StatusOK, "GET", "tenants/acme/files/"+whole, ""), "12345")
	s.expect(http.StatusConflict, "GET", "tenants/acme/files/"+half, "")
	s.expect(http.StatusNotFound, "GET", "tenants/rival/files/"+whole, "")
	s.expect(http.StatusNotFound, "DELETE", "tenants/rival/files/"+whole, "")
	for range 2 {
		s.expect(http.StatusOK, "DELETE", "tenants/acme/files/"+whole, "")
	}
	s.expect(http.StatusNotFound, "GET", "tenants/acme/files/"+whole, "")
	equal(t, "files left", count("tenants/acme/files"), 0)
}

func TestAFileThatTheApplicationRefusesNeedsNoAttention(t *testing.T) {
	checker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnsupportedMediaType) }))
	defer checker.Close()
	s := openShop(t, func(options *harness.Options) {
		options.Config = strings.Replace(options.Config, "[uploads]\n", fmt.Sprintf("[uploads]\ncheck_url = %q\n", checker.URL), 1)
	})
	concern := func() (title string) {
		for _, c := range get[adminapi.Overview](s, "overview").Attention {
			if c.Kind == "failed-uploads" {
				title = c.Title
			}
		}
		return title
	}
	refused := s.startUpload("virus.exe", 5, "12345")
	equal(t, "the refused upload", get[adminapi.Upload](s, "uploads/"+refused).State, "failed")
	equal(t, "the concern after a refusal", concern(), "")
	s.startUpload("corrupt.zip", 5, "12345", "Repr-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(make([]byte, sha256.Size))+":")
	equal(t, "the concern after a wrong digest", concern(), "1 failed upload")
}
