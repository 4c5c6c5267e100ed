package dtype

// Format describes the bits of a dtype. A float is, from the top: a sign bit
// if the dtype is signed, the biased exponent, and the mantissa. For integers
// and Bool only MaxBits is set. A complex dtype has the format of its parts.
type Format struct {
	ExponentBits int
	MantissaBits int // stored bits, without the implied leading one
	Bias         int

	// With HasInf, the top exponent holds the infinities and NaNs, as in IEEE
	// 754. Without it, a NaN is the code after MaxBits: with either sign if
	// the format has a negative zero, and otherwise the only NaN.
	HasInf          bool
	HasNaN          bool
	HasNegativeZero bool

	MaxBits uint64 // the code of the largest finite value
}

// Format returns the bit format of d, or the zero Format if d is invalid.
func (d DType) Format() Format { return d.describe().Format }

type kind uint8

const (
	kindBool kind = iota + 1
	kindInteger
	kindFloat
	kindComplex
)

// descriptor is all that the package knows of one dtype.
type descriptor struct {
	name    string
	aliases string // lower case, separated by spaces
	kind    kind
	bits    uint8
	signBit uint64 // 0 if unsigned
	Format
}

func (d DType) describe() *descriptor {
	if d > numDTypes {
		d = 0
	}
	return &descriptors[d]
}

// mask has a one for each bit of a code.
func (d *descriptor) mask() uint64 { return ^uint64(0) >> (-d.bits & 63) }

// isScale reports a format of bare powers of two: no sign, zero or mantissa.
func (d *descriptor) isScale() bool { return d.kind == kindFloat && d.signBit == 0 }

// The aliases are the names of PyTorch, NumPy with ml_dtypes, ONNX,
// safetensors and Triton.
var descriptors = [numDTypes + 1]descriptor{
	Bool: {"Bool", "bool_ boolean", kindBool, 8, 0, Format{MaxBits: 1}},

	I2:  {"I2", "int2", kindInteger, 2, 1 << 1, Format{MaxBits: 1<<1 - 1}},
	I4:  {"I4", "int4", kindInteger, 4, 1 << 3, Format{MaxBits: 1<<3 - 1}},
	I8:  {"I8", "int8", kindInteger, 8, 1 << 7, Format{MaxBits: 1<<7 - 1}},
	I16: {"I16", "int16 short", kindInteger, 16, 1 << 15, Format{MaxBits: 1<<15 - 1}},
	I32: {"I32", "int32 intc torch.int", kindInteger, 32, 1 << 31, Format{MaxBits: 1<<31 - 1}},
	I64: {"I64", "int64 long longlong", kindInteger, 64, 1 << 63, Format{MaxBits: 1<<63 - 1}},

	U2:  {"U2", "uint2", kindInteger, 2, 0, Format{MaxBits: 1<<2 - 1}},
	U4:  {"U4", "uint4", kindInteger, 4, 0, Format{MaxBits: 1<<4 - 1}},
	U8:  {"U8", "uint8 ubyte", kindInteger, 8, 0, Format{MaxBits: 1<<8 - 1}},
	U16: {"U16", "uint16 ushort", kindInteger, 16, 0, Format{MaxBits: 1<<16 - 1}},
	U32: {"U32", "uint32 uintc", kindInteger, 32, 0, Format{MaxBits: 1<<32 - 1}},
	U64: {"U64", "uint64 ulonglong", kindInteger, 64, 0, Format{MaxBits: 1<<64 - 1}},

	// Format: exponent bits, mantissa bits, bias, Inf, NaN, -0, largest code.
	F4E2M1: {"F4E2M1", "float4_e2m1fn float4e2m1 f4 f4_e2m1 fp4",
		kindFloat, 4, 1 << 3, Format{2, 1, 1, false, false, true, 0x7}},
	F6E2M3: {"F6E2M3", "float6_e2m3fn float6e2m3 f6_e2m3",
		kindFloat, 6, 1 << 5, Format{2, 3, 1, false, false, true, 0x1F}},
	F6E3M2: {"F6E3M2", "float6_e3m2fn float6e3m2 f6_e3m2",
		kindFloat, 6, 1 << 5, Format{3, 2, 3, false, false, true, 0x1F}},
	F8E4M3FN: {"F8E4M3FN", "float8_e4m3fn float8e4m3fn f8_e4m3 f8_e4m3fn float8e4nv fp8e4nv",
		kindFloat, 8, 1 << 7, Format{4, 3, 7, false, true, true, 0x7E}},
	F8E4M3FNUZ: {"F8E4M3FNUZ", "float8_e4m3fnuz float8e4m3fnuz f8_e4m3fnuz float8e4b8 fp8e4b8",
		kindFloat, 8, 1 << 7, Format{4, 3, 8, false, true, false, 0x7F}},
	F8E5M2: {"F8E5M2", "float8_e5m2 float8e5m2 f8_e5m2 float8e5 fp8e5",
		kindFloat, 8, 1 << 7, Format{5, 2, 15, true, true, true, 0x7B}},
	F8E5M2FNUZ: {"F8E5M2FNUZ", "float8_e5m2fnuz float8e5m2fnuz f8_e5m2fnuz float8e5b16 fp8e5b16",
		kindFloat, 8, 1 << 7, Format{5, 2, 16, false, true, false, 0x7F}},
	F8E8M0: {"F8E8M0", "float8_e8m0fnu float8e8m0 f8_e8m0",
		kindFloat, 8, 0, Format{8, 0, 127, false, true, false, 0xFE}},
	F16: {"F16", "float16 fp16 half",
		kindFloat, 16, 1 << 15, Format{5, 10, 15, true, true, true, 0x7BFF}},
	BF16: {"BF16", "bfloat16",
		kindFloat, 16, 1 << 15, Format{8, 7, 127, true, true, true, 0x7F7F}},
	F32: {"F32", "float32 fp32 single torch.float onnx.float",
		kindFloat, 32, 1 << 31, Format{8, 23, 127, true, true, true, 0x7F7FFFFF}},
	F64: {"F64", "float64 fp64 double",
		kindFloat, 64, 1 << 63, Format{11, 52, 1023, true, true, true, 0x7FEFFFFFFFFFFFFF}},

	C64: {"C64", "complex64 cfloat csingle",
		kindComplex, 64, 1 << 31, Format{8, 23, 127, true, true, true, 0x7F7FFFFF}},
	C128: {"C128", "complex128 cdouble",
		kindComplex, 128, 1 << 63, Format{11, 52, 1023, true, true, true, 0x7FEFFFFFFFFFFFFF}},
}
