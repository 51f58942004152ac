package uploadhttp_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"path"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/testkit/testdisk"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
	"github.com/onceward/onceward/upload/uploadhttp"
)

const interop6 = "Upload-Draft-Interop-Version: 6"

func TestDraftCompletesOnlyWhenTold(t *testing.T) {
	for _, version := range []string{"5", "6"} {
		s, data, interop := open(t), content(1, 100), "Upload-Draft-Interop-Version: "+version
		url := s.do("POST", "/files/", data[:10], interop, "Upload-Complete: ?0", "Upload-Length: 100").
			want(201, interop, "Upload-Offset: 10", "Upload-Complete: ?0", "Tus-Resumable").location()
		s.do("PATCH", url, data, interop, partial, "Upload-Offset: 0").want(409, "Upload-Offset: 10")
		s.do("PATCH", url, data[10:20], interop, partial, "Upload-Offset: 10", "Upload-Complete: ?1").want(400)
		s.do("PATCH", url, data[10:], interop, partial, "Upload-Offset: 10", "Upload-Complete: ?0").want(201, "Upload-Complete: ?0")
		s.do("HEAD", url, nil, interop).want(204, "Upload-Offset: 100", "Upload-Complete: ?0")
		s.do("GET", url, nil).want(409)
		s.do("PATCH", url, nil, interop, partial, "Upload-Offset: 100", "Upload-Complete: ?1").want(200, "Upload-Complete: ?1")
		s.do("PATCH", url, data, interop, partial, "Upload-Offset: 100", "Upload-Complete: ?1").want(400)
		s.wantFile(url, data)
	}
}

// postWithInterim also returns the Location of a 104 in the request's interop version.
func (s *site) postWithInterim(body io.Reader, lines ...string) (r reply, announced string) {
	const interop = "Upload-Draft-Interop-Version"
	request := s.request("POST", "/files/", body, lines...)
	r = s.send(request.WithContext(httptrace.WithClientTrace(s.t.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(code int, header textproto.MIMEHeader) error {
			if code == 104 {
				announced = header.Get("Location")
			}
			if header.Get(interop) != request.Header.Get(interop) {
				s.t.Errorf("an interim reply has the version %q", header.Get(interop))
			}
			return nil
		},
	})))
	return r, announced
}

func TestDraftAnnouncesItsLocationBeforeTheBody(t *testing.T) {
	s, data := open(t), content(1, 100)
	lines := []string{
		interop6, "Upload-Complete: ?1", "Idempotency-Key: k",
		"Content-Type: image/png", `Content-Disposition: attachment; filename="a.png"`,
	}
	post := s.postWithInterim
	created, url := post(iotest.HalfReader(bytes.NewReader(data)), lines...)
	created.want(201, "Location: "+url, "Upload-Complete: ?1", "Upload-Offset: 100")
	s.do("GET", url, nil).want(200, "Content-Type: image/png", "Content-Disposition: attachment; filename=a.png")

	repeated, announced := post(iotest.HalfReader(bytes.NewReader(data)), append(lines, "X-Forwarded-Proto: https")...)
	repeated.want(201, "Location: "+url)
	if announced != "" {
		t.Error("the interim reply went through a proxy")
	}
	for _, other := range [][]byte{data[:99], append(bytes.Clone(data), 0)} {
		refused, _ := post(iotest.HalfReader(bytes.NewReader(other)), lines...)
		refused.refused(422, "request-mismatch")
	}
	s.wantFile(url, data)

	if empty, announced := post(nil, interop6, "Upload-Complete: ?0"); announced != empty.want(201).location() {
		t.Errorf("a creation with no body announced %q", announced)
	}
}

func TestEveryInteropVersionIsServedInItsOwnWords(t *testing.T) {
	s, data := open(t), content(1, 100)
	for version := 3; version <= 9; version++ {
		interop, more, last, appended := fmt.Sprint("Upload-Draft-Interop-Version: ", version), "Upload-Complete: ?0", "Upload-Complete: ?1", 201
		if version == 3 {
			more, last = "Upload-Incomplete: ?1", "Upload-Incomplete: ?0"
		} else if version >= 7 {
			appended = 204
		}
		created, announced := s.postWithInterim(bytes.NewReader(data[:10]), interop, more)
		url := created.want(201, interop, more, "Upload-Offset: 10", "Location: "+announced).location()
		s.do("PATCH", url, data[10:20], interop, partial, more, "Upload-Offset: 10").want(appended, more, "Upload-Offset: 20")
		s.do("HEAD", url, nil, interop).want(204, more, "Upload-Offset: 20")
		s.do("PATCH", url, data[20:], interop, partial, last, "Upload-Offset: 20").want(200, last)
		s.wantFile(url, data)
	}
}

func TestUnknownInteropVersionGetsAnOrdinaryUploadWithNoInterimReply(t *testing.T) {
	s, data := open(t), content(1, 100)
	for _, lines := range [][]string{
		{"Upload-Draft-Interop-Version: 99", "Upload-Complete: ?1"},
		{"Upload-Draft-Interop-Version: 2"},
		{"Upload-Complete: ?1"},
	} {
		created, announced := s.postWithInterim(bytes.NewReader(data), lines...)
		s.wantFile(created.want(201, "Upload-Draft-Interop-Version").location(), data)
		if announced != "" {
			t.Errorf("%q got a 104", lines)
		}
	}
	s.do("POST", "/files/", data, "Upload-Draft-Interop-Version: 2", "Upload-Incomplete: ?1").want(201, "Upload-Complete: ?0")
}

func TestDraftRefusalsAreTheDrafts(t *testing.T) {
	const more, interop9 = "Upload-Complete: ?0", "Upload-Draft-Interop-Version: 9"
	s, data := open(t), content(1, 100)
	url := s.do("POST", "/files/", data[:10], interop6, more, "Upload-Length: 50").want(201).location()
	for _, line := range []string{"Upload-Offset: 10", more, "Upload-Length: 50"} {
		s.do("HEAD", url, nil, interop6, line).want(400)
	}
	s.do("DELETE", url, nil, interop6, more).want(400)
	s.do("PATCH", url, data, interop6, partial, more, "Upload-Offset: 10").want(400, "Upload-Offset: 10")
	s.do("PATCH", url, data[:5], interop6, partial, more, "Upload-Offset: 7").want(409, "Upload-Offset: 10").
		says(`"type":"https://iana.org/assignments/http-problem-types#mismatching-upload-offset","expected-offset":10,"provided-offset":7`)

	s.do("PATCH", url, data[:5], interop9, partial, "Upload-Offset: 10").want(400, more).says("Upload-Complete")
	s.do("PATCH", url, data, interop9, partial, more, "Upload-Offset: 10").want(400, more).says("#inconsistent-upload-length")
	s.do("HEAD", url, nil, interop9).want(410)
	s.do("HEAD", url, nil, interop6).want(404)
}

func TestDraftWithAllItsBytesWaitsToBeToldForAsLongAsItLives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memstore.New()
		t.Cleanup(func() { st.Close() })
		node := uploadtest.On(t, st, uploadtest.OnDisk(t, testdisk.New()), upload.Options{ExpireAfter: 10 * time.Minute}).Start()
		handler, _ := uploadhttp.New(node.Service, uploadhttp.Options{Anonymous: true})
		request, recorder := httptest.NewRequest(http.MethodPost, "/files/", strings.NewReader("all")), httptest.NewRecorder()
		request.Header = http.Header{"Upload-Draft-Interop-Version": {"6"}, "Upload-Complete": {"?0"}, "Upload-Length": {"3"}, "Via": {"a proxy"}}
		handler.ServeHTTP(recorder, request)
		id := path.Base(recorder.Header().Get("Location"))
		time.Sleep(9 * time.Minute)
		if u, err := node.Resume(t.Context(), uploadhttp.AnonymousTenant, id, upload.AtLength); u.State != upload.Uploading || u.Offset != 3 {
			t.Fatalf("got %+v, %v", u, err)
		}
		time.Sleep(2 * time.Minute) // Its client may have taken the full offset for success.
		node.WantFile(id, []byte("all"))
	})
}
