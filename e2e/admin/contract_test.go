package admin_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/onceward/onceward/e2e/internal/harness"
)

// The tests call the API through [shop.call], which holds each exchange to the
// OpenAPI document.
var contract struct {
	document *openapi3.T
	paths    *http.ServeMux
	// succeeded holds the operations that some test has seen succeed.
	succeeded sync.Map
}

var documentPath = filepath.Join(harness.Root(), "internal", "app", "admin", "openapi.yaml")

func TestMain(m *testing.M) {
	flag.Parse()
	if err := loadContract(); err != nil {
		fmt.Println("the OpenAPI document:", err)
		os.Exit(1)
	}
	code := m.Run()
	if whole := flag.Lookup("test.run").Value.String()+flag.Lookup("test.skip").Value.String()+flag.Lookup("test.list").Value.String() == ""; whole && code == 0 {
		for _, item := range contract.document.Paths.Map() {
			for _, operation := range item.Operations() {
				if _, seen := contract.succeeded.Load(operation); !seen {
					fmt.Println("no test saw this documented operation succeed:", operation.OperationID)
					code = 1
				}
			}
		}
	}
	os.Exit(code)
}

func loadContract() (err error) {
	contract.document, err = openapi3.NewLoader().LoadFromFile(documentPath)
	if err != nil {
		return err
	}
	if err := contract.document.Validate(context.Background()); err != nil {
		return err
	}
	openapi3filter.RegisterBodyDecoder("application/gzip", openapi3filter.FileBodyDecoder)
	openapi3filter.RegisterBodyDecoder("text/csv", openapi3filter.FileBodyDecoder)
	contract.paths = http.NewServeMux()
	for path, item := range contract.document.Paths.Map() {
		for method, operation := range item.Operations() {
			contract.paths.Handle(method+" /api/v1"+path, documented{&routers.Route{
				Spec: contract.document, Path: path, PathItem: item, Method: method, Operation: operation,
			}})
			for _, response := range operation.Responses.Map() {
				for _, media := range response.Value.Content {
					forbidExtras(media.Schema)
				}
			}
		}
	}
	return nil
}

// documented lets a ServeMux find an operation, since both write paths alike.
type documented struct{ *routers.Route }

func (documented) ServeHTTP(http.ResponseWriter, *http.Request) {}

// forbidExtras makes a field that the document does not describe a failure.
func forbidExtras(ref *openapi3.SchemaRef) {
	// An event holds events, so a schema that is done must not be entered again.
	if ref == nil || ref.Value.AdditionalProperties.Has != nil {
		return
	}
	if len(ref.Value.Properties) > 0 {
		ref.Value.AdditionalProperties.Has = new(false)
	}
	forbidExtras(ref.Value.Items)
	for _, property := range ref.Value.Properties {
		forbidExtras(property)
	}
}

// call sends a request with the token, to a path under /api/v1/.
func (s *shop) call(method, path, body string) reply {
	s.t.Helper()
	got := send(s.t, method, s.AdminURL+"/api/v1/"+path, body, "Authorization", "Bearer "+s.token, "Content-Type", "application/json")

	request := httptest.NewRequest(method, "/api/v1/"+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	handler, _ := contract.paths.Handler(request)
	route, ok := handler.(documented)
	if !ok {
		s.t.Fatalf("%s %s is not documented", method, path)
	}
	contract.paths.ServeHTTP(nil, request) // It fills in the path's values.
	input := &openapi3filter.RequestValidationInput{
		Request: request, Route: route.Route, PathParams: map[string]string{"id": request.PathValue("id"), "tenant": request.PathValue("tenant")},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true},
	}
	if got.status < http.StatusBadRequest {
		must(s.t, openapi3filter.ValidateRequest(s.t.Context(), input))
		contract.succeeded.Store(route.Operation, true)
	}
	must(s.t, openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Options: input.Options,
		Status: got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)),
	}))
	return got
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (s *shop) expect(status int, method, path, body string) string {
	s.t.Helper()
	got := s.call(method, path, body)
	if got.status != status {
		s.t.Fatalf("%s %s: got %d %s, want %d", method, path, got.status, got.body, status)
	}
	return got.body
}

func get[T any](s *shop, path string) T {
	s.t.Helper()
	return parse[T](s.t, s.expect(http.StatusOK, "GET", path, ""))
}

func (s *shop) post(path, body string) string {
	s.t.Helper()
	return s.expect(http.StatusOK, "POST", path, body)
}
