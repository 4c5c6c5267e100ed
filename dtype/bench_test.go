package dtype_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/x448/float16"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// Enough values that a branch predictor cannot learn them.
const benchValues = 1 << 16

// race times loop, which converts benchValues values.
func race(b *testing.B, name string, loop func()) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			loop()
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/benchValues, "ns/value")
	})
}

func normalData() (*[benchValues]float32, *[benchValues]uint16) {
	random := rand.New(rand.NewPCG(1, 2))
	singles, halves := new([benchValues]float32), new([benchValues]uint16)
	for i := range singles {
		singles[i] = float32(random.NormFloat64())
		halves[i] = float16.Fromfloat32(singles[i]).Bits()
	}
	return singles, halves
}

func BenchmarkFloat32ToFloat16(b *testing.B) {
	src, dst := normalData()
	race(b, "tensorbuf", func() {
		for i, f := range src {
			dst[i] = dtype.NewFloat16(f).Bits()
		}
	})
	race(b, "x448", func() {
		for i, f := range src {
			dst[i] = float16.Fromfloat32(f).Bits()
		}
	})
	race(b, "ConvertBits", func() {
		for i, f := range src {
			code, _ := dtype.ConvertBits(dtype.F16, dtype.F32, uint64(math.Float32bits(f)), dtype.Mode{Rounding: dtype.NearestEven})
			dst[i] = uint16(code)
		}
	})
}

func BenchmarkFloat16ToFloat32(b *testing.B) {
	dst, src := normalData()
	race(b, "tensorbuf", func() {
		for i, h := range src {
			dst[i] = dtype.Float16FromBits(h).Float32()
		}
	})
	race(b, "x448", func() {
		for i, h := range src {
			dst[i] = float16.Frombits(h).Float32()
		}
	})
}

func BenchmarkResolve(b *testing.B) {
	for b.Loop() {
		_, _ = dtype.Resolve(dtype.F16, dtype.F32, dtype.Saturate)
	}
}

func BenchmarkCheckElement(b *testing.B) {
	for b.Loop() {
		_ = dtype.CheckElement[uint16](dtype.F16)
	}
}
