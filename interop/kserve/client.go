package kserve

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

const (
	defaultReplyBytes = 1 << 30
	maxMetadataBytes  = 1 << 20
	maxErrorBytes     = 64 << 10
)

// Client calls a server. Only URL is required. Goroutines may share a Client.
type Client struct {
	// URL is the server's address without "/v2", such as "http://localhost:8000".
	URL string
	// HTTP sends the requests. Nil means [http.DefaultClient]. Unless it has its own
	// CheckRedirect, a redirect is a [StatusError], so that inputs and credentials go only to URL.
	HTTP *http.Client
	// Header is added to each request. It may set Host.
	Header http.Header
	// JSON sends and asks for tensors as JSON, for a server that lacks the binary extension.
	JSON bool
	// MaxBytes limits a reply's body, and also the tensors that it decodes to. Zero means 1 GiB.
	MaxBytes int64
}

// StatusError is a server's refusal. A [Model] may return one to choose the status of its reply.
type StatusError struct {
	Code    int    // the HTTP status
	Message string // as the server wrote it
}

// Error quotes the message, so that it cannot forge a line in a log or control a terminal.
func (e *StatusError) Error() string {
	return fmt.Sprintf("the server replied %d %s: %q", e.Code, http.StatusText(e.Code), e.Message)
}

// Infer runs a model. It does not touch the inputs after it returns.
func (c *Client) Infer(ctx context.Context, r *Request) (*Response, error) {
	if r == nil {
		return nil, malformed("the request is nil")
	}
	response, err := c.infer(ctx, r)
	// MLServer meets binary data with one of these, and neither names the cause.
	if status, ok := errors.AsType[*StatusError](err); ok && !c.JSON &&
		(status.Code == http.StatusUnprocessableEntity || strings.HasPrefix(status.Message, "Traceback")) {
		return nil, fmt.Errorf("running model %q (set Client.JSON if the server lacks the binary extension): %w", r.Model, err)
	}
	if err != nil {
		return nil, fmt.Errorf("running model %q: %w", r.Model, err)
	}
	return response, nil
}

func (c *Client) infer(ctx context.Context, r *Request) (*Response, error) {
	path, err := modelPath(r.Model, r.Version)
	if err != nil {
		return nil, err
	}
	request, err := c.newRequest(ctx, http.MethodPost, path+"/infer")
	if err != nil {
		return nil, err
	}
	var body upload
	defer body.end()
	if err := body.request(r, !c.JSON, request.Header); err != nil {
		return nil, err
	}
	request.Body, request.ContentLength = body.open(), body.length
	request.GetBody = func() (io.ReadCloser, error) { return body.open(), nil }
	reply, err := c.do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	d := decoder{body: reply.Body, length: reply.ContentLength, limit: cmp.Or(c.MaxBytes, defaultReplyBytes), scope: r.outputScope()}
	return d.response(reply.Header)
}

func (r *Request) outputScope() *memory.Scope {
	scope := (*memory.Scope)(r.Scope)
	for _, v := range r.Inputs {
		scope = cmp.Or(scope, view.ScopeOf((*view.View)(v.Tensor)))
	}
	return scope
}

func (e *encoder) request(r *Request, isBinary bool, h http.Header) error {
	inputs, err := e.values(r.Inputs, func(string) bool { return isBinary })
	if err != nil {
		return err
	}
	message := wireRequest{r.ID, r.Parameters, inputs, slices.Clone(r.Outputs)}
	if isBinary {
		message.Parameters = r.Parameters.withDefault(allBinaryKey, "true")
		// An output that is listed gets the setting too, for servers that look only there.
		for i, o := range r.Outputs {
			message.Outputs[i].Parameters = o.Parameters.withDefault(binaryKey, string(message.Parameters[allBinaryKey]))
		}
	}
	return e.finish(&message, h)
}

func (d *decoder) response(h http.Header) (*Response, error) {
	var message wireResponse
	switch err := d.message(h, &message); {
	case err != nil:
		return nil, err
	case message.Error != "":
		return nil, &StatusError{http.StatusOK, message.Error}
	case message.Outputs == nil:
		return nil, malformed("the reply has no list of outputs")
	}
	outputs, err := d.values(message.Outputs)
	if err != nil {
		return nil, err
	}
	return &Response{message.Model, message.Version, message.ID, message.Parameters, outputs}, nil
}

// Live returns nil if the server answers requests.
func (c *Client) Live(ctx context.Context) error { return c.probe(ctx, "/health/live") }

// Ready returns nil if all the server's models are ready.
func (c *Client) Ready(ctx context.Context) error { return c.probe(ctx, "/health/ready") }

// ModelReady returns nil if a model is ready. The version may be empty.
func (c *Client) ModelReady(ctx context.Context, model, version string) error {
	path, err := modelPath(model, version)
	if err != nil {
		return err
	}
	return c.probe(ctx, path+"/ready")
}

// ServerMetadata returns the server's name and extensions.
func (c *Client) ServerMetadata(ctx context.Context) (*ServerMetadata, error) {
	return c.metadata[ServerMetadata](ctx, "")
}

// ModelMetadata returns a model's inputs and outputs. The version may be empty.
func (c *Client) ModelMetadata(ctx context.Context, model, version string) (*ModelMetadata, error) {
	path, err := modelPath(model, version)
	if err != nil {
		return nil, err
	}
	return c.metadata[ModelMetadata](ctx, path)
}

func (c *Client) probe(ctx context.Context, path string) error {
	text, err := c.get(ctx, path)
	// The body is usually empty, but a server may give its answer there.
	var state struct {
		Live  *bool `json:"live"`
		Ready *bool `json:"ready"`
	}
	if err == nil && json.Unmarshal(text, &state) == nil {
		if up := cmp.Or(state.Ready, state.Live); up != nil && !*up {
			return &StatusError{http.StatusOK, string(text)}
		}
	}
	return err
}

func (c *Client) metadata[T ServerMetadata | ModelMetadata](ctx context.Context, path string) (*T, error) {
	text, err := c.get(ctx, path)
	if err != nil {
		return nil, err
	}
	metadata := new(T)
	if err := json.Unmarshal(text, metadata); err != nil {
		return nil, malformed("%w", err)
	}
	return metadata, nil
}

func (c *Client) get(ctx context.Context, path string) ([]byte, error) {
	request, err := c.newRequest(ctx, http.MethodGet, path)
	if err != nil {
		return nil, err
	}
	reply, err := c.do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	text, err := readReply(reply, maxMetadataBytes+1)
	if len(text) > maxMetadataBytes {
		return nil, fmt.Errorf("%w: the reply to /v2%s has more than %d bytes", ErrTooLarge, path, maxMetadataBytes)
	}
	return text, err
}

// readReply returns up to limit bytes of a body that holds no tensors.
func readReply(reply *http.Response, limit int64) ([]byte, error) {
	d := decoder{body: reply.Body, length: reply.ContentLength}
	if d.length != 0 {
		if err := d.decompress(reply.Header.Get("Content-Encoding")); err != nil {
			return nil, err
		}
	}
	text, err := io.ReadAll(io.LimitReader(d.body, limit))
	return text, readFailure(err, int64(len(text)), d.length)
}

func modelPath(model, version string) (string, error) {
	// Escaping leaves dots, which would name another path.
	if model == "" || model == "." || model == ".." || version == "." || version == ".." {
		return "", malformed("no model can have the name %q and the version %q", model, version)
	}
	path := "/models/" + url.PathEscape(model)
	if version != "" {
		path += "/versions/" + url.PathEscape(version)
	}
	return path, nil
}

func (c *Client) newRequest(ctx context.Context, method, path string) (*http.Request, error) {
	base, err := url.Parse(c.URL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The URL is left out because it may hold a password.
		return nil, errors.New(`the client's URL must have the form "http://host:port" or "https://host:port"`)
	}
	request, err := http.NewRequestWithContext(ctx, method, base.JoinPath("v2"+path).String(), nil)
	if err != nil {
		return nil, err
	}
	for key, values := range c.Header {
		for _, value := range values {
			request.Header.Add(key, value)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	// Go would ask for gzip, which takes a server far longer than sending the tensors.
	request.Header.Set("Accept-Encoding", cmp.Or(request.Header.Get("Accept-Encoding"), "identity"))
	return request, nil
}

// do returns a reply whose status is 200.
func (c *Client) do(request *http.Request) (*http.Response, error) {
	client := *cmp.Or(c.HTTP, http.DefaultClient)
	if client.CheckRedirect == nil {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	reply, err := client.Do(request)
	if err != nil || reply.StatusCode == http.StatusOK {
		return reply, err
	}
	defer reply.Body.Close()
	if to, err := reply.Location(); err == nil && reply.StatusCode/100 == 3 {
		return nil, &StatusError{reply.StatusCode, "a redirect to " + to.Redacted() + ", which the client does not follow"}
	}
	// The status is worth reporting even if the body breaks off.
	text, _ := readReply(reply, maxErrorBytes)
	var refusal wireError
	if json.Unmarshal(text, &refusal) != nil || refusal.Error == "" {
		refusal.Error = strings.TrimSpace(string(text))
	}
	return nil, &StatusError{reply.StatusCode, refusal.Error}
}
