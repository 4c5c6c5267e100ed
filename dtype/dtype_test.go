package dtype_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/x448/float16"

	"github.com/tensorbuf/tensorbuf/dtype"
)

func TestFormats(t *testing.T) {
	const others = 1 + 12 + 2 // Bool, the integers and the complex types
	if all := dtype.All(); len(all) != len(floatSpecs)+others || all[0] != 1 || int(all[len(all)-1]) != len(all) {
		t.Fatalf("All() = %v", all)
	}
	for _, dt := range realDTypes() {
		spec, isFloat := floatSpecs[dt]
		signed := isSignedInteger(dt) || isFloat && dt != dtype.F8E8M0
		if dt.IsFloat() != isFloat || dt.IsInteger() != (!isFloat && dt != dtype.Bool) || dt.IsSigned() != signed {
			t.Errorf("%v is classified wrongly", dt)
		}
		got := dt.Format()
		want := dtype.Format{
			ExponentBits: spec.exponentBits, MantissaBits: spec.mantissaBits, Bias: spec.bias,
			HasInf: spec.specials == ieee, HasNaN: spec.specials != noSpecials,
			HasNegativeZero: isFloat && signed && spec.specials != negativeZeroNaN, MaxBits: got.MaxBits,
		}
		largest, _ := oracle(dt, new(big.Float).SetInf(false), dtype.NearestEven, true)
		if got != want || !identical(valueOf(dt, got.MaxBits), largest) {
			t.Errorf("%v: got %+v, want %+v with max %v", dt, got, want, largest)
		}
	}
	for _, dt := range []dtype.DType{dtype.C64, dtype.C128} {
		if part := dt.Real(); dt.Format() != part.Format() || dt.BitSize() != 2*part.BitSize() {
			t.Errorf("%v is not a pair of %v", dt, part)
		}
	}
}

func TestInvalidDType(t *testing.T) {
	for _, dt := range []dtype.DType{0, dtype.DType(len(dtype.All()) + 1), 255} {
		_, sized := dt.ByteSize(1)
		_, err := dt.MarshalText()
		if dt.IsValid() || dt.BitSize() != 0 || sized || !errors.Is(err, dtype.ErrInvalid) ||
			!errors.Is(dtype.CheckElement[uint8](dt), dtype.ErrInvalid) {
			t.Errorf("%v passes for a dtype", dt)
		}
	}
}

func TestByteSize(t *testing.T) {
	for _, dt := range dtype.All() {
		counts := []int{math.MinInt, -1, 0, 1, 2, 3, 4, 5, 1001}
		for shift := range 6 {
			counts = append(counts, math.MaxInt>>shift, math.MaxInt>>shift+1)
		}
		for _, n := range counts {
			want := big.NewInt(int64(n))
			want.Mul(want, big.NewInt(int64(dt.BitSize()))).Add(want, big.NewInt(7)).Rsh(want, 3)
			wantOK := n >= 0 && want.Cmp(big.NewInt(math.MaxInt)) <= 0
			if got, ok := dt.ByteSize(n); ok != wantOK || ok && int64(got) != want.Int64() {
				t.Errorf("%v.ByteSize(%d) = %d, %v; want %v, %v", dt, n, got, ok, want, wantOK)
			}
		}
	}
}

func TestParse(t *testing.T) {
	for want, names := range map[dtype.DType]string{
		dtype.F16:        "half FP16 FLOAT16 torch.float16 np.half TYPE_FP16 tensor(float16) TensorProto.FLOAT16",
		dtype.BF16:       "bfloat16 bf16 ml_dtypes.bfloat16",
		dtype.F32:        "float32 torch.float single tensor(float) TensorProto.FLOAT onnx.TensorProto.FLOAT",
		dtype.F64:        "DOUBLE fp64",
		dtype.I8:         "i8 INT8",
		dtype.I64:        "torch.long",
		dtype.U4:         "UINT4",
		dtype.C64:        "cfloat complex64",
		dtype.F8E8M0:     "float8_e8m0fnu FLOAT8E8M0 F8_E8M0",
		dtype.F8E4M3FN:   "F8_E4M3 float8_e4m3fn FLOAT8E4M3FN",
		dtype.F8E5M2FNUZ: "float8_e5m2fnuz tl.float8e5b16",
		dtype.F4E2M1:     "F4 float4_e2m1fn",
	} {
		for name := range strings.FieldsSeq(names) {
			if got, err := dtype.Parse(" " + name + "\n"); got != want || err != nil {
				t.Errorf("Parse(%q) = %v, %v; want %v", name, got, err, want)
			}
		}
	}
	for name, want := range map[string]string{
		"float": "one of F32, F64", "INT": "one of I32, I64", "byte": "one of I8, U8", "fp6": "one of F6E2M3, F6E3M2",
		"": "unknown", "torch.": "unknown", "\x1b[0m": `"\x1b[0m"`,
		"np.float": "ambiguous", "tensor(float": "unknown", "tensor(string)": "unknown", "seq(tensor(float))": "unknown",
		"float8_e4m3":      "unknown", // in ml_dtypes, a format with infinities
		"float4_e2m1fn_x2": "unknown", // in PyTorch, two values to an element
	} {
		if _, err := dtype.Parse(name); !errors.Is(err, dtype.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): got %v, want an error with %q", name, err, want)
		}
	}
}

func TestDTypeTextRoundTrips(t *testing.T) {
	for _, dt := range dtype.All() {
		var back dtype.DType
		text, _ := json.Marshal(dt)
		if err := json.Unmarshal(text, &back); err != nil || back != dt || string(text) != `"`+dt.String()+`"` {
			t.Errorf("%v became %s, then %v, %v", dt, text, back, err)
		}
	}
}

func TestResolve(t *testing.T) {
	type options = []dtype.Option
	for _, c := range []struct {
		to, from dtype.DType
		opts     options
		want     dtype.Mode
		err      error
	}{
		{to: dtype.C64, from: dtype.C128, want: dtype.Mode{Rounding: dtype.NearestEven}},
		{to: dtype.I8, from: dtype.F16, want: dtype.Mode{Rounding: dtype.TowardZero, Saturate: true}},
		{to: dtype.F4E2M1, from: dtype.F16, opts: options{dtype.NoSaturate}, want: dtype.Mode{Rounding: dtype.NearestEven, Saturate: true}},
		{
			to: dtype.F16, from: dtype.F32,
			opts: options{dtype.TowardZero, dtype.Saturate, dtype.Strict, dtype.NearestAway, dtype.NoSaturate},
			want: dtype.Mode{Rounding: dtype.NearestAway, Strict: true},
		},
		{to: dtype.F32, from: dtype.C64, err: dtype.ErrUnsupportedCast},
		{to: dtype.F32, err: dtype.ErrInvalid},
		{from: dtype.F32, err: dtype.ErrInvalid},
		{to: dtype.F32, from: dtype.F32, opts: options{0}, err: dtype.ErrInvalid},
		{to: dtype.F32, from: dtype.F32, opts: options{dtype.Strict + 1}, err: dtype.ErrInvalid},
	} {
		if got, err := dtype.Resolve(c.to, c.from, c.opts...); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("Resolve(%v, %v, %v) = %+v, %v; want %+v, %v", c.to, c.from, c.opts, got, err, c.want, c.err)
		}
	}
}

func checkElement[T dtype.Element](t *testing.T, own dtype.DType, others ...dtype.DType) {
	t.Helper()
	var element T
	if got := dtype.Of[T](); got != own || int(unsafe.Sizeof(element))*8 != own.BitSize() {
		t.Errorf("Of[%T]() = %v, want %v of the same size", element, got, own)
	}
	for _, dt := range dtype.All() {
		want := dtype.ErrElementType
		if dt == own || slices.Contains(others, dt) {
			want = nil
		}
		if err := dtype.CheckElement[T](dt); !errors.Is(err, want) {
			t.Errorf("CheckElement[%T](%v) = %v, want %v", element, dt, err, want)
		}
	}
}

func TestElements(t *testing.T) {
	checkElement[bool](t, dtype.Bool)
	checkElement[int8](t, dtype.I8)
	checkElement[int16](t, dtype.I16, dtype.F16, dtype.BF16)
	checkElement[int32](t, dtype.I32)
	checkElement[int64](t, dtype.I64)
	bytes := []dtype.DType{dtype.Bool, dtype.I8}
	for dt, spec := range floatSpecs {
		if spec.exponentBits+spec.mantissaBits == 7 {
			bytes = append(bytes, dt)
		}
	}
	checkElement[uint8](t, dtype.U8, append(bytes, dtype.F8E8M0)...)
	checkElement[uint16](t, dtype.U16, dtype.I16, dtype.F16, dtype.BF16)
	checkElement[uint32](t, dtype.U32, dtype.I32, dtype.F32)
	checkElement[uint64](t, dtype.U64, dtype.I64, dtype.F64, dtype.C64)
	checkElement[float32](t, dtype.F32)
	checkElement[float64](t, dtype.F64)
	checkElement[complex64](t, dtype.C64)
	checkElement[complex128](t, dtype.C128)
	checkElement[float16.Float16](t, dtype.F16)
	checkElement[dtype.Float16](t, dtype.F16)
	checkElement[dtype.BFloat16](t, dtype.BF16)
	checkElement[dtype.Float8E4M3FN](t, dtype.F8E4M3FN)
	checkElement[dtype.Float8E4M3FNUZ](t, dtype.F8E4M3FNUZ)
	checkElement[dtype.Float8E5M2](t, dtype.F8E5M2)
	checkElement[dtype.Float8E5M2FNUZ](t, dtype.F8E5M2FNUZ)
	checkElement[dtype.Float8E8M0](t, dtype.F8E8M0)
	if math.MaxInt == math.MaxInt32 {
		checkElement[int](t, dtype.I32)
		checkElement[uint](t, dtype.U32, dtype.I32, dtype.F32)
	} else {
		checkElement[int](t, dtype.I64)
		checkElement[uint](t, dtype.U64, dtype.I64, dtype.F64, dtype.C64)
	}
}

func TestChecksDoNotAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(100, func() {
		_, _ = dtype.Resolve(dtype.F16, dtype.F32, dtype.Saturate, dtype.Strict)
		_ = dtype.CheckElement[complex128](dtype.C128)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestRangeError(t *testing.T) {
	var err error = &dtype.RangeError{Index: 7, From: dtype.I16, To: dtype.U8, Bits: 0xFFFE}
	const want = "value out of range: element 7 (row-major) is the I16 value -2, which U8 cannot hold"
	if !errors.Is(err, dtype.ErrRange) || err.Error() != want {
		t.Errorf("got %q", err)
	}
}
