package safetensors

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// header is what a file's JSON says, not yet checked against its data.
type header struct {
	entries  []archive.Entry
	spans    []span
	metadata map[string]string
}

// headerParser reads token by token, which keeps the order of the entries and
// allocates little more than their names.
type headerParser struct {
	header
	in      *jsontext.Decoder
	text    []byte   // the last string that needed unescaping
	numbers []uint64 // the last list
	axes    []int    // room for shapes
}

func parseHeader(text []byte) (*header, error) {
	// Duplicates are refused below and by the container, at less cost.
	p := headerParser{in: jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true))}
	if err := p.expect('{'); err != nil {
		return nil, err
	}
	for hasMetadata := false; p.in.PeekKind() != '}'; {
		key, err := p.readString()
		if err != nil {
			return nil, err
		}
		name := string(key)
		switch {
		case name != metadataKey:
			err = p.readEntry(name)
		case hasMetadata:
			err = errors.New("appears twice")
		default:
			hasMetadata, err = true, p.readMetadata()
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	if err := p.expect('}'); err != nil {
		return nil, err
	}
	if _, err := p.in.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON object")
	}
	return &p.header, nil
}

func (p *headerParser) readMetadata() error {
	value, err := p.in.ReadValue()
	if err != nil {
		return err
	}
	return json.Unmarshal(value, &p.metadata)
}

func (p *headerParser) readEntry(name string) error {
	const hasType, hasShape, hasOffsets, hasAll = 1, 2, 4, 7
	if err := p.expect('{'); err != nil {
		return err
	}
	e, s, seen := archive.Entry{Name: name}, span{entry: len(p.entries)}, 0
	for p.in.PeekKind() != '}' {
		key, err := p.readString()
		if err != nil {
			return err
		}
		var field int
		switch string(key) {
		case "dtype":
			field, err = hasType, p.readType(&e)
		case "shape":
			field, err = hasShape, p.readShape(&e)
		case "data_offsets":
			field, err = hasOffsets, p.readOffsets(&s)
		default:
			err = p.in.SkipValue()
		}
		if err != nil {
			return err
		}
		if seen&field != 0 {
			return errors.New("a field appears twice")
		}
		seen |= field
	}
	if seen != hasAll {
		return errors.New("dtype, shape or data_offsets is missing")
	}
	if len(p.entries) == cap(p.entries) { // append alone would copy a long list five times over
		p.entries, p.spans = slices.Grow(p.entries, len(p.entries)), slices.Grow(p.spans, len(p.spans))
	}
	p.entries, p.spans = append(p.entries, e), append(p.spans, s)
	return p.expect('}')
}

func (p *headerParser) readType(e *archive.Entry) error {
	name, err := p.readString()
	if err != nil {
		return err
	}
	for dt, known := range &typeNames {
		if known == string(name) && known != "" {
			e.DType, e.Type = dtype.DType(dt), known
			return nil
		}
	}
	e.Type = string(name)
	return nil
}

func (p *headerParser) readShape(e *archive.Entry) error {
	if err := p.readNumbers(tensor.MaxRank); err != nil {
		return fmt.Errorf("shape: %w", err)
	}
	rank := len(p.numbers)
	if len(p.axes) <= rank {
		p.axes = make([]int, 8*tensor.MaxRank)
	}
	e.Shape, p.axes = p.axes[:rank:rank], p.axes[rank:]
	for i, n := range p.numbers {
		if n > math.MaxInt {
			return fmt.Errorf("shape: an axis of %d overflows int", n)
		}
		e.Shape[i] = int(n)
	}
	return nil
}

func (p *headerParser) readOffsets(s *span) error {
	if err := p.readNumbers(2); err != nil {
		return fmt.Errorf("data_offsets: %w", err)
	}
	if len(p.numbers) != 2 {
		return fmt.Errorf("data_offsets is %v, not a start and an end", p.numbers)
	}
	s.start, s.end = p.numbers[0], p.numbers[1]
	return nil
}

func (p *headerParser) readNumbers(limit int) error {
	if err := p.expect('['); err != nil {
		return err
	}
	for p.numbers = p.numbers[:0]; p.in.PeekKind() != ']'; {
		value, err := p.in.ReadValue()
		if err != nil {
			return err
		}
		if len(p.numbers) == limit {
			return fmt.Errorf("more than %d numbers", limit)
		}
		n, err := strconv.ParseUint(string(value), 10, 64)
		if err != nil {
			return fmt.Errorf("%.32q is not a size", []byte(value))
		}
		p.numbers = append(p.numbers, n)
	}
	return p.expect(']')
}

// readString returns text that lasts until the next read.
func (p *headerParser) readString() ([]byte, error) {
	value, err := p.in.ReadValue()
	switch {
	case err != nil:
		return nil, err
	case value.Kind() != '"':
		return nil, fmt.Errorf("%.32q is not a string", []byte(value))
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1], nil
	}
	p.text, err = jsontext.AppendUnquote(p.text[:0], value)
	return p.text, err
}

func (p *headerParser) expect(kind jsontext.Kind) error {
	token, err := p.in.ReadToken()
	if err == nil && token.Kind() != kind {
		return fmt.Errorf("found %v in place of %v", token.Kind(), kind)
	}
	return err
}
