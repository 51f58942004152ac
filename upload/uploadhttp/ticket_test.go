package uploadhttp_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/protocol"
	"github.com/onceward/onceward/upload/internal/uploadtest"
	"github.com/onceward/onceward/upload/uploadhttp"
)

var secret = []byte("0123456789abcdef0123456789abcdef")

// signWith makes a JWT without the library, as an application in another language would.
func signWith(key []byte, algorithm, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"`+algorithm+`","typ":"JWT"}`)) + "." + encode([]byte(claims))
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}

// ticket returns a ticket of the tenant acme, with more claims.
func ticket(more ...string) string {
	claims := append([]string{`"sub":"acme"`, fmt.Sprint(`"exp":`, time.Now().Add(10*time.Minute).Unix())}, more...)
	return signWith(secret, "HS256", "{"+strings.Join(claims, ",")+"}")
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func metadata(pairs ...string) string {
	var fields []protocol.Field
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, protocol.Field{Key: pairs[i], Value: pairs[i+1]})
	}
	return "Upload-Metadata: " + protocol.FormatMetadata(fields)
}

func withTickets(t *testing.T, options uploadhttp.Options) *site {
	options.TicketSecret = secret
	return serve(t, uploadtest.New(t, upload.Options{AllowDelete: true}), options)
}

// put uploads a whole file in one request.
func (s *site) put(data []byte, lines ...string) reply {
	s.t.Helper()
	return s.do("POST", "/files/", data, append(lines, tus, octets, fmt.Sprint("Upload-Length: ", len(data)))...)
}

func TestTicketActsAsItsTenantInAHeaderOrTheQuery(t *testing.T) {
	s, data := withTickets(t, uploadhttp.Options{}), content(1, 100)
	own, err := uploadhttp.Ticket{Tenant: "acme", Expires: time.Now().Add(time.Minute)}.Sign(secret)
	if err != nil {
		t.Fatal(err)
	}
	url := s.do("POST", "/files/?ticket="+ticket(), data[:40], tus, octets, "Upload-Length: 100").want(201).location()
	s.do("PATCH", url, data[40:], tus, octets, "Upload-Offset: 40", bearer(own)).want(204)
	if got := s.do("GET", url+"?ticket="+own, nil).want(200, "Referrer-Policy: no-referrer"); !bytes.Equal(got.body, data) {
		t.Error("the download differs")
	}
	s.do("GET", url, nil, bearer(ticket(`"sub":"rival"`))).want(404)
	s.do("GET", url, nil).want(401)
}

func TestBadTicketIsRefusedForItsCauseAndIsNeverAnonymous(t *testing.T) {
	s := withTickets(t, uploadhttp.Options{Anonymous: true})
	valid := fmt.Sprintf(`{"sub":"acme","exp":%d}`, time.Now().Add(time.Hour).Unix())
	unsigned := signWith(secret, "none", valid)
	for token, cause := range map[string]string{
		signWith([]byte("another secret"), "HS256", valid): "HS256",
		signWith(secret, "HS512", valid):                   "HS256",
		unsigned[:strings.LastIndex(unsigned, ".")+1]:      "HS256",
		"nonsense": "HS256",
		signWith(secret, "HS256", `{"sub":"acme"}`): "needs exp",
		ticket(`"exp":1`): "has expired",
		ticket(fmt.Sprint(`"exp":`, time.Now().UnixMilli())):  "milliseconds",
		ticket(fmt.Sprint(`"nbf":`, time.Now().Unix()+60*60)): "not valid yet",
		ticket(`"sub":""`):                                    "needs sub",
		ticket(`"sub":17`):                                    "number as its sub",
		ticket(`"max_size":"10MB"`):                           "string as its max_size",
		ticket(`"download":""`):                               "empty",
		ticket(`"download":null`):                             "empty",
		ticket(`"sub":"console"`):                             "own tenants",
		ticket(`"jti":""`):                                    "empty",
		ticket(`"pad":"` + strings.Repeat("a", 16<<10) + `"`): "HS256",
	} {
		for _, got := range []reply{s.put(nil, bearer(token)), s.do("POST", "/files/?ticket="+token, nil, tus, "Upload-Length: 0")} {
			got.refused(401, "unauthorized").says(cause)
			if bytes.Contains(got.body, []byte(token)) {
				t.Errorf("the refusal quotes the ticket: %s", got.body)
			}
		}
	}
	s.do("POST", "/files/?ticket=", nil, tus, "Upload-Length: 0").want(401)
	s.WantTotals(0, 0)
}

func TestTheApplicationsOwnJWTStillGoesToItsAuthorizer(t *testing.T) {
	s := withTickets(t, uploadhttp.Options{Authorize: func(uploadhttp.Request) (string, error) { return "asked", nil }})
	for token, want := range map[string]string{signWith([]byte("sessions"), "HS256", `{"sub":17}`): "asked", ticket(): "acme"} {
		if u, err := s.Inspect(t.Context(), path.Base(s.put(nil, bearer(token)).want(201).location())); u.Tenant != want {
			t.Errorf("the tenant is %q, %v; want %q", u.Tenant, err, want)
		}
	}
	s.put(nil, bearer(ticket(`"exp":1`))).want(401)
}

func TestTicketsSizeHoldsHoweverTheBytesCome(t *testing.T) {
	s, data, small := withTickets(t, uploadhttp.Options{}), content(1, 101), bearer(ticket(`"max_size":100`))
	s.put(data[:100], small).want(201)
	s.put(data, small).refused(413, "upload-too-large")
	s.put(data[:1], bearer(ticket(`"max_size":0`))).refused(413, "upload-too-large")
	s.postForm([]formPart{file("a", data)}, small).refused(413, "upload-too-large")

	deferred, unlimited := s.create(small, "Upload-Defer-Length: 1"), bearer(ticket())
	s.do("PATCH", deferred, nil, tus, octets, unlimited, "Upload-Offset: 0", "Upload-Length: 101").want(413)
	s.do("PATCH", deferred, data, tus, octets, unlimited, "Upload-Offset: 0").want(413)
	part := s.put(data[:60], small, "Upload-Concat: partial").want(201).location()
	s.do("POST", "/files/", nil, tus, small, "Upload-Concat: final;"+part+" "+part).want(413)
}

func TestTicketsTypesJudgeWhatAFileDeclares(t *testing.T) {
	s, images := withTickets(t, uploadhttp.Options{}), bearer(ticket(`"types":["image/*","Application/PDF"]`))
	for declared, status := range map[string]int{
		"image/png": 201, "IMAGE/JPEG; a=b": 201, "application/pdf": 201,
		"text/html": 415, "": 415, "image": 415, "image/": 415, "imagery/png": 415, "image/png,text/html": 415,
	} {
		s.put(nil, images, metadata("filetype", declared)).want(status)
		s.put(nil, images, metadata("type", declared)).want(status)
	}
	s.put(nil, images, metadata("filetype", "text/html", "type", "image/png")).want(415)
	s.put(nil, bearer(ticket(`"types":[]`)), metadata("type", "image/png")).want(415)
	s.put(nil, bearer(ticket(`"types":"image/png"`)), metadata("type", "image/png")).want(201)

	part := s.put([]byte("a"), images, "Upload-Concat: partial").want(201).location()
	s.do("POST", "/files/", nil, tus, images, "Upload-Concat: final;"+part).want(415)
	s.create(images, "Upload-Concat: final;"+part, metadata("type", "image/png"))
}

func TestTicketWithAnIDMakesOneUploadAndReachesNoOther(t *testing.T) {
	s, data, once := withTickets(t, uploadhttp.Options{}), content(1, 100), bearer(ticket(`"jti":"j"`))
	other := s.put(data, bearer(ticket()), "Idempotency-Key: j").want(201).location()
	url := s.create(once, "Upload-Length: 100")
	s.put(data, once, "Idempotency-Key: another").want(201, "Location: "+url, "Idempotent-Replayed: true")
	s.put(data[:50], once).refused(422, "request-mismatch")
	s.put(data, once, "Upload-Concat: partial").want(403)
	for _, method := range []string{"GET", "HEAD", "DELETE"} {
		s.do(method, other, nil, once).want(404)
		s.do(method, url, nil, bearer(ticket(`"jti":"k"`))).want(404)
	}
	s.do("GET", url, nil, once).want(200)
	s.do("DELETE", url, nil, once).want(204)
	s.put(data, once).refused(410, "upload-gone")
	s.WantTotals(1, 2)
}

func TestLinkAllowsOnlyReadingItsFileAndShowsOnlySafeTypes(t *testing.T) {
	s, owner := withTickets(t, uploadhttp.Options{}), bearer(ticket())
	linkTo := func(url string) string { return "?ticket=" + ticket(`"jti":"j"`, `"download":"`+path.Base(url)+`"`) }
	photo := s.put([]byte("png"), owner, metadata("name", "a.png", "type", "image/png")).want(201).location()
	page := s.put([]byte("<svg/>"), owner, metadata("name", "a.svg", "type", "image/svg+xml")).want(201).location()
	link := linkTo(photo)

	s.do("GET", photo+link, nil).want(200, "Content-Type: image/png", "Content-Disposition: inline; filename=a.png").says("png")
	s.do("HEAD", photo+link, nil).want(200, "Content-Length: 3")
	s.do("GET", photo+link+"&disposition=attachment", nil).want(200, "Content-Disposition: attachment; filename=a.png")
	s.do("GET", photo, nil, owner).want(200, "Content-Disposition: attachment; filename=a.png")
	s.do("GET", page+linkTo(page)+"&disposition=inline", nil).
		want(200, "Content-Type: application/octet-stream", "Content-Disposition: attachment; filename=a.svg")
	for _, route := range []string{"GET " + page, "HEAD " + page, "DELETE " + photo, "PATCH " + photo, "GET " + photo + "/status", "POST /files/"} {
		method, target, _ := strings.Cut(route, " ")
		s.do(method, target+link, nil, tus, octets, "Upload-Length: 0", "Upload-Offset: 3").want(403)
	}
	s.WantTotals(2, 2)
}

type linkedBlobs struct{ blob.Store }

func (linkedBlobs) Link(_ context.Context, id string, options blob.LinkOptions) (string, error) {
	return fmt.Sprint("/bucket/", id, " ", options.Lifetime.Round(time.Minute), " ", options.ContentType, " ", options.ContentDisposition), nil
}

func TestOnlyLinksAreRedirectedAndForNoLongerThanTheyLast(t *testing.T) {
	plain := uploadtest.New(t, upload.Options{})
	place := plain.Place
	place.Store = linkedBlobs{place.Store}
	s := serve(t, uploadtest.On(t, plain.Store, place, upload.Options{}), uploadhttp.Options{TicketSecret: secret, RedirectDownloads: true})
	s.server.Client().Transport = noFollowing{s.server.Client().Transport}
	url := s.put([]byte("<p>"), bearer(ticket()), metadata("name", "a.html", "type", "text/html")).want(201).location()
	download := `"download":"` + path.Base(url) + `"`
	for link, lifetime := range map[string]string{ticket(download): "10m0s", ticket(download, fmt.Sprint(`"exp":`, time.Now().Unix()+1e6)): "1h0m0s"} {
		s.do("GET", url+"?ticket="+link, nil).
			want(302, "Redirected-To: /bucket/"+path.Base(url)+" "+lifetime+" application/octet-stream attachment; filename=a.html")
	}
	s.do("GET", url, nil, bearer(ticket())).want(200)
	s.do("HEAD", url, nil, bearer(ticket(download))).want(200)
}

// noFollowing renames a redirect's Location, so that the client stays where it is.
type noFollowing struct{ http.RoundTripper }

func (n noFollowing) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := n.RoundTripper.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusFound {
		response.Header["Redirected-To"] = response.Header["Location"]
		delete(response.Header, "Location")
	}
	return response, err
}

func FuzzTicket(f *testing.F) {
	f.Add(`{"sub":"acme","exp":4e9,"max_size":5,"types":["image/*"],"jti":"j"}`, "")
	f.Add(`{"sub":"acme","exp":4e9,"download":"a"}`, "")
	f.Add(`{"sub":"acme","exp":1e300,"max_size":1e300,"types":null}`, "a.b.c")
	node := uploadtest.New(f, upload.Options{})
	handler, err := uploadhttp.New(node.Service, uploadhttp.Options{TicketSecret: secret})
	if err != nil {
		f.Fatal(err)
	}
	status := func(token string) int {
		request, recorder := httptest.NewRequest(http.MethodPost, "/files/", nil), httptest.NewRecorder()
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Tus-Resumable": {"1.0.0"}, "Upload-Length": {"0"}}
		handler.ServeHTTP(recorder, request)
		return recorder.Code
	}
	f.Fuzz(func(t *testing.T, claims, noise string) {
		if got := status(signWith(secret, "HS256", claims)); got >= 500 {
			t.Errorf("signed claims got %d", got)
		}
		for _, forged := range []string{noise, signWith([]byte("not the secret"+noise), "HS256", claims), signWith(secret, "x"+noise, claims)} {
			if got := status(forged); got != 401 && !strings.Contains(noise, "HS256") {
				t.Errorf("%q got %d", forged, got)
			}
		}
	})
}
