// Package onnxtype holds the numbers that ONNX files give to dtypes: the enum
// TensorProto.DataType. ONNX Runtime's C API numbers the newest ones otherwise.
package onnxtype

import (
	"strconv"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// A Number is a value of TensorProto.DataType.
type Number int32

// String is the number of tensors of text, which have no dtype.
const String Number = 8

var dtypes = [...]dtype.DType{
	1: dtype.F32, 2: dtype.U8, 3: dtype.I8, 4: dtype.U16, 5: dtype.I16, 6: dtype.I32, 7: dtype.I64,
	9: dtype.Bool, 10: dtype.F16, 11: dtype.F64, 12: dtype.U32, 13: dtype.U64,
	14: dtype.C64, 15: dtype.C128, 16: dtype.BF16,
	17: dtype.F8E4M3FN, 18: dtype.F8E4M3FNUZ, 19: dtype.F8E5M2, 20: dtype.F8E5M2FNUZ,
	21: dtype.U4, 22: dtype.I4, 23: dtype.F4E2M1, 24: dtype.F8E8M0, 25: dtype.U2, 26: dtype.I2,
}

// Of returns the number of dt, if ONNX has one.
func Of(dt dtype.DType) (Number, bool) {
	for n, known := range dtypes {
		if known == dt && dt != 0 {
			return Number(n), true
		}
	}
	return 0, false
}

// DType returns the dtype that n stands for, if there is one.
func (n Number) DType() (dtype.DType, bool) {
	if n < 0 || int(n) >= len(dtypes) {
		return 0, false
	}
	return dtypes[n], dtypes[n] != 0
}

var names = [...]string{
	"UNDEFINED", "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL",
	"FLOAT16", "DOUBLE", "UINT32", "UINT64", "COMPLEX64", "COMPLEX128", "BFLOAT16",
	"FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ",
	"UINT4", "INT4", "FLOAT4E2M1", "FLOAT8E8M0", "UINT2", "INT2",
}

// Name returns ONNX's name for n, such as "FLOAT16".
func (n Number) Name() string {
	if n < 0 || int(n) >= len(names) {
		return "type " + strconv.Itoa(int(n))
	}
	return names[n]
}
