package tensor

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
)

// JSON has no numbers for these values, so they are the strings that protobuf's JSON uses.
const (
	jsonNaN    = `"NaN"`
	jsonInf    = `"Infinity"`
	jsonNegInf = `"-Infinity"`
)

// MarshalJSON returns any view as a tensor of the Open Inference Protocol, without a name:
//
//	{"datatype":"FP16","shape":[2,2],"data":[1,0.5,-0.0,"NaN"]}
//
// The data is flat, in row-major order, and a complex element is a pair. Every
// value reads back exactly, but for the sign and payload of a NaN. The zero Tensor is null.
//
// The receiver is a value so that a Tensor field is encoded wherever it lies.
// Use json.Marshal for a *Tensor that may be nil.
func (t Tensor) MarshalJSON() ([]byte, error) {
	if t.view().IsNil() {
		return []byte("null"), nil
	}
	if err := t.view().Check(); err != nil {
		return nil, err
	}
	header := fmt.Appendf(nil, `{"datatype":%q,"shape":[`, jsonDatatype(t.DType()))
	for _, dim := range t.layout().Shape() {
		header = append(strconv.AppendInt(header, int64(dim), 10), ',')
	}
	header = append(bytes.TrimSuffix(header, []byte(",")), `],"data":[`...)

	// One allocation for the longest text refuses a huge broadcast view at once, and is never copied.
	const footer = "]}"
	each := longestJSON(t.DType()) + len(",")
	if t.Len() > (math.MaxInt-len(header)-len(footer))/each {
		return nil, fmt.Errorf("%w: the size of %s as JSON overflows int", ErrTooLarge, t.view().Describe())
	}
	room, err := memory.Unzeroed(len(header) + t.Len()*each + len(footer))
	if err != nil {
		return nil, fmt.Errorf("%s as JSON: %w", t.view().Describe(), err)
	}
	text, err := appendJSONValues(append(room[:0], header...), &t)
	if err != nil {
		return nil, err
	}
	return slices.Clip(append(text, footer...)), nil // The spare capacity is stale.
}

// jsonDatatype returns the protocol's name for dt, or dt's own if the protocol has none.
func jsonDatatype(dt dtype.DType) string {
	bits := strconv.Itoa(dt.BitSize())
	switch {
	case dt == dtype.Bool:
		return "BOOL"
	case dt == dtype.F16 || dt == dtype.F32 || dt == dtype.F64:
		return "FP" + bits
	case dt.IsInteger() && dt.IsSigned():
		return "INT" + bits
	case dt.IsInteger():
		return "UINT" + bits
	}
	return dt.String()
}

// longestJSON returns a bound on the length of one element's text.
func longestJSON(dt dtype.DType) int {
	switch {
	case dt == dtype.Bool:
		return len("false")
	case dt.IsInteger():
		return len("-") + dt.BitSize()/3 + 1 // A digit holds more than three bits.
	case dt.IsComplex():
		return len("[,]") + 2*longestJSON(dt.Real())
	case dt == dtype.F64:
		return len("-2.2250738585072014e-308")
	}
	return len("-1.17549435e-38")
}

// appendJSONValues appends t's values, with commas between them.
func appendJSONValues(text []byte, t *Tensor) ([]byte, error) {
	dt := t.DType()
	// A narrow float gets the digits of its float32, so a reader that lacks the dtype still has the value.
	floatBits := max(dt.Real().BitSize(), 32)
	switch {
	case dt == dtype.Bool:
		return appendEach(text, t, strconv.AppendBool)
	case dt.IsInteger() && dt.IsSigned():
		return appendEach(text, t, func(text []byte, n int64) []byte { return strconv.AppendInt(text, n, 10) })
	case dt.IsInteger():
		return appendEach(text, t, func(text []byte, n uint64) []byte { return strconv.AppendUint(text, n, 10) })
	case dt.IsComplex():
		return appendEach(text, t, func(text []byte, z complex128) []byte {
			text = appendJSONFloat(append(text, '['), real(z), floatBits)
			return append(appendJSONFloat(append(text, ','), imag(z), floatBits), ']')
		})
	}
	return appendEach(text, t, func(text []byte, x float64) []byte { return appendJSONFloat(text, x, floatBits) })
}

func appendEach[T dtype.Element](text []byte, t *Tensor, appendOne func([]byte, T) []byte) ([]byte, error) {
	for value, err := range Values[T](t) {
		if err != nil {
			return nil, err
		}
		text = append(appendOne(text, value), ',')
	}
	return bytes.TrimSuffix(text, []byte(",")), nil
}

func appendJSONFloat(text []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(text, jsonNaN...)
	case math.IsInf(x, 1):
		return append(text, jsonInf...)
	case math.IsInf(x, -1):
		return append(text, jsonNegInf...)
	case x == 0 && math.Signbit(x):
		return append(text, "-0.0"...) // Python reads -0 as the integer 0.
	}
	return strconv.AppendFloat(text, x, 'g', -1, bits)
}
