package adminapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/onceward/onceward/internal/wire"
)

// A Client calls the admin API. A refusal is returned as a *[wire.Problem].
type Client struct {
	// URL is the admin listener's.
	URL   *url.URL
	Token string
	HTTP  *http.Client
}

// Get reads the JSON at a path under [Prefix] into result.
func (c *Client) Get(ctx context.Context, path string, query url.Values, result any) error {
	return c.call(ctx, http.MethodGet, path, query, nil, result)
}

// Post sends request as JSON to a path under [Prefix], and reads the reply into result.
func (c *Client) Post(ctx context.Context, path string, request, result any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, path, nil, bytes.NewReader(body), result)
}

// Backup returns a backup of the server's store, as the server writes it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, "backup", nil, nil)
}

// Export writes the CSV of the events that a query selects, and returns how many
// could not be read.
func (c *Client) Export(ctx context.Context, query url.Values, to io.Writer) (unreadable int, err error) {
	reply, err := c.send(ctx, http.MethodGet, "events/export", query, nil)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	if _, err := io.Copy(to, reply.Body); err != nil {
		return 0, fmt.Errorf("the export is incomplete: %w", err)
	}
	// A proxy may drop trailers, so the file also has a row for each.
	return strconv.Atoi(cmp.Or(reply.Trailer.Get(UnreadableTrailer), "0"))
}

// ExportDifferences returns the CSV of the differences that a query selects.
func (c *Client) ExportDifferences(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, "differences/export", query, nil)
}

// CheckStatement sends a provider's statement file, and returns its report.
func (c *Client) CheckStatement(ctx context.Context, source string, file io.Reader) (report Report, err error) {
	err = c.call(ctx, http.MethodPost, "statements", url.Values{"source": {source}}, io.NopCloser(file), &report)
	return report, err
}

func (c *Client) call(ctx context.Context, method, path string, query url.Values, body io.Reader, result any) error {
	reply, err := c.open(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	if err := json.NewDecoder(reply).Decode(result); err != nil {
		return fmt.Errorf("reading the reply of %s: %w", c.URL.Redacted(), err)
	}
	return nil
}

func (c *Client) open(ctx context.Context, method, path string, query url.Values, body io.Reader) (io.ReadCloser, error) {
	reply, err := c.send(ctx, method, path, query, body)
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

func (c *Client) send(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Response, error) {
	address := c.URL.JoinPath(Prefix, path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	if _, isJSON := body.(*bytes.Reader); body != nil && !isJSON {
		request.Header.Set("Content-Type", "application/octet-stream")
	}
	reply, err := c.HTTP.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the admin listener did not answer at %s: %w; is the server running?", c.URL.Redacted(), errors.Unwrap(err))
	}
	if reply.StatusCode == http.StatusOK {
		return reply, nil
	}
	defer reply.Body.Close()
	problem := &wire.Problem{}
	if json.NewDecoder(io.LimitReader(reply.Body, 64<<10)).Decode(problem) != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s answered %s; is it the admin listener?", c.URL.Redacted(), reply.Status)
	}
	return nil, problem
}
