package kserve

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// An encoder builds a body: the JSON, and then the bytes of some tensors, which stay where they are.
type encoder struct {
	text   []byte
	dense  []*tensor.Tensor
	length int64
}

// values returns the JSON of each value, and queues the bytes of those that are binary.
func (e *encoder) values(values []Value, isBinary func(name string) bool) ([]wireValue, error) {
	wire, names := make([]wireValue, len(values)), nameSet{}
	for i, v := range values {
		err := names.add(v.Name)
		if err == nil {
			wire[i], err = e.value(v, isBinary(v.Name))
		}
		if err != nil {
			return nil, about(v.Name, err)
		}
	}
	return wire, nil
}

func (e *encoder) value(v Value, isBinary bool) (w wireValue, err error) {
	w = wireValue{Name: v.Name, Parameters: maps.Clone(v.Parameters)}
	delete(w.Parameters, sizeKey)
	if w.Datatype, w.Shape, err = v.describe(); err != nil {
		return w, err
	}
	if !isBinary {
		w.Data, err = jsonData(v)
		return w, err
	}
	dense, err := v.dense()
	if err != nil {
		return w, err
	}
	raw, err := dense.Bytes()
	if err != nil {
		return w, err
	}
	e.dense = append(e.dense, dense)
	e.length += int64(len(raw))
	err = w.Parameters.Set(sizeKey, len(raw))
	return w, err
}

func jsonData(v Value) ([]byte, error) {
	if v.Strings != nil {
		text, err := json.Marshal(v.Strings.Data)
		if err != nil {
			return nil, fmt.Errorf("JSON carries only UTF-8, so use binary data: %w", err)
		}
		return text, nil
	}
	text, err := v.Tensor.MarshalJSON()
	_, data, _ := bytes.Cut(text, []byte(`"data":`))
	return bytes.TrimSuffix(data, []byte("}")), err
}

// finish encodes the message, and describes the whole body in h.
func (e *encoder) finish[T wireRequest | wireResponse](message *T, h http.Header) (err error) {
	if e.text, err = json.Marshal(message, json.Deterministic(true)); err != nil {
		return malformed("%w", err)
	}
	e.length += int64(len(e.text))
	h.Set("Content-Length", strconv.FormatInt(e.length, 10))
	h.Set("Content-Type", "application/json")
	h.Del(lengthHeader)
	if len(e.dense) > 0 {
		h.Set("Content-Type", "application/octet-stream")
		h.Set(lengthHeader, strconv.Itoa(len(e.text)))
	}
	return nil
}

// withBytes keeps a contiguous tensor's memory open while use runs.
func withBytes(t *tensor.Tensor, use func([]byte) error) (err error) {
	v := (*view.View)(t)
	hold, err := v.Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)
	return use(v.Dense())
}

func (e *encoder) writeTo(w io.Writer) error {
	write := func(raw []byte) error {
		_, err := w.Write(raw)
		return err
	}
	err := write(e.text)
	for i := 0; i < len(e.dense) && err == nil; i++ {
		err = withBytes(e.dense[i], write)
	}
	return err
}

// An upload lends a body to an HTTP transport. That may go on reading after the
// call has returned, when the caller is free to write to the tensors, so end stops it.
type upload struct {
	encoder
	mu    sync.Mutex
	ended bool
}

func (u *upload) end() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended = true
}

// open returns a reader from the start of the body.
func (u *upload) open() io.ReadCloser {
	return io.NopCloser(io.MultiReader(bytes.NewReader(u.text), &uploadReader{upload: u, rest: u.dense}))
}

type uploadReader struct {
	upload *upload
	rest   []*tensor.Tensor
	offset int // in the first of rest
}

func (r *uploadReader) Read(p []byte) (n int, err error) {
	r.upload.mu.Lock()
	defer r.upload.mu.Unlock()
	switch {
	case len(r.rest) == 0:
		return 0, io.EOF
	case r.upload.ended:
		return 0, io.ErrClosedPipe
	}
	for n < len(p) && len(r.rest) > 0 && err == nil {
		err = withBytes(r.rest[0], func(raw []byte) error {
			copied := copy(p[n:], raw[r.offset:])
			n += copied
			if r.offset += copied; r.offset == len(raw) {
				r.rest, r.offset = r.rest[1:], 0
			}
			return nil
		})
	}
	return n, err
}
