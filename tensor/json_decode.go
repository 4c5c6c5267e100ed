package tensor

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
)

const jsonSpace = " \t\r\n"

// UnmarshalJSON reads the form of [Tensor.MarshalJSON]. The datatype may be any
// name that [dtype.Parse] takes, the data may be flat or nested as the shape says,
// and other keys are ignored. A float is rounded once, to nearest, and a number
// that the dtype cannot hold gives [dtype.ErrRange].
//
// JSON's null leaves t as it is. Otherwise, since a tensor never changes its
// dtype or shape, t must be the zero Tensor: any other gives [ErrInitialized].
func (t *Tensor) UnmarshalJSON(text []byte) error {
	if t != nil && string(bytes.Trim(text, jsonSpace)) == "null" {
		return nil
	}
	if err := t.checkUnset(); err != nil {
		return err
	}
	decoded, err := decodeJSON(text)
	if err == nil {
		*t = *decoded
	}
	return err
}

func decodeJSON(text []byte) (*Tensor, error) {
	var fields struct {
		Datatype string          `json:"datatype"`
		Shape    json.RawMessage `json:"shape"`
		Data     json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrEncoding, err)
	}
	if fields.Datatype == "" || !bytes.HasPrefix(fields.Shape, []byte("[")) || !bytes.HasPrefix(fields.Data, []byte("[")) {
		return nil, fmt.Errorf(`%w: a JSON tensor needs the string "datatype" and the arrays "shape" and "data"`, ErrEncoding)
	}
	dt, err := dtype.Parse(fields.Datatype)
	if err != nil {
		return nil, err
	}
	shape, err := decodeJSONShape(fields.Shape)
	if err != nil {
		return nil, err
	}
	count, err := layout.Count(shape)
	if err != nil {
		return nil, err
	}
	// Counting commas first means that a short text cannot ask for a large tensor.
	if most := bytes.Count(fields.Data, []byte(",")) + 1; count > most {
		return nil, fmt.Errorf("%w: %s has %d elements, the JSON data has at most %d", ErrShape, layout.Format(shape), count, most)
	}
	t, err := Zeros(dt, shape...)
	if err != nil {
		return nil, err
	}
	r := jsonReader{rest: fields.Data, dst: t}
	if r.isFlat() {
		shape = []int{count}
	}
	return t.unless(r.readArray(shape))
}

func decodeJSONShape(text []byte) ([]int, error) {
	if bytes.Count(text, []byte(",")) >= MaxRank {
		return nil, fmt.Errorf("%w: the JSON shape has more than %d axes", ErrShape, MaxRank)
	}
	var shape []int
	// Package json would read a null as 0.
	if err := json.Unmarshal(text, &shape); err != nil || bytes.Contains(text, []byte("null")) {
		return nil, fmt.Errorf("%w: the JSON shape %.64q is not a list of sizes", ErrShape, text)
	}
	return shape, nil
}

// A jsonReader fills a new tensor from an array that is known to be valid JSON.
type jsonReader struct {
	rest  []byte
	dst   *Tensor
	index int // of the next element
}

// isFlat reports whether the data is one list of elements.
func (r jsonReader) isFlat() bool {
	depth := 0
	for r.skip('[') {
		depth++
	}
	return depth == 1 || r.dst.Rank() == 0 || depth == 2 && r.dst.DType().IsComplex() && r.dst.Len() > 0
}

// skip reads a punctuation mark, if it comes next.
func (r *jsonReader) skip(mark byte) (found bool) {
	r.rest, found = bytes.CutPrefix(bytes.TrimLeft(r.rest, jsonSpace), []byte{mark})
	return found
}

// readList reads an array of exactly n items.
func (r *jsonReader) readList(n int, readItem func(i int) error) error {
	if !r.skip('[') {
		return r.shapeError()
	}
	for i := range n {
		if i > 0 && !r.skip(',') {
			return r.shapeError()
		}
		if err := readItem(i); err != nil {
			return err
		}
	}
	if !r.skip(']') {
		return r.shapeError()
	}
	return nil
}

func (r *jsonReader) shapeError() error {
	return fmt.Errorf("%w: the JSON data does not suit %s, at element %d", ErrShape, r.dst.view().Describe(), r.index)
}

func (r *jsonReader) readArray(shape []int) error {
	if len(shape) == 0 {
		return r.readElement()
	}
	return r.readList(shape[0], func(int) error { return r.readArray(shape[1:]) })
}

func (r *jsonReader) readElement() error {
	var codes [2]uint64
	readPart := func(i int) (err error) {
		codes[i], err = r.readCode()
		return err
	}
	var err error
	if r.dst.DType().IsComplex() {
		err = r.readList(len(codes), readPart)
	} else {
		err = readPart(0)
	}
	if err != nil {
		return err
	}
	element{r.dst.DType(), codes[0], codes[1]}.store(r.dst.view().Address(r.index))
	r.index++
	return nil
}

func (r *jsonReader) readCode() (uint64, error) {
	end := bytes.IndexAny(r.rest, ",[]")
	token := bytes.Trim(r.rest[:max(end, 0)], jsonSpace)
	if len(token) == 0 {
		return 0, r.shapeError()
	}
	r.rest = r.rest[end:]
	switch string(token) {
	case jsonNaN, jsonInf, jsonNegInf:
		token = bytes.Trim(token, `"`)
	}
	code, err := dtype.ParseBits(r.dst.DType().Real(), string(token))
	if err != nil {
		return 0, fmt.Errorf("%w: element %d of the JSON data: %w", ErrEncoding, r.index, err)
	}
	return code, nil
}
