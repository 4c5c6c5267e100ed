package dtype_test

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/tensorbuf/tensorbuf/dtype"
)

func realDTypes() []dtype.DType { return slices.DeleteFunc(dtype.All(), dtype.DType.IsComplex) }

func codeMask(dt dtype.DType) uint64 { return math.MaxUint64 >> (64 - dt.BitSize()) }

// sampleCodes returns codes of from: its special ones, random ones, and those
// around the target's limits and rounding midpoints.
func sampleCodes(to, from dtype.DType, random *rand.Rand) []uint64 {
	largest := from.Format().MaxBits
	codes := []uint64{0, 1, largest, largest + 1, largest + 2, codeMask(from)}
	targets := []uint64{0, to.Format().MaxBits, to.Format().MaxBits + 1, random.Uint64() & codeMask(to)}
	for range 4 {
		codes = append(codes, random.Uint64(), random.Uint64()>>random.IntN(64))
	}
	for _, target := range targets {
		x := valueOf(to, target&codeMask(to))
		if x == nil || x.IsInf() {
			continue
		}
		f, _ := x.Float64()
		halfGap := 0.5
		if spec, ok := floatSpecs[to]; ok {
			halfGap = math.Ldexp(0.5, max(math.Ilogb(f), 1-spec.bias)-spec.mantissaBits)
		}
		for _, edge := range []float64{f, f + math.Copysign(halfGap, f)} {
			// The routine under test only aims the inputs here.
			code, _ := dtype.ConvertBits(from, dtype.F64, math.Float64bits(edge), dtype.Mode{Saturate: true})
			codes = append(codes, code-1, code, code+1)
		}
	}
	for i, code := range codes {
		opposite := -code
		if from.IsFloat() {
			opposite = code ^ 1<<(from.BitSize()-1)
		}
		codes[i] &= codeMask(from)
		codes = append(codes, opposite&codeMask(from))
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

func TestConvertBitsMatchesExactArithmetic(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for _, from := range realDTypes() {
		for _, to := range realDTypes() {
			for i, code := range sampleCodes(to, from, random) {
				if !testing.Short() || i%8 == 0 {
					checkEveryMode(t, to, from, code)
				}
			}
		}
	}
}

func checkEveryMode(t *testing.T, to, from dtype.DType, code uint64) {
	x := valueOf(from, code)
	for rounding := dtype.NearestEven; rounding <= dtype.TowardNegative; rounding++ {
		for _, saturate := range []bool{false, true} {
			mode := dtype.Mode{Rounding: rounding, Saturate: saturate, Strict: code&1 == 0}
			got, fits := dtype.ConvertBits(to, from, code, mode)
			if to == from {
				if got != code || !fits {
					t.Fatalf("%v %#x to itself, %+v: got %#x, %v", from, code, mode, got, fits)
				}
				continue
			}
			want, wantFits := oracle(to, x, rounding, saturate)
			if got > codeMask(to) || !identical(valueOf(to, got), want) || fits != wantFits {
				t.Fatalf("%v %#x to %v, %+v: got %#x, %v; want the value %v, %v", from, code, to, mode, got, fits, want, wantFits)
			}
		}
	}
}

func TestNaNBits(t *testing.T) {
	for _, c := range []struct {
		from dtype.DType
		code uint64
		to   dtype.DType
		want uint64
	}{
		{dtype.F32, 0xFF800001, dtype.F16, 0xFE00},
		{dtype.F32, 0x7FA02000, dtype.F16, 0x7F01},
		{dtype.F32, 0x7F810000, dtype.BF16, 0x7FC1},
		{dtype.F32, 0x7F800001, dtype.F64, 0x7FF8000020000000},
		{dtype.F64, 0xFFF4000000000001, dtype.F8E5M2, 0xFF},
		{dtype.BF16, 0xFF81, dtype.F32, 0xFF810000},
		{dtype.BF16, 0x7F81, dtype.F16, 0x7E08},
		{dtype.F16, 0x7C01, dtype.F32, 0x7FC02000},
		{dtype.F8E5M2, 0x7D, dtype.F16, 0x7F00},
		{dtype.F8E4M3FN, 0xFF, dtype.F32, 0xFFC00000},
		{dtype.F8E4M3FNUZ, 0x80, dtype.BF16, 0x7FC0},
		{dtype.F8E5M2FNUZ, 0x80, dtype.F8E4M3FN, 0x7F},
		{dtype.F8E8M0, 0xFF, dtype.F16, 0x7E00},
		{dtype.F16, 0xFE00, dtype.F8E4M3FN, 0xFF},
		{dtype.F16, 0x7E00, dtype.F8E5M2FNUZ, 0x80},
		{dtype.F16, 0xFE00, dtype.F8E8M0, 0xFF},
		{dtype.F32, 0xFF800000, dtype.F8E4M3FN, 0xFF}, // -Inf
	} {
		if got, _ := dtype.ConvertBits(c.to, c.from, c.code, resolve(t, c.to, c.from, dtype.NoSaturate)); got != c.want {
			t.Errorf("%v %#x to %v: got %#x, want %#x", c.from, c.code, c.to, got, c.want)
		}
	}
}

func TestConvertBitsRefusesOtherDTypes(t *testing.T) {
	for _, dt := range []dtype.DType{0, dtype.C64, dtype.C128, 255} {
		for _, pair := range [][2]dtype.DType{{dt, dtype.F32}, {dtype.F32, dt}} {
			if got, fits := dtype.ConvertBits(pair[0], pair[1], 1, dtype.Mode{}); got != 0 || fits {
				t.Errorf("%v to %v: got %#x, %v", pair[1], pair[0], got, fits)
			}
		}
	}
}

// With TENSORBUF_EXHAUSTIVE=1 this takes all 2^32 inputs, and a minute or two.
func TestFloat32ToFloat16MatchesX448(t *testing.T) {
	step := uint64(4099)
	if os.Getenv("TENSORBUF_EXHAUSTIVE") == "1" {
		step = 1
	}
	mode := resolve(t, dtype.F16, dtype.F32)
	for code := uint64(0); code <= math.MaxUint32; code += step {
		f := math.Float32frombits(uint32(code))
		want := float16.Fromfloat32(f).Bits()
		general, _ := dtype.ConvertBits(dtype.F16, dtype.F32, code, mode)
		if fast := dtype.NewFloat16(f).Bits(); fast != want || general != uint64(want) {
			t.Fatalf("%#x: NewFloat16 gives %#x, ConvertBits %#x, x448 %#x", code, fast, general, want)
		}
	}
}

func TestFloat16ToFloat32MatchesX448(t *testing.T) {
	mode := resolve(t, dtype.F32, dtype.F16)
	for code := range uint64(1 << 16) {
		want := math.Float32bits(float16.Frombits(uint16(code)).Float32())
		general, _ := dtype.ConvertBits(dtype.F32, dtype.F16, code, mode)
		if fast := math.Float32bits(dtype.Float16FromBits(uint16(code)).Float32()); fast != want || general != uint64(want) {
			t.Fatalf("%#x: Float32 gives %#x, ConvertBits %#x, x448 %#x", code, fast, general, want)
		}
	}
}

func TestHalfConstructorsMatchConvertBits(t *testing.T) {
	mode := dtype.Mode{Rounding: dtype.NearestEven}
	for top := range uint32(1 << 16) {
		for _, low := range []uint32{0, 1, 0x0FFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xEFFF, 0xF000} {
			code := top<<16 | low
			f := math.Float32frombits(code)
			half, _ := dtype.ConvertBits(dtype.F16, dtype.F32, uint64(code), mode)
			brain, _ := dtype.ConvertBits(dtype.BF16, dtype.F32, uint64(code), mode)
			if h, b := dtype.NewFloat16(f).Bits(), dtype.NewBFloat16(f).Bits(); h != uint16(half) || b != uint16(brain) {
				t.Fatalf("%#x: got %#x and %#x, want %#x and %#x", code, h, b, half, brain)
			}
		}
	}
}
