package kserve

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const defaultRequestBytes = 64 << 20

// ReadRequest decodes an inference request into scope, which may be nil. maxBytes limits
// the body, and also the tensors that it decodes to; zero means 64 MiB. Model and
// Version come from the wildcards {model} and {version} of the route, if it has them.
func ReadRequest(r *http.Request, scope *tensor.Scope, maxBytes int64) (*Request, error) {
	d := decoder{body: r.Body, length: r.ContentLength, limit: cmp.Or(maxBytes, defaultRequestBytes), scope: (*memory.Scope)(scope)}
	var message wireRequest
	if err := d.message(r.Header, &message); err != nil {
		return nil, err
	}
	if message.Inputs == nil {
		return nil, malformed("the request has no list of inputs")
	}
	names := nameSet{}
	for _, o := range message.Outputs {
		if err := names.add(o.Name); err != nil {
			return nil, about(o.Name, err)
		}
	}
	inputs, err := d.values(message.Inputs)
	if err != nil {
		return nil, err
	}
	return &Request{r.PathValue("model"), r.PathValue("version"), message.ID, message.Parameters, inputs, message.Outputs, scope}, nil
}

// WriteResponse sends the outputs that the request asks for, each as JSON or binary
// data as it asks. An empty Model, Version or ID is the request's. If the response
// cannot be encoded, it sends that error and returns it.
func WriteResponse(w http.ResponseWriter, request *Request, response *Response) error {
	var e encoder
	if err := e.response(request, response, w.Header()); err != nil {
		WriteError(w, err)
		return err
	}
	return e.writeTo(w)
}

func (e *encoder) response(request *Request, r *Response, h http.Header) (err error) {
	if request == nil || r == nil {
		return errors.New("the request or its response is nil")
	}
	outputs := r.Outputs
	if len(request.Outputs) > 0 {
		outputs = make([]Value, len(request.Outputs))
	}
	allBinary, _ := request.Parameters.Get[bool](allBinaryKey)
	stated := map[string]Parameters{}
	for i, o := range request.Outputs {
		if outputs[i], err = find(r.Outputs, o.Name); err != nil {
			return err
		}
		stated[o.Name] = o.Parameters
	}
	isBinary := func(name string) bool {
		if own, ok := stated[name].Get[bool](binaryKey); ok {
			return own
		}
		return allBinary
	}
	message := wireResponse{Model: cmp.Or(r.Model, request.Model), Version: cmp.Or(r.Version, request.Version), ID: cmp.Or(r.ID, request.ID), Parameters: r.Parameters}
	if message.Outputs, err = e.values(outputs, isBinary); err == nil {
		err = e.finish(&message, h)
	}
	if err != nil {
		return errors.Join(&StatusError{http.StatusInternalServerError, err.Error()}, err)
	}
	return nil
}

// WriteError sends the text of err in the protocol's form. The status is that of a
// [StatusError], or 413 for [ErrTooLarge], 400 for [ErrMessage], and else 500.
func WriteError(w http.ResponseWriter, err error) {
	code, message := http.StatusInternalServerError, fmt.Sprint(err)
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	if status, ok := errors.AsType[*StatusError](err); ok {
		if message = status.Message; status.Code >= 400 && status.Code < 600 {
			code = status.Code
		}
	} else if overLimit || errors.Is(err, ErrTooLarge) {
		code = http.StatusRequestEntityTooLarge
	} else if errors.Is(err, ErrMessage) {
		code = http.StatusBadRequest
	}
	writeJSON(w, code, wireError{cmp.Or(message, http.StatusText(code))})
}

func writeJSON[T wireError | ServerMetadata | ModelMetadata](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true)) // Only a client that has gone makes this fail.
}

// Model is a model that [NewHandler] serves.
type Model struct {
	// Metadata needs a Name. It is published as it is, and inputs are not checked against it.
	Metadata ModelMetadata
	// Infer runs the model, on many goroutines at once. The inputs are in a scope that is
	// closed once the reply is sent. The text of an error goes to the client, by [WriteError].
	Infer func(context.Context, *Request) (*Response, error)
	// MaxBytes is the limit of [ReadRequest].
	MaxBytes int64
}

// NewHandler returns a handler for the protocol's health, metadata and inference routes, under /v2.
func NewHandler(models ...Model) (http.Handler, error) {
	byName := map[string]Model{}
	for _, m := range models {
		if _, taken := byName[m.Metadata.Name]; taken || m.Metadata.Name == "" || m.Infer == nil {
			return nil, fmt.Errorf("model %q needs a name of its own and an Infer function", m.Metadata.Name)
		}
		byName[m.Metadata.Name] = m
	}
	mux := http.NewServeMux()
	route := func(method, suffix string, serve func(Model, http.ResponseWriter, *http.Request)) {
		handle := func(w http.ResponseWriter, r *http.Request) {
			name, version := r.PathValue("model"), r.PathValue("version")
			switch m, ok := byName[name]; {
			case !ok:
				WriteError(w, &StatusError{http.StatusNotFound, fmt.Sprintf("no model is called %.64q", name)})
			case version != "" && !slices.Contains(m.Metadata.Versions, version):
				WriteError(w, &StatusError{http.StatusNotFound, fmt.Sprintf("model %q has no version %.64q", name, version)})
			default:
				serve(m, w, r)
			}
		}
		mux.HandleFunc(method+" /v2/models/{model}"+suffix, handle)
		mux.HandleFunc(method+" /v2/models/{model}/versions/{version}"+suffix, handle)
	}
	route("POST", "/infer", Model.serve)
	route("GET", "/ready", func(Model, http.ResponseWriter, *http.Request) {})
	route("GET", "", func(m Model, w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, m.Metadata) })
	mux.HandleFunc("GET /v2/health/live", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v2/health/ready", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v2", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, ServerMetadata{Name: "tensorbuf", Version: "2", Extensions: []string{"binary_tensor_data"}})
	})
	return mux, nil
}

func (m Model) serve(w http.ResponseWriter, r *http.Request) {
	scope := tensor.NewScope()
	defer scope.Close()
	var response *Response
	request, err := ReadRequest(r, scope, m.MaxBytes)
	if err == nil {
		response, err = m.Infer(r.Context(), request)
	}
	if err != nil {
		WriteError(w, err)
		return
	}
	_ = WriteResponse(w, request, response) // The client has been told, or has gone.
}
