package dtype_test

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
)

// checkEncodings takes the big-endian bytes of the values.
func checkEncodings[T comparable](t *testing.T, raw string, values ...T) {
	t.Helper()
	read := make([]T, len(values))
	if err := binary.Read(strings.NewReader(raw), binary.BigEndian, read); err != nil || !slices.Equal(read, values) {
		t.Errorf("binary.Read of %T gave %v, %v", values, read, err)
	}
	var stream bytes.Buffer
	if err := binary.Write(&stream, binary.BigEndian, values); err != nil || stream.String() != raw {
		t.Errorf("binary.Write of %T gave %x, %v", values, stream.Bytes(), err)
	}
	type record struct {
		First T
		All   []T
	}
	var back record
	stream.Reset()
	err := errors.Join(gob.NewEncoder(&stream).Encode(record{values[0], values}), gob.NewDecoder(&stream).Decode(&back))
	if err != nil || back.First != values[0] || !slices.Equal(back.All, values) {
		t.Errorf("gob of %T gave %v, %v", values, back, err)
	}
}

func TestScalarsInBinaryAndGob(t *testing.T) {
	checkEncodings(t, "\x80\x00\x3C\x00\x7C\x01", dtype.Float16FromBits(0x8000), dtype.NewFloat16(1.0), dtype.Float16FromBits(0x7C01))
	checkEncodings(t, "\x3F\x80\x00\x00", dtype.NewBFloat16(1.0), dtype.BFloat16{})
	checkEncodings(t, "\x38\x7E", dtype.NewFloat8E4M3FN(1.0), dtype.NewFloat8E4M3FN(448.0))
	checkEncodings(t, "\x40", dtype.NewFloat8E4M3FNUZ(1.0))
	checkEncodings(t, "\x3C", dtype.NewFloat8E5M2(1.0))
	checkEncodings(t, "\x40", dtype.NewFloat8E5M2FNUZ(1.0))
	checkEncodings(t, "\x7F", dtype.NewFloat8E8M0(1.0))

	x := dtype.NewFloat16(1.0)
	if raw, err := x.MarshalBinary(); string(raw) != "\x00\x3C" || err != nil {
		t.Errorf("MarshalBinary gave %x, %v", raw, err)
	}
	if err := x.UnmarshalBinary([]byte{1, 2, 3}); !errors.Is(err, dtype.ErrElementType) || x.Bits() != 0x3C00 {
		t.Errorf("three bytes gave %v, %v", x, err)
	}
}

func TestParseEveryONNXName(t *testing.T) {
	for _, want := range dtype.All() {
		number, ok := onnxtype.Of(want)
		if !ok {
			continue
		}
		name := number.Name()
		for _, text := range []string{
			"tensor(" + strings.ToLower(name) + ")", "TensorProto." + name, "onnx.TensorProto." + name,
			"onnx.TensorProto.DataType." + name, "ONNX_TENSOR_ELEMENT_DATA_TYPE_" + name,
		} {
			if got, err := dtype.Parse(text); got != want || err != nil {
				t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestParseBits(t *testing.T) {
	for _, c := range []struct {
		dt   dtype.DType
		text string
		want uint64
		err  error
	}{
		{dtype.Bool, "true", 1, nil},
		{dtype.Bool, "1", 0, strconv.ErrSyntax},
		{dtype.I2, "-2", 2, nil},
		{dtype.I4, "8", 0, dtype.ErrRange},
		{dtype.I64, "-9223372036854775808", 1 << 63, nil},
		{dtype.U64, "18446744073709551615", 1<<64 - 1, nil},
		{dtype.U8, "-1", 0, dtype.ErrRange},
		{dtype.U8, "1.5", 0, strconv.ErrSyntax},
		{dtype.F4E2M1, "-6", 0xF, nil},
		{dtype.F4E2M1, "NaN", 0, dtype.ErrRange},
		{dtype.F32, "1.00000005960464477539062500001", 0x3F800001, nil}, // A float64 would land on the tie.
		{dtype.F32, "1e39", 0, dtype.ErrRange},
		{dtype.F64, "NaN", 0x7FF8 << 48, nil},
		{dtype.C64, "1", 0, dtype.ErrElementType},
		{0, "1", 0, dtype.ErrInvalid},
	} {
		if got, err := dtype.ParseBits(c.dt, c.text); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("ParseBits(%v, %q) = %#x, %v; want %#x, %v", c.dt, c.text, got, err, c.want, c.err)
		}
	}
}
