package uploadhttp_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/protocol"
	"github.com/onceward/onceward/upload/internal/uploadtest"
	"github.com/onceward/onceward/upload/uploadhttp"
)

const formType = "Content-Type: multipart/form-data; boundary=B0und"

type formPart struct {
	headers string
	body    []byte
}

func field(name, value string) formPart {
	return formPart{`Content-Disposition: form-data; name="` + name + `"`, []byte(value)}
}

func file(name string, data []byte) formPart {
	return formPart{`Content-Disposition: form-data; name="file"; filename="` + name + "\"\r\nContent-Type: image/png", data}
}

func encodeForm(parts ...formPart) (form []byte) {
	for _, part := range parts {
		form = fmt.Appendf(form, "--B0und\r\n%s\r\n\r\n%s\r\n", part.headers, part.body)
	}
	return append(form, "--B0und--\r\n"...)
}

func (s *site) postForm(parts []formPart, lines ...string) reply {
	s.t.Helper()
	return s.do("POST", "/files/", encodeForm(parts...), append(lines, formType)...)
}

func TestFormMakesAFileWithItsFieldsAsMetadata(t *testing.T) {
	s := open(t)
	for i, size := range []int{0, 10, 3 << 20} {
		data := content(1, size)
		got := s.postForm([]formPart{field("album", "夏天"), file("照片 1.png", data), field("title", "after")},
			"Upload-Draft-Interop-Version: 6", "Upload-Complete: ?1").want(201, "Content-Type: application/json")
		var status protocol.Status
		if err := json.Unmarshal(got.body, &status); err != nil || status.State != "completed" || got.location() != "/files/"+status.ID ||
			status.SHA256 != fmt.Sprintf("%x", uploadtest.Sum(data)) {
			t.Fatalf("got %s at %s, %v", got.body, got.location(), err)
		}
		s.wantFile(got.location(), data)
		s.WantTotals(i+1, i+1)
	}
	want := map[string]string{"album": "夏天", "filename": "照片 1.png", "filetype": "image/png", "title": "after"}
	for _, event := range s.Events.All() {
		if !maps.Equal(event.Metadata, want) {
			t.Errorf("the metadata is %v", event.Metadata)
		}
	}
	// A mini-program's file has a temporary name, so it sends the real one as a field.
	url := s.postForm([]formPart{field("filename", "real.png"), file("tmp_1a2b", nil)}).want(201).location()
	s.do("GET", url, nil).want(200, "Content-Disposition: attachment; filename=real.png")
}

func TestKeyedFormMakesOneFileThroughABreakAndRepeats(t *testing.T) {
	const key = "Idempotency-Key: k"
	s, data := open(t), content(1, 200_000)
	parts := []formPart{file("a", data), field("title", "t")}
	form := encodeForm(parts...)
	for _, cut := range []int{100_000, len(form) - 5} {
		request, recorder := s.request("POST", "/files/", io.MultiReader(bytes.NewReader(form[:cut]), iotest.ErrReader(io.ErrUnexpectedEOF)), formType, key), httptest.NewRecorder()
		request.ContentLength = int64(len(form))
		s.handler.ServeHTTP(recorder, request)
		if recorder.Code != http.StatusConflict || len(s.Events.All()) > 0 {
			t.Fatalf("a form cut at %d got %d %s", cut, recorder.Code, recorder.Body)
		}
	}
	url := s.postForm(parts, key).want(201).location()
	otherBoundary := bytes.ReplaceAll(form, []byte("B0und"), []byte("other"))
	s.do("POST", "/files/", otherBoundary, key, "Content-Type: multipart/form-data; boundary=other").want(201, "Location: "+url, "Idempotent-Replayed: true")
	for _, other := range [][]formPart{
		{file("a", content(2, 200_000)), parts[1]}, {file("a", data[1:]), parts[1]}, {file("a", data[:100]), parts[1]},
		{file("b", data), parts[1]}, {parts[0], field("title", "u")},
		{parts[0]}, {parts[0], parts[1], field("note", "")},
	} {
		s.postForm(other, key).refused(422, "request-mismatch")
	}
	s.wantFile(url, data)
	s.WantTotals(1, 1)
}

func TestBadFormIsRefusedForItsCauseAndLeavesNothing(t *testing.T) {
	s, a := open(t), file("a", content(1, 10_000))
	whole, long := encodeForm(a), strings.Repeat("v", 200<<10)
	for _, test := range []struct {
		cause string
		form  []byte
	}{
		{"no file", encodeForm(field("a", "b"))},
		{"no file", encodeForm(file("", nil))},
		{"one file", encodeForm(a, a)},
		{"twice", encodeForm(field("tag", "a"), field("tag", "b"), a)},
		{"twice", encodeForm(a, field("filetype", "text/html"))},
		{"no space", encodeForm(field("a b", ""), a)},
		{"beside its file", encodeForm(field("a", long), a)},
		{"beside its file", encodeForm(a, field("a", long))},
		{"may have 16384", encodeForm(a, field("a", long[:20_000]))},
		{"Transfer-Encoding", encodeForm(formPart{a.headers + "\r\nContent-Transfer-Encoding: base64", []byte("YQ==")})},
		{"closing boundary", whole[:5000]},
		{"closing boundary", whole[:len(whole)-len("--\r\n")]},
		{"boundary", []byte("just text")},
	} {
		s.do("POST", "/files/", test.form, formType).refused(400, "bad-request").says(test.cause)
	}
	s.do("POST", "/files/", whole, "Content-Type: multipart/form-data").refused(400, "bad-request").says("boundary")
	s.postForm([]formPart{a}, digest("Content-Digest", a.body)).refused(400, "checksum-mismatch")
	s.postForm([]formPart{a}, digest("Repr-Digest", whole)).refused(422, "upload-failed")
	s.WantTotals(0, 0)
	s.postForm([]formPart{a}, digest("Content-Digest", whole), digest("Repr-Digest", a.body)).want(201)
}

func TestAuthorizerSeesEveryFieldAndNoOtherSiteCanUseItsCookies(t *testing.T) {
	s := serve(t, uploadtest.New(t, upload.Options{}), uploadhttp.Options{
		Origins: []string{"https://app.example.com"},
		Authorize: func(r uploadhttp.Request) (string, error) {
			if r.Metadata.Get("album") == "not mine" {
				return "", uploadhttp.ErrDenied
			}
			return "acme", nil
		},
	})
	a := file("a", []byte("a"))
	s.postForm([]formPart{field("album", "not mine"), a}).want(403)
	s.postForm([]formPart{a, field("album", "not mine")}).want(403)
	s.postForm([]formPart{a}, "Sec-Fetch-Site: cross-site", "Origin: https://example.org").want(403)
	s.WantTotals(0, 0)
	s.postForm([]formPart{a}, "Sec-Fetch-Site: cross-site", "Origin: https://app.example.com").want(201)
	s.postForm([]formPart{a, field("album", "mine")}, "Sec-Fetch-Site: same-origin").want(201)
}

func TestFormThatCannotFitIsRefusedUnreadAndOneThatJustFitsIsTaken(t *testing.T) {
	const room = 2 << 20
	s := serve(t, uploadtest.New(t, upload.Options{MaxStored: room, MaxUnfinished: room}), uploadhttp.Options{Anonymous: true})
	s.postForm([]formPart{file("a", content(1, room+1))}).refused(429, "quota-exceeded")
	s.postForm([]formPart{file("a", content(1, room))}).want(201)

	form := bytes.NewReader(encodeForm(file("a", content(1, 1<<20))))
	request, recorder := s.request("POST", "/files/", form, formType), httptest.NewRecorder()
	s.handler.ServeHTTP(recorder, request)
	if read := form.Size() - int64(form.Len()); recorder.Code != http.StatusTooManyRequests || read > 10_000 {
		t.Errorf("got %d after %d bytes", recorder.Code, read)
	}
	s.WantTotals(1, 1)
}

// FuzzForm holds every form that is taken to what the standard library reads in it.
func FuzzForm(f *testing.F) {
	f.Add(encodeForm(field("a", "b"), file("c", []byte("\r\n--B0un")), field("d", "")))
	f.Add(encodeForm(file("a", nil), file("b", nil)))
	f.Add([]byte("--B0und\n\n--B0und--"))
	node := uploadtest.New(f, upload.Options{})
	handler, err := uploadhttp.New(node.Service, uploadhttp.Options{Anonymous: true})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, form []byte) {
		request, recorder := httptest.NewRequest(http.MethodPost, "/files/", bytes.NewReader(form)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "multipart/form-data; boundary=B0und")
		handler.ServeHTTP(recorder, request)
		if recorder.Code == http.StatusBadRequest {
			return
		}
		parsed, err := multipart.NewReader(bytes.NewReader(form), "B0und").ReadForm(1 << 30)
		if err != nil || recorder.Code != http.StatusCreated {
			t.Fatalf("got %d %s for a form that reads with %v", recorder.Code, recorder.Body, err)
		}
		stored, u, err := node.Open(t.Context(), uploadhttp.AnonymousTenant, path.Base(recorder.Header().Get("Location")))
		if err != nil {
			t.Fatal(err)
		}
		defer stored.Close()
		for _, header := range slices.Concat(slices.Collect(maps.Values(parsed.File))...) {
			sent, _ := header.Open()
			if data, _ := io.ReadAll(sent); !bytes.Equal(uploadtest.Sum(data), u.SHA256) {
				t.Errorf("the file is not %q", data)
			}
		}
		for name, values := range parsed.Value {
			if len(values) != 1 || u.Metadata.Get(name) != values[0] {
				t.Errorf("the field %q is %q, and was stored as %q", name, values, u.Metadata.Get(name))
			}
		}
	})
}
