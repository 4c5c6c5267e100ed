package kserve

import (
	"bytes"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const (
	// trustedSize is the most that is allocated on the sender's word alone.
	trustedSize = 64 << 10
	// A larger tensor is allocated once one part in arrivedShare has come, so a
	// short message cannot claim much memory, and only that part is copied.
	arrivedShare = 64
	// stringSize is the memory that a Go string takes, apart from its bytes.
	stringSize = 16
)

// A decoder reads one body: the JSON, and then the binary data that it announces.
type decoder struct {
	body   io.Reader
	length int64 // of the body, or -1 if that is not known
	limit  int64 // for the body, and again for the tensors that it decodes to
	scope  *memory.Scope

	textSize int64
	binary   bool // The body has the binary extension's header.
}

// message reads the JSON.
func (d *decoder) message[T wireRequest | wireResponse](h http.Header, message *T) (err error) {
	d.limit = min(d.limit, math.MaxInt-1)
	if d.length > d.limit {
		return d.tooLarge("the body has", d.length)
	}
	if err := d.decompress(h.Get("Content-Encoding")); err != nil {
		return err
	}
	size := d.length
	if stated := h.Values(lengthHeader); len(stated) > 0 {
		d.binary = true
		switch size, err = strconv.ParseInt(stated[0], 10, 64); {
		case err != nil || size <= 0 || len(stated) > 1:
			return malformed("%s is %.64q, not one positive number", lengthHeader, strings.Join(stated, ", "))
		case d.length >= 0 && size > d.length:
			return malformed("%s is %d, and the whole body has %d bytes", lengthHeader, size, d.length)
		case size > d.limit:
			return d.tooLarge("the JSON has", size)
		}
	}
	var text []byte
	if size >= 0 {
		text, err = d.take(size)
	} else if text, err = io.ReadAll(io.LimitReader(d.body, d.limit+1)); err != nil {
		err = readFailure(err, int64(len(text)), -1)
	} else if int64(len(text)) > d.limit {
		err = d.tooLarge("the JSON has at least", int64(len(text)))
	}
	if err != nil {
		return err
	}
	d.textSize = int64(len(text))
	return unmarshal(text, message)
}

func (d *decoder) tooLarge(what string, size int64) error {
	return fmt.Errorf("%w: %s %d bytes, and MaxBytes is %d", ErrTooLarge, what, size, d.limit)
}

func (d *decoder) decompress(encoding string) (err error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return nil
	case "gzip":
		d.body, err = gzip.NewReader(d.body)
	case "deflate":
		d.body, err = zlib.NewReader(d.body)
	default:
		err = errors.ErrUnsupported
	}
	if d.length = -1; err != nil {
		return malformed("Content-Encoding %.64q: %w", encoding, err)
	}
	return nil
}

// take reads size bytes, into memory that grows as they come.
func (d *decoder) take(size int64) ([]byte, error) {
	if size <= trustedSize {
		data := make([]byte, size)
		n, err := io.ReadFull(d.body, data)
		return data, readFailure(err, int64(n), size)
	}
	data, err := io.ReadAll(io.LimitReader(d.body, size))
	if err == nil && int64(len(data)) < size {
		err = io.ErrUnexpectedEOF
	}
	return data, readFailure(err, int64(len(data)), size)
}

// readFailure explains an error in reading want bytes, or all of them if want is negative.
func readFailure(err error, got, want int64) error {
	switch {
	case err == nil:
		return nil
	case isCorrupt(err):
		return malformed("the compressed body is corrupt: %w", err)
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("reading the body: %w", err)
	case want < 0:
		return malformed("the body is cut short after %d bytes: %w", got, io.ErrUnexpectedEOF)
	}
	return malformed("the body is cut short, with %d of the next %d bytes: %w", got, want, io.ErrUnexpectedEOF)
}

func isCorrupt(err error) bool {
	_, inStream := errors.AsType[flate.CorruptInputError](err)
	return inStream || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) || errors.Is(err, zlib.ErrChecksum)
}

// A plannedValue is a tensor whose description has been checked.
type plannedValue struct {
	valueType
	size int64          // of its binary data
	data jsontext.Value // nil if it is binary
}

// values checks every size against the others and the limit, and only then reads the tensors.
func (d *decoder) values(wire []wireValue) ([]Value, error) {
	plans, names := make([]plannedValue, len(wire)), nameSet{}
	length, room := d.textSize, d.limit
	for i, w := range wire {
		err := names.add(w.Name)
		if err == nil {
			plans[i], err = d.plan(w)
		}
		if err != nil {
			return nil, about(w.Name, err)
		}
		p := plans[i]
		each := int64(stringSize)
		if p.datatype != Bytes {
			each = int64(p.dtype.BitSize() / 8)
		}
		if p.size > d.limit-length || int64(p.count) > room/each {
			return nil, about(w.Name, fmt.Errorf("%w: %v takes it past MaxBytes, which is %d", ErrTooLarge, p.valueType, d.limit))
		}
		length, room = length+p.size, room-int64(p.count)*each
	}
	if d.length >= 0 && length != d.length {
		return nil, malformed("the JSON and its tensors take %d bytes, and the body has %d", length, d.length)
	}
	values := make([]Value, len(wire))
	for i, w := range wire {
		delete(w.Parameters, sizeKey)
		values[i] = Value{Name: w.Name, Parameters: w.Parameters}
		if err := d.read(&values[i], plans[i]); err != nil {
			return nil, about(w.Name, err)
		}
	}
	// Reading to the end also checks a compressed body's checksum, and frees the connection.
	if n, err := io.ReadFull(d.body, make([]byte, 1)); n > 0 {
		return nil, malformed("the body goes on after the %d bytes of the JSON and its tensors", length)
	} else if !errors.Is(err, io.EOF) {
		return nil, readFailure(err, length, -1)
	}
	return values, nil
}

func (d *decoder) plan(w wireValue) (p plannedValue, err error) {
	if w.Shape == nil {
		return p, malformed("there is no shape")
	}
	if p.valueType, err = parseType(w.Datatype, w.Shape); err != nil {
		return p, err
	}
	if w.Data.Kind() != 'n' {
		p.data = w.Data
	}
	stated, isBinary := w.Parameters[sizeKey]
	size, ok := w.Parameters.Get[int64](sizeKey)
	switch {
	case !isBinary && p.data == nil && p.count > 0:
		return p, malformed("there is neither data nor %s", sizeKey)
	case !isBinary:
		return p, nil
	case p.data != nil:
		return p, malformed("there is both data and %s", sizeKey)
	case !ok:
		return p, malformed("%s is %.64q, not a size", sizeKey, string(stated))
	case !d.binary && size != 0:
		return p, malformed("there is %s, but no %s header", sizeKey, lengthHeader)
	}
	p.size = size
	return p, p.checkSize(size)
}

func (d *decoder) read(v *Value, p plannedValue) (err error) {
	switch {
	case p.datatype != Bytes && p.data == nil:
		v.Tensor, err = d.readBinary(p.dtype, p.shape, p.size)
	case p.datatype != Bytes:
		v.Tensor, err = d.readJSON(p)
	case p.data != nil:
		v.Strings, err = readJSONStrings(p)
	default:
		var raw []byte
		if raw, err = d.take(p.size); err == nil {
			v.Strings, err = p.splitStrings(string(raw))
		}
	}
	return err
}

// readBinary reads from the body straight into a new tensor.
func (d *decoder) readBinary(dt dtype.DType, shape []int, size int64) (_ *tensor.Tensor, err error) {
	var first []byte
	if size > trustedSize {
		if first, err = d.take(size / arrivedShare); err != nil {
			return nil, err
		}
	}
	v := new(view.View)
	if err := v.Layout().SetRowMajor(shape); err != nil {
		return nil, err
	}
	if err := v.AllocateIn(d.scope, dt); err != nil {
		return nil, err
	}
	// With a hold, the scope's Close would wait for as long as the sender likes.
	loan, err := v.Lifetime().Lend()
	if err != nil {
		return nil, err
	}
	defer loan.Return()
	raw := v.Dense()
	n, err := io.ReadFull(d.body, raw[copy(raw, first):])
	return (*tensor.Tensor)(v), cmp.Or(readFailure(err, int64(len(first)+n), size), v.Lifetime().Check())
}

func (d *decoder) readJSON(p plannedValue) (*tensor.Tensor, error) {
	shape, err := json.Marshal(p.shape)
	if err != nil {
		return nil, err
	}
	t := new(tensor.Tensor)
	if err := t.UnmarshalJSON(fmt.Appendf(nil, `{"datatype":%q,"shape":%s,"data":%s}`, p.datatype, shape, []byte(p.data))); err != nil {
		return nil, malformed("%w", err)
	}
	v := (*view.View)(t)
	v.Enter(d.scope)
	return t, v.Lifetime().Check()
}

// readJSONStrings takes a flat list, or lists that are nested as the shape says.
func readJSONStrings(p plannedValue) (*Strings, error) {
	dims := p.shape
	if first := bytes.TrimLeft(p.data[1:], " \t\r\n"); !bytes.HasPrefix(first, []byte("[")) {
		dims = []int{p.count}
	}
	s := &Strings{Shape: p.shape, Data: []string{}}
	if !s.appendJSON(jsontext.NewDecoder(bytes.NewBuffer(p.data)), dims) {
		return nil, malformed("the JSON data does not suit %v, at string %d", p.valueType, len(s.Data))
	}
	return s, nil
}

func (s *Strings) appendJSON(in *jsontext.Decoder, dims []int) bool {
	token, err := in.ReadToken()
	if len(dims) == 0 && err == nil && token.Kind() == '"' {
		s.Data = append(s.Data, token.String())
		return true
	}
	if len(dims) == 0 || err != nil || token.Kind() != '[' {
		return false
	}
	for range dims[0] {
		if !s.appendJSON(in, dims[1:]) {
			return false
		}
	}
	token, err = in.ReadToken()
	return err == nil && token.Kind() == ']'
}
