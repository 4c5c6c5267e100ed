// Package kserve speaks the Open Inference Protocol over HTTP, as Triton, KServe
// and MLServer do, in JSON and with Triton's binary extension.
//
// A [Client] calls a server. [NewHandler] is a server, and [ReadRequest] and
// [WriteResponse] are its parts. [Value.Raw] and [FromRaw] serve users of gRPC.
package kserve

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"

	"github.com/tensorbuf/tensorbuf/tensor"
)

var (
	// ErrMessage reports a request or reply that is malformed, is cut short or contradicts itself.
	ErrMessage = errors.New("bad inference message")
	// ErrTooLarge reports a request or reply that passes a limit.
	ErrTooLarge = errors.New("inference message is too large")
)

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMessage, fmt.Errorf(format, args...))
}

// Request asks for one run of a model.
type Request struct {
	Model      string
	Version    string // If empty, the server chooses.
	ID         string // Optional. The reply repeats it.
	Parameters Parameters
	Inputs     []Value
	Outputs    []RequestedOutput // If empty, all of them.

	// Scope is where [Client.Infer] puts the outputs. If it is nil, they go
	// in the scope of the first input that has one.
	Scope *tensor.Scope
}

// RequestedOutput names an output that the reply should have.
type RequestedOutput struct {
	Name       string     `json:"name"`
	Parameters Parameters `json:"parameters,omitempty"`
}

// Response is a model's reply.
type Response struct {
	Model, Version, ID string
	Parameters         Parameters
	Outputs            []Value
}

// Input returns the input with the given name, which must be numeric.
func (r *Request) Input(name string) (*tensor.Tensor, error) { return findTensor(r.Inputs, name) }

// InputStrings returns the input with the given name, which must be BYTES.
func (r *Request) InputStrings(name string) (*Strings, error) { return findStrings(r.Inputs, name) }

// Output returns the output with the given name, which must be numeric.
func (r *Response) Output(name string) (*tensor.Tensor, error) { return findTensor(r.Outputs, name) }

// OutputStrings returns the output with the given name, which must be BYTES.
func (r *Response) OutputStrings(name string) (*Strings, error) { return findStrings(r.Outputs, name) }

func find(values []Value, name string) (Value, error) {
	var names []string
	for _, v := range values {
		if v.Name == name {
			return v, nil
		}
		if len(names) < 32 {
			names = append(names, v.Name)
		}
	}
	return Value{}, malformed("no tensor of the %d is called %.64q; the names include %.64q", len(values), name, names)
}

func findTensor(values []Value, name string) (*tensor.Tensor, error) {
	v, err := find(values, name)
	if err == nil && v.Tensor == nil {
		err = malformed("%.64q holds strings, not numbers", name)
	}
	return v.Tensor, err
}

func findStrings(values []Value, name string) (*Strings, error) {
	v, err := find(values, name)
	if err == nil && v.Strings == nil {
		err = malformed("%.64q holds numbers, not strings", name)
	}
	return v.Strings, err
}

// Parameters are settings that a server defines, such as Triton's "priority".
// Each is kept as JSON, so that a 64-bit integer stays exact.
type Parameters map[string]jsontext.Value

// Parameter lists the types that a parameter may have.
type Parameter interface {
	bool | string | int | int64 | uint64 | float64
}

// Set stores a parameter, and makes the map if it is nil.
func (p *Parameters) Set[T Parameter](key string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("parameter %q: %w", key, err)
	}
	if *p == nil {
		*p = Parameters{}
	}
	(*p)[key] = text
	return nil
}

// Get returns a parameter, and whether it is there and a T can hold it.
func (p Parameters) Get[T Parameter](key string) (value T, ok bool) {
	text := p[key]
	ok = text.Kind() != 'n' && json.Unmarshal(text, &value) == nil
	return value, ok
}

// withDefault returns a copy of p, with the given JSON if p lacks the key.
func (p Parameters) withDefault(key, text string) Parameters {
	all := Parameters{key: jsontext.Value(text)}
	maps.Copy(all, p)
	return all
}
