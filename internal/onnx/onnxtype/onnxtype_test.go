package onnxtype

import (
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
)

func TestNumbersFollowONNX(t *testing.T) {
	// The names of TensorProto.DataType in ONNX 1.21, from 1. FLOAT is spelled out, as Parse wants.
	names := []string{
		"FLOAT32", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL", "FLOAT16", "DOUBLE",
		"UINT32", "UINT64", "COMPLEX64", "COMPLEX128", "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ",
		"FLOAT8E5M2", "FLOAT8E5M2FNUZ", "UINT4", "INT4", "FLOAT4E2M1", "FLOAT8E8M0", "UINT2", "INT2",
	}
	for i, name := range names {
		n := Number(i + 1)
		if n == String {
			continue
		}
		want, err := dtype.Parse(name)
		dt, known := n.DType()
		back, ok := Of(want)
		if err != nil || dt != want || back != n || !known || !ok {
			t.Errorf("%s: %d gives %v, and %v gives %d: %v", name, n, dt, want, back, err)
		}
	}
}

func TestUnknown(t *testing.T) {
	for _, n := range []Number{-1, 0, String, 27} {
		if dt, ok := n.DType(); ok {
			t.Errorf("%d gives %v", n, dt)
		}
	}
	for _, dt := range []dtype.DType{0, dtype.F6E2M3, dtype.F6E3M2} {
		if n, ok := Of(dt); ok {
			t.Errorf("%v gives %d", dt, n)
		}
	}
}
