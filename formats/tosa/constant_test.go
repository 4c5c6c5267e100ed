package tosa

import (
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func unhex(s string) []byte { return must(hex.DecodeString(s)) }

func TestConstantBytes(t *testing.T) {
	for _, c := range []struct {
		typ    Type
		values []float64
		want   string
	}{
		{Bool, []float64{1, 0, 1}, "0100010000000000"},
		{Int4, []float64{1, -2, 7}, "e107000000000000"},
		{Int8, []float64{1, -2}, "01fe000000000000"},
		{Uint8, []float64{255}, "ff00000000000000"},
		{Int16, []float64{258, -2}, "0201feff00000000"},
		{Uint16, []float64{65534}, "feff000000000000"},
		{Int32, []float64{258, -2}, "02010000feffffff"},
		{Int48, []float64{1<<47 - 1, -1 << 47, -2}, "ffffffffff7f000000000080feffffffffff000000000000"},
		{Int64, []float64{-2}, "feffffffffffffff"},
		{Shape, []float64{258}, "0201000000000000"},
		{FP4E2M1, []float64{1, -6, 0.5}, "f201000000000000"},
		{FP8E4M3, []float64{1, -448}, "38fe000000000000"},
		{FP8E5M2, []float64{1, -2}, "3cc0000000000000"},
		{FP8UE8M0, []float64{1, 4}, "7f81000000000000"},
		{FP16, []float64{1, -2, 65504}, "003c00c0ff7b0000"},
		{BF16, []float64{1, -2, 0.5}, "803f00c0003f0000"},
		{FP32, []float64{1}, "0000803f00000000"},
		{FP16, nil, ""},
	} {
		if got := hex.EncodeToString(must(EncodeConstant(c.typ, must(tensor.FromSlice(c.values, len(c.values)))))); got != c.want {
			t.Errorf("%s %v encodes as %s, want %s", c.typ, c.values, got, c.want)
		}
		if got := must(tensor.ToSlice[float64](must(DecodeConstant(c.typ, unhex(c.want), len(c.values))))); !slices.Equal(got, c.values) {
			t.Errorf("%s %s decodes as %v, want %v", c.typ, c.want, got, c.values)
		}
	}
}

func TestConstantErrors(t *testing.T) {
	cause := func(_ *tensor.Tensor, err error) error { return err }
	_, tooWide := EncodeConstant(Int48, must(tensor.FromSlice([]int64{1 << 47}, 1)))
	_, isNil := EncodeConstant(FP16, nil)
	for name, c := range map[string][2]error{
		"past INT48": {tooWide, archive.ErrUnsupported},
		"nil":        {isNil, tensor.ErrNil},
		"no layout":  {cause(DecodeConstant("MXINT8", []byte{1}, 1)), archive.ErrUnsupported},
		"short":      {cause(DecodeConstant(FP16, make([]byte, 8), 5)), archive.ErrCorrupt},
		"long":       {cause(DecodeConstant(FP16, make([]byte, 16), 4)), archive.ErrCorrupt},
		"padding":    {cause(DecodeConstant(FP16, unhex("003c003c00000000"), 1)), archive.ErrCorrupt},
		"negative":   {cause(DecodeConstant(FP16, make([]byte, 8), -1)), archive.ErrCorrupt},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
}
