package uploadhttp_test

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/onceward/onceward/internal/testkit/testdisk"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/teststore"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
	"github.com/onceward/onceward/upload/uploadhttp"
)

func TestTusFromCreationToTermination(t *testing.T) {
	s, data := open(t), content(1, 100)
	if listed := s.do("OPTIONS", "/files", nil).want(204, "Tus-Version: 1.0.0").header.Get("Tus-Extension"); strings.Count(listed, ",") != 7 {
		t.Errorf("the extensions are %s", listed)
	}
	const metadata = "Upload-Metadata: name 5paH5Lu2,flag"
	created := s.do("POST", "/files", data[:10], tus, octets, metadata, "Upload-Defer-Length: 1").want(201, tus, "Upload-Offset: 10")
	if expires, err := http.ParseTime(created.header.Get("Upload-Expires")); err != nil || time.Until(expires) < 23*time.Hour {
		t.Errorf("expires %s, %v", expires, err)
	}
	url := created.location()
	s.do("HEAD", url, nil, tus).want(200, metadata, "Upload-Offset: 10", "Upload-Defer-Length: 1", "Upload-Length", "Cache-Control: no-store")
	s.do("PATCH", url, data, tus, octets, "Upload-Offset: 0").refused(409, "offset-mismatch", "Upload-Offset: 10")
	s.do("POST", url, data[10:50], tus, octets, "X-HTTP-Method-Override: PATCH", "Upload-Offset: 10", "Upload-Length: 100").want(204, "Upload-Offset: 50")
	s.do("PATCH", url, data, tus, octets, "Upload-Offset: 50").refused(413, "upload-too-large")
	s.do("PATCH", url, data[50:], tus, octets, "Upload-Offset: 50").want(204, "Upload-Offset: 100", "Upload-Expires", digest("Repr-Digest", data))
	s.do("HEAD", url, nil, tus).want(200, "Upload-Offset: 100", "Upload-Length: 100")
	s.do("DELETE", url, nil, tus).refused(403, "forbidden")
	s.wantFile(url, data)

	s.wantFile(s.create("Upload-Length: 0"), nil)
	url = s.create("Upload-Length: 5")
	s.do("DELETE", url, nil, tus).want(204)
	s.do("HEAD", url, nil, tus).want(410)
	s.WantTotals(2, 2)
}

func TestBadRequestsNameTheirCauseAndChangeNothing(t *testing.T) {
	s := open(t)
	for cause, lines := range map[string][]string{
		"give the file's length": nil,
		"whole number":           {"Upload-Length: -1"},
		`\"1,2\"`:                {"Upload-Length: 1", "Upload-Length: 2"},
		"instead of":             {"Upload-Length: 1", "Upload-Defer-Length: 1"},
		"not base64":             {"Upload-Length: 1", "Upload-Metadata: name a.txt"},
		"at least 1":             {"Upload-Length: 1", "Upload-Chunk-Size: 0"},
		"need the file's length": {"Upload-Defer-Length: 1", "Upload-Chunk-Size: 1"},
		"URLs of parts":          {"Upload-Concat: final;"},
		"sha-256 digest":         {"Upload-Length: 1", "Repr-Digest: crc32c=:AAAAAA==:"},
		"algorithm":              {"Upload-Length: 1", octets, "Upload-Checksum: rot13 AAAA"},
		"1 to 255":               {"Upload-Length: 1", "Idempotency-Key: " + strings.Repeat("k", 256)},
	} {
		s.do("POST", "/files/", nil, append(lines, tus)...).want(400).says(cause)
	}
	s.do("POST", "/files/", nil, "Upload-Length: 1").refused(412, "unsupported-version", "Tus-Version: 1.0.0")
	s.do("POST", "/files/", nil, tus, "Upload-Length: 9223372036854775807").refused(413, "upload-too-large")
	s.do("POST", "/files/", []byte("ab"), tus, octets, "Upload-Length: 1").refused(413, "upload-too-large")
	s.do("POST", "/files/", []byte("a"), tus, "Upload-Length: 1").refused(415, "unsupported-media-type")
	s.do("POST", "/files/", []byte("a"), tus, octets, "Upload-Length: 1", "Content-Encoding: gzip").want(415)
	s.do("GET", "/files/", nil).want(405, "Allow: POST, OPTIONS")
	for _, target := range []string{"/elsewhere", "/files/..%2Fstore", "/files/.onceward-id", "/files/" + strings.Repeat("a", 48)} {
		s.do("GET", target, nil).refused(404, "not-found")
	}
	if count, err := s.Count(t.Context(), "", 1); count != 0 || err != nil {
		t.Errorf("%d uploads exist, %v", count, err)
	}

	url := s.create("Upload-Length: 1")
	s.do("PATCH", url, []byte("a"), "Tus-Resumable: 0.2.2", octets, "Upload-Offset: 0").want(412)
	s.do("PATCH", url, []byte("a"), tus, "Upload-Offset: 0").want(415)
	s.do("PATCH", url, []byte("a"), tus, octets).want(400)
	s.do("PUT", url+"/chunks/0", []byte("a")).want(400).says("without a chunk size")
	s.WantTotals(0, 0)
}

func TestFlippedBitIsRefusedAndNotRecorded(t *testing.T) {
	s, data := open(t), content(1, 1000)
	sum, flipped := sha1.Sum(data), bytes.Clone(data)
	flipped[999] ^= 1
	checksum := "sha1 " + base64.StdEncoding.EncodeToString(sum[:])
	url := s.create("Upload-Length: 1000")
	s.do("PATCH", url, flipped, tus, octets, "Upload-Offset: 0", "Upload-Checksum: "+checksum).refused(460, "checksum-mismatch")
	s.do("PATCH", url, flipped, tus, octets, "Upload-Offset: 0", digest("Content-Digest", data)).refused(400, "checksum-mismatch")
	s.do("POST", "/files/", flipped, tus, octets, "Upload-Length: 1000", "Upload-Checksum: "+checksum).want(460, "Location")

	trailed := func(data []byte) reply {
		request := s.request("PATCH", url, iotest.HalfReader(bytes.NewReader(data)), tus, octets, "Upload-Offset: 0")
		request.Trailer = http.Header{"Upload-Checksum": {checksum}}
		return s.send(request)
	}
	trailed(flipped).want(460)
	s.do("HEAD", url, nil, tus).want(200, "Upload-Offset: 0")
	trailed(data).want(204)
	s.wantFile(url, data)
	s.WantTotals(1, 1)
}

func TestFinishedFileIsFoundAgainWithNoBytesSent(t *testing.T) {
	s, data := open(t), content(1, 1000)
	lines := []string{tus, octets, "Upload-Length: 1000", `Idempotency-Key: "k"`, digest("Repr-Digest", data)}
	url := s.do("POST", "/files/", data, lines...).want(201, "Idempotent-Replayed").location()
	found := []string{"Location: " + url, "Upload-Offset: 1000", "Idempotent-Replayed: true"}
	s.do("POST", "/files/", nil, append(lines, "Upload-Chunk-Size: 100")...).want(201, found...)
	s.do("POST", "/files/", content(2, 1000), lines...).refused(422, "request-mismatch")

	request := s.request("POST", "/files/", iotest.ErrReader(io.ErrClosedPipe), append(lines, "Expect: 100-continue")...)
	request.ContentLength = 1000
	s.server.Client().Transport.(*http.Transport).ExpectContinueTimeout = testenv.Patience
	s.send(request).want(201, found...)
	s.WantTotals(1, 1)
}

func TestConcatenationOverHTTP(t *testing.T) {
	s := open(t)
	part := s.do("POST", "/files/", []byte("ab"), tus, octets, "Upload-Length: 2", "Upload-Concat: partial").want(201).location()
	s.do("HEAD", part, nil, tus).want(200, "Upload-Concat: partial")
	s.do("GET", part, nil).refused(409, "upload-unfinished")
	final := s.create("Upload-Concat: final;https://example.com" + part + " " + part)
	s.do("HEAD", final, nil, tus).want(200, "Upload-Offset: 4", "Upload-Length: 4", "Upload-Concat: final;https://example.com"+part+" "+part)
	s.do("PATCH", final, nil, tus, octets, "Upload-Offset: 4").want(403)
	s.wantFile(final, []byte("abab"))
}

func TestNumberedChunks(t *testing.T) {
	s, data := open(t), content(1, 25)
	url := s.do("POST", "/files/", nil, "Upload-Length: 25", "Upload-Chunk-Size: 10").want(201, "Upload-Chunk-Size: 10").location()
	s.do("PUT", url+"/chunks/2", data[20:], digest("Content-Digest", data[20:])).want(200)
	s.do("GET", url+"/status", nil).want(200).says(`"state":"uploading","size":25,"received":5,"chunk_size":10,"missing_chunks":[0,1]`)
	s.do("PUT", url+"/chunks/2", data[:5]).refused(409, "chunk-mismatch")
	s.do("PUT", url+"/chunks/2", data[:5], digest("Content-Digest", data[20:])).refused(400, "checksum-mismatch")
	s.do("PUT", url+"/chunks/1", data[:9]).want(400).says("has 10 bytes, not 9")
	for _, number := range []string{"3", "-1", "x", "99999999999999999999"} {
		s.do("PUT", url+"/chunks/"+number, data[:10]).want(400)
	}
	s.do("PUT", url+"/chunks/0", data[:10]).want(200)
	s.do("PUT", url+"/chunks/1", data[10:20]).want(200).says(`"state":"completed"`)
	s.do("GET", url+"/status", nil).want(200).says(fmt.Sprintf(`"missing_chunks":[],"sha256":"%x"`, uploadtest.Sum(data)))

	url = s.create("Upload-Length: 5", "Upload-Chunk-Size: 10", digest("Repr-Digest", data))
	s.do("PUT", url+"/chunks/0", data[:5]).refused(422, "upload-failed")
	s.do("GET", url+"/status", nil).want(200).says(`"state":"failed"`).says("SHA-256")
	s.do("GET", url, nil).want(410)
	s.WantTotals(1, 1)
}

// hang sends half of a body, and returns the reply that the server gives unasked.
func (s *site) hang(url string) func() int {
	conn, err := net.Dial("tcp", s.server.Listener.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "PATCH %s HTTP/1.1\r\nHost: a\r\n%s\r\n%s\r\nUpload-Offset: 0\r\nContent-Length: 4\r\n\r\nab", url, tus, octets)
	testenv.Eventually(s.t, func() error {
		if offset := s.do("HEAD", url, nil, tus).header.Get("Upload-Offset"); offset != "2" {
			return fmt.Errorf("the offset is %s", offset)
		}
		return nil
	})
	return func() int {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			s.t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestHalfOpenConnectionGivesWay(t *testing.T) {
	t.Parallel()
	s := open(t)
	url := s.create("Upload-Length: 4")
	s.hang(url)
	s.do("PATCH", url, []byte("cd"), tus, octets, "Upload-Offset: 2").want(204)
	s.wantFile(url, []byte("abcd"))
}

func TestRequestThatLostItsUploadIsAnsweredAtOnce(t *testing.T) {
	s := serve(t, uploadtest.New(t, upload.Options{}), uploadhttp.Options{Anonymous: true, Stall: time.Hour})
	for name, newer := range map[string]struct {
		send func(url string) reply
		want int
	}{
		"a resume": {func(url string) reply {
			return s.do("PATCH", url, []byte("c"), tus, octets, "Upload-Offset: 2").want(204)
		}, 409},
		"a draft HEAD": {func(url string) reply { return s.do("HEAD", url, nil, interop6).want(204) }, 409},
		"a draft append at the wrong offset": {func(url string) reply {
			return s.do("PATCH", url, []byte("d"), interop6, partial, "Upload-Offset: 3").want(409, "Upload-Offset: 2")
		}, 409},
		"a DELETE": {func(url string) reply { return s.do("DELETE", url, nil, tus).want(204) }, 410},
	} {
		url := s.create("Upload-Length: 4")
		older := s.hang(url)
		newer.send(url)
		if status := older(); status != newer.want {
			t.Errorf("after %s the older request got %d, want %d", name, status, newer.want)
		}
	}
}

func TestOverrideReplacesTheMethodButMakesNoReadAWrite(t *testing.T) {
	s := open(t)
	url := s.create("Upload-Length: 4")
	s.do("PUT", url, []byte("ab"), tus, octets, "X-HTTP-Method-Override: PATCH", "Upload-Offset: 0").want(204)
	s.do("GET", url, nil, "X-HTTP-Method-Override: DELETE").refused(409, "upload-unfinished")
	s.do("GET", url, nil, tus, "X-HTTP-Method-Override: DELETE").want(204, "Upload-Offset: 2")
	s.do("GET", url, nil, tus, "X-HTTP-Method-Override: HEAD").want(200, "Upload-Offset: 2")
}

func TestStalledBodyIsCut(t *testing.T) {
	t.Parallel()
	s := serve(t, uploadtest.New(t, upload.Options{}), uploadhttp.Options{Anonymous: true, Stall: time.Second})
	if status := s.hang(s.create("Upload-Length: 4"))(); status != http.StatusConflict {
		t.Errorf("got %d", status)
	}
}

func TestInterruptEndsRunningBodies(t *testing.T) {
	t.Parallel()
	s := open(t)
	answer := s.hang(s.create("Upload-Length: 4"))
	s.handler.Interrupt()
	if status := answer(); status != http.StatusServiceUnavailable {
		t.Errorf("got %d", status)
	}
}

func TestOutagesAskForARetryAndNameNoPath(t *testing.T) {
	var storeDown, renameFails atomic.Bool
	disk := testdisk.New()
	disk.Before = func(op testdisk.Op) error {
		if op == testdisk.Rename && renameFails.Load() {
			return testfault.ErrInjected
		}
		return nil
	}
	st := testfault.Store(teststore.Open(t), func(testfault.Call) testfault.Fault {
		if storeDown.Load() {
			return testfault.LoseRequest
		}
		return testfault.None
	})
	s := serve(t, uploadtest.On(t, st, uploadtest.OnDisk(t, disk), upload.Options{}), uploadhttp.Options{Anonymous: true})
	url := s.do("POST", "/files/", []byte("a"), tus, octets, "Upload-Length: 2").location()
	patch := func() reply { return s.do("PATCH", url, []byte("b"), tus, octets, "Upload-Offset: 1") }

	storeDown.Store(true)
	patch().refused(503, "store-unavailable", "Retry-After: 1")
	s.do("HEAD", url, nil, tus).want(423)
	storeDown.Store(false)

	disk.SetCapacity(100)
	full := patch().refused(507, "storage-full")
	s.do("POST", "/files/", nil, tus, "Upload-Length: 2").want(507)
	disk.SetCapacity(1 << 40)

	renameFails.Store(true)
	failed := patch().refused(503, "blobs-unavailable", "Upload-Offset")
	s.do("HEAD", url, nil, tus).want(423, "Upload-Offset")
	renameFails.Store(false)
	s.do("HEAD", url, nil, tus).want(200, "Upload-Offset: 2")
	s.wantFile(url, []byte("ab"))
	if text := string(full.body) + string(failed.body); strings.Contains(text, "private") {
		t.Errorf("a path is in %s", text)
	}
}

func FuzzCreationHeaders(f *testing.F) {
	f.Add("5", "", "name YQ==", "partial", "", "", []byte("hello"))
	f.Add("", "2", "", "final;/files/a %zz", "6", "?1", []byte{})
	f.Fuzz(func(t *testing.T, length, chunkSize, metadata, concat, interop, complete string, body []byte) {
		node := uploadtest.On(t, teststore.Open(t), uploadtest.OnDisk(t, testdisk.New()), upload.Options{})
		handler, err := uploadhttp.New(node.Service, uploadhttp.Options{Anonymous: true})
		if err != nil {
			t.Fatal(err)
		}
		request, recorder := httptest.NewRequest(http.MethodPost, "/files/", bytes.NewReader(body)), httptest.NewRecorder()
		for name, value := range map[string]string{
			"Tus-Resumable": "1.0.0", "Content-Type": "application/offset+octet-stream", "Via": "1.1 proxy",
			"Upload-Length": length, "Upload-Chunk-Size": chunkSize, "Upload-Metadata": metadata, "Upload-Concat": concat,
			"Upload-Draft-Interop-Version": interop, "Upload-Complete": complete,
		} {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
		handler.ServeHTTP(recorder, request)
		if recorder.Code != http.StatusCreated && recorder.Code/100 != 4 {
			t.Errorf("got %d %s", recorder.Code, recorder.Body)
		}
	})
}

func TestUploadOverHTTP2(t *testing.T) {
	s, data := open(t), content(1, 2<<20)
	s.server = httptest.NewUnstartedServer(s.handler)
	s.server.EnableHTTP2 = true
	s.server.StartTLS()
	defer s.server.Close()
	url := s.create("Upload-Length: 2097152")
	s.do("PATCH", url, data, tus, octets, "Upload-Offset: 0", digest("Content-Digest", data)).want(204)
	s.wantFile(url, data)
}
