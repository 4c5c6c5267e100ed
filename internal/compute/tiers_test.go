package compute

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Every kernel must give the bits of its builtin in plain Go.
func TestKernelsMatchTheDefinitions(t *testing.T) {
	n := 1<<16 + 37
	if testing.Short() {
		n = 2085
	}
	rng := rand.New(rand.NewPCG(8, 8))
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64} {
		var operands [3]*tensor.Tensor
		for k := range operands {
			codes := make([]uint16, n*dt.BitSize()/16)
			for i := range codes {
				// The first operand takes every code. The others are often near it, short, or special.
				first := uint16(i * 40503)
				codes[i] = []uint16{first, uint16(rng.Uint32()), first ^ uint16(rng.Uint32())&0x83ff, uint16(rng.Uint32()) & 0xfcc0, 0x8000, 0x3e00}[min(k, 1)*rng.IntN(6)]
			}
			operands[k] = tensor.Must(tensor.Must(tensor.FromSlice(codes, len(codes))).Bitcast(dt))
		}
		conditions := tensor.Must(operands[1].Cast(dtype.Bool))
		for _, b := range []*Builtin{
			&Add, &Sub, &Mul, &Div, &FMA, &Sqrt, &RSqrt, &Reciprocal,
			&Degrees, &Radians, &Abs, &Neg, &Copysign, &Sign, &Floor, &Ceil,
			&Trunc, &RoundToEven, &FMax, &FMin, &Clamp, &Equal, &NotEqual, &Less,
			&LessEqual, &Greater, &GreaterEqual, &IsOrdered, &IsUnordered, &IsNaN,
			&IsInf, &IsFinite, &IsNormal, &Signbit, &Select, &Mix, &ReLU, &SiLU, &GELU, &GELUTanh,
			&Dim, &Step, &MaxMag, &MinMag,
		} {
			args := slices.Clone(operands[:1+int(truth(b.two != nil)+2*truth(b.three != nil))])
			if b.roles[0] == bools {
				args[0] = conditions
			}
			best := simd.Current()
			simd.SetTier(simd.Generic)
			want, _ := tensor.Must(b.Apply(nil, args...)).Bytes()
			simd.SetTier(best)
			simdtest.OnEachTier(t, func() {
				got, _ := tensor.Must(b.Apply(nil, args...)).Bytes()
				for i := range got {
					if got[i] != want[i] {
						t.Errorf("%v: %s of %v differs in element %d: %#x, want %#x", simd.Current(), b.name, dt, i*n/len(got), got[i], want[i])
						break
					}
				}
			})
		}
	}
}
