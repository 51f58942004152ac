package uploadhttp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/webhooksig"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
	"github.com/onceward/onceward/upload/uploadhttp"
)

func TestApplicationKeepsAQuotaAndItsWordsReachTheClient(t *testing.T) {
	var mu sync.Mutex
	var created []string
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question struct {
			Method string
			ID     string `json:"upload_id"`
		}
		_ = json.NewDecoder(r.Body).Decode(&question)
		mu.Lock()
		defer mu.Unlock()
		if question.Method == http.MethodPost && len(created)%2 == 0 && len(created) > 0 {
			w.WriteHeader(http.StatusPaymentRequired)
			fmt.Fprint(w, `{"message": "您的空间已满"}`)
			return
		} else if question.Method == http.MethodPost {
			created = append(created, question.ID)
		}
		fmt.Fprint(w, `{"tenant": "acme"}`)
	}))
	defer app.Close()
	authorize, err := uploadhttp.AskURL(app.URL, app.Client().Transport)
	if err != nil {
		t.Fatal(err)
	}
	s := serve(t, uploadtest.New(t, upload.Options{}), uploadhttp.Options{Authorize: authorize})
	for _, keyed := range []bool{false, true} {
		var made []string
		created = nil
		s.do("POST", "/files/", nil, tus, "Upload-Length: -1").want(400) // It must not count.
		for i := range 5 {
			lines := []string{tus, "Upload-Length: 90000000", metadata("name", "same")}
			if keyed {
				lines = append(lines, fmt.Sprint("Idempotency-Key: ", i))
			}
			got := s.do("POST", "/files/", nil, lines...)
			if i >= 2 {
				got.refused(402, "forbidden").says(`"message":"您的空间已满"`)
				continue
			}
			made = append(made, path.Base(got.want(201).location()))
			if keyed { // Nor must a repeat, which also works at the quota.
				s.do("POST", "/files/", nil, lines...).want(201, "Location: "+got.location())
			}
		}
		if !slices.Equal(created, made) {
			t.Errorf("the application was told of %q, and there are %q", created, made)
		}
	}
}

func TestCheckSeesTheEventToComeAndHasTheLastWord(t *testing.T) {
	signing := webhooksig.NewSecret()
	secrets, _ := webhooksig.ParseSecrets([]string{signing})
	var status atomic.Int32
	var asked atomic.Pointer[upload.EventData]
	var s *site
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var data upload.EventData
		if id, _, err := webhooksig.Verify(r.Header, secrets, body, time.Now()); err != nil || json.Unmarshal(body, &data) != nil || id == upload.EventID(data.ID) {
			t.Errorf("%s came as %s, %v", body, id, err)
		}
		file, err := s.Place.Store.Open(r.Context(), data.ID)
		if err != nil {
			t.Errorf("the file is not at %+v: %v", data.Location, err)
			return
		}
		defer file.Close()
		asked.Store(&data)
		w.WriteHeader(int(status.Load()))
		fmt.Fprint(w, `{"message": "That is not a photo."}`)
	}))
	defer app.Close()
	checker, err := uploadhttp.NewChecker(uploadhttp.CheckOptions{URL: app.URL, Secrets: []string{signing}, Transport: app.Client().Transport})
	if err != nil {
		t.Fatal(err)
	}
	s = serve(t, uploadtest.New(t, upload.Options{Check: checker.Check}), uploadhttp.Options{Anonymous: true})
	data := content(1, 100)

	status.Store(422)
	s.put(data).refused(422, "upload-failed").says(`"message":"That is not a photo."`)
	s.postForm([]formPart{file("a", data)}).refused(422, "upload-failed").says("That is not a photo.")
	s.do("GET", "/files/"+asked.Load().ID+"/status", nil).want(200).says(`"reason":"That is not a photo."`)
	s.WantTotals(0, 0)

	status.Store(302)
	cancelled := s.put(data, "Idempotency-Key: cancelled").refused(503, "check-unavailable").location()
	s.do("DELETE", cancelled, nil).want(204)
	status.Store(500)
	url := s.put(data, "Idempotency-Key: kept", metadata("name", "a")).refused(503, "check-unavailable").location()
	s.do("HEAD", url, nil, tus).want(423)
	s.do("GET", url, nil).want(409)
	status.Store(200)
	s.Start().WantTotals(1, 1)
	s.wantFile(url, data)
	question, _ := json.Marshal(asked.Load())
	if event, _ := json.Marshal(s.Events.All()[0]); !bytes.Equal(question, event) {
		t.Errorf("the check had %s, and the event %s", question, event)
	}
}

func TestFileWithNoKeyThatIsSentAgainAfterA503IsOneFile(t *testing.T) {
	data := content(1, 100)
	for name, send := range map[string]func(*site) reply{
		"form": func(s *site) reply { return s.postForm([]formPart{file("a", data)}) },
		"tus":  func(s *site) reply { return s.put(data) },
	} {
		t.Run(name, func(t *testing.T) {
			var checks atomic.Int32
			failOnce := func(context.Context, upload.Upload, io.Reader) error {
				if checks.Add(1) == 1 {
					return errors.New("the application is restarting")
				}
				return nil
			}
			s := serve(t, uploadtest.New(t, upload.Options{Check: failOnce}), uploadhttp.Options{Anonymous: true})
			send(s).refused(503, "check-unavailable").says("send it again").want(503, "Location")
			s.WantTotals(0, 0)
			s.wantFile(send(s).want(201).location(), data)
			s.WantTotals(1, 1)
			if waiting, err := s.Count(t.Context(), upload.Merging, 1); waiting != 0 || err != nil {
				t.Errorf("%d uploads are still to complete: %v", waiting, err)
			}
		})
	}
}

func TestInstantUploadIsOnlyForWhoMayReadTheFile(t *testing.T) {
	s, data := withTickets(t, uploadhttp.Options{Instant: true, Anonymous: true}), content(1, 100)
	declare := func(lines ...string) reply {
		return s.do("POST", "/files/", nil, append(lines, tus, octets, "Upload-Length: 100", digest("Repr-Digest", data))...)
	}
	s.put(data).want(201)
	first := s.put(data, bearer(ticket())).want(201).location()
	second := declare(bearer(ticket())).want(201, "Upload-Offset: 100", "Idempotent-Replayed").location()
	s.wantFile(second, data)
	if second == first {
		t.Error("the copy is not an upload of its own")
	}
	declare().want(201, "Upload-Offset: 0")
	declare(bearer(ticket(`"sub":"anonymous"`))).want(201, "Upload-Offset: 0")
	declare(bearer(ticket(`"sub":"rival"`))).want(201, "Upload-Offset: 0")
	declare(bearer(ticket(`"jti":"j"`))).want(201, "Upload-Offset: 0")
	s = serve(t, s.Node, uploadhttp.Options{TicketSecret: secret})
	declare(bearer(ticket())).want(201, "Upload-Offset: 0")
}
