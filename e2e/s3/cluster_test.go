//go:build unix

// Package s3 tests real processes that share a network store and a bucket.
package s3

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/tests3"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/upload"
)

const mib = 1 << 20

// A cluster is two nodes, a store, a place in a bucket and an application.
type cluster struct {
	*testing.T
	a, b  *node
	place tests3.Place
	store string
	app   *harness.Receiver
}

// A node reaches S3 through a proxy of its own.
type node struct {
	*harness.Server
	t         *testing.T
	intercept atomic.Pointer[tests3.Interceptor]
}

func newCluster(t *testing.T, server tests3.Server) *cluster {
	c := &cluster{T: t, place: server.Place(), store: testserver.Redis(t), app: harness.NewReceiver(t)}
	c.a, c.b = c.newNode(""), c.newNode("")
	return c
}

// newNode takes further lines of the [uploads] section.
func (c *cluster) newNode(uploads string) *node {
	n := &node{t: c.T}
	place := c.place.Through(c, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if intercept := n.intercept.Load(); intercept != nil {
			(*intercept)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	n.Server = harness.Serve(c, harness.Options{
		Config: "lease = \"1s\"\n" + c.app.Config() + "[uploads]\nanonymous = true\n" + uploads,
		Args:   []string{"--store", c.store, "--blob", place.URL()},
		Env:    append(tests3.Env(), "AWS_MAX_ATTEMPTS=1"),
	})
	return n
}

// on hands the node's calls of one S3 operation to intercept, until mend.
func (n *node) on(operation string, intercept tests3.Interceptor) {
	n.intercept.Store(new(tests3.Interceptor(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if tests3.Operation(r) == operation {
			intercept(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})))
}

func (n *node) mend() { n.intercept.Store(nil) }

// A reply has the status 0 if the connection broke.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (n *node) send(method, path string, body []byte, header ...string) reply {
	request, err := http.NewRequestWithContext(n.t.Context(), method, n.URL+"/files/"+path, bytes.NewReader(body))
	if err != nil {
		return reply{body: []byte(err.Error())}
	}
	if method != http.MethodGet { // With the header, a GET would ask for the offset.
		request.Header.Set("Tus-Resumable", "1.0.0")
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := (&http.Client{Timeout: testenv.Patience}).Do(request)
	if err != nil {
		return reply{body: []byte(err.Error())}
	}
	defer response.Body.Close()
	body, _ = io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, body}
}

func (r reply) want(t *testing.T, statuses ...int) reply {
	t.Helper()
	if !slices.Contains(statuses, r.status) {
		t.Fatalf("want the status %v, got %d: %.300s", statuses, r.status, r.body)
	}
	return r
}

// create returns the new upload's id.
func (n *node) create(size int, header ...string) string {
	n.t.Helper()
	created := n.send(http.MethodPost, "", nil, append(header, "Upload-Length", strconv.Itoa(size))...)
	return path.Base(created.want(n.t, http.StatusCreated).header.Get("Location"))
}

func (n *node) patch(id string, offset int, data []byte) reply {
	return n.send(http.MethodPatch, id, data, "Upload-Offset", strconv.Itoa(offset), "Content-Type", "application/offset+octet-stream")
}

func (n *node) putChunk(id string, number int, data []byte) reply {
	return n.send(http.MethodPut, fmt.Sprintf("%s/chunks/%d", id, number), data)
}

func (n *node) wantOffset(id string, offset int) {
	n.t.Helper()
	if got := n.send(http.MethodHead, id, nil).want(n.t, http.StatusOK).header.Get("Upload-Offset"); got != strconv.Itoa(offset) {
		n.t.Fatalf("the offset is %s, not %d", got, offset)
	}
}

func content(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) key(id string) string { return c.place.Prefix + "/" + id }

// awaitOnly waits until the place holds these files and nothing more.
func (c *cluster) awaitOnly(ids ...string) {
	c.Helper()
	want := []string{c.key(blob.IdentityName)}
	for _, id := range ids {
		want = append(want, c.key(id))
	}
	slices.Sort(want)
	testenv.Eventually(c, func() error {
		got, err := c.place.Names()
		slices.Sort(got)
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("the bucket holds %q, not %q", got, want)
		}
		return err
	})
}

// wantFile checks the one event, the object that it names, and that nothing else is left.
func (c *cluster) wantFile(id string, data []byte) {
	c.Helper()
	c.app.Await(1)
	c.awaitOnly(id)
	events := c.app.Events()
	var told upload.EventData
	c.check(json.Unmarshal(events[0].Data, &told))
	sum := sha256.Sum256(data)
	if len(events) != 1 || told.ID != id || told.SHA256 != hex.EncodeToString(sum[:]) || told.Path != "" {
		c.Fatalf("there are %d events, and the first is %s", len(events), events[0].Body)
	}
	object, err := c.place.Client().GetObject(c.Context(), &s3.GetObjectInput{Bucket: &told.Bucket, Key: &told.Key})
	c.check(err)
	defer object.Body.Close()
	got, err := io.ReadAll(object.Body)
	c.check(err)
	if !bytes.Equal(got, data) {
		c.Fatalf("the object's %d bytes differ from the %d sent", len(got), len(data))
	}
}

// wantUnfinished checks that nobody can take the upload for a file.
func (c *cluster) wantUnfinished(via *node, id string) {
	c.Helper()
	via.send(http.MethodGet, id, nil).want(c.T, http.StatusConflict)
	if status := via.send(http.MethodGet, id+"/status", nil); !bytes.Contains(status.body, []byte(`"merging"`)) {
		c.Fatalf("the status is %s", status.body)
	}
	names, err := c.place.Names()
	c.check(err)
	if slices.Contains(names, c.key(id)) || len(c.app.Events()) > 0 {
		c.Fatalf("there are %d events, and the bucket holds %q", len(c.app.Events()), names)
	}
}
