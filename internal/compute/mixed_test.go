package compute

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// nearTies returns values of dt that are often on a tie of a narrower float, or tiny beside one.
func nearTies(rng *rand.Rand, dt dtype.DType, n int) *tensor.Tensor {
	values := make([]float64, n)
	for i := range values {
		short := math.Ldexp(float64(rng.IntN(1<<13)-1<<12)/float64(int(1)<<rng.IntN(10)), rng.IntN(8)-10)
		values[i] = []float64{
			short, short, math.Ldexp(short, -20), math.Ldexp(short, -60), math.Ldexp(short, -130), 1 + math.Ldexp(short, -26),
			rng.NormFloat64(), 1, 0, math.Inf(-1), math.NaN(), 65520,
		}[rng.IntN(12)]
	}
	return tensor.Must(tensor.Must(tensor.FromSlice(values, n)).Cast(dt))
}

// The definition, rounded to odd and then to dst, is what exact arithmetic gives. The tests of ops hold it to that.
func TestEveryWayIntoAnotherDTypeRoundsOnce(t *testing.T) {
	const n = 4133
	rng := rand.New(rand.NewPCG(13, 13))
	for _, from := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64} {
		operands := []*tensor.Tensor{nearTies(rng, from, n), nearTies(rng, from, n), nearTies(rng, from, n)}
		for _, b := range []*Builtin{&Add, &Sub, &Mul, &Div, &FMA, &Sqrt, &RSqrt, &Reciprocal, &Degrees, &Exp, &Tanh, &Log, &Floor, &FMax, &Clamp} {
			args := operands[:1+int(truth(b.two != nil)+2*truth(b.three != nil))]
			for _, to := range []dtype.DType{dtype.F8E4M3FN, dtype.F8E5M2, dtype.F16, dtype.BF16, dtype.F32, dtype.F64} {
				if to == from {
					continue
				}
				var p builder
				var inputs []value
				for range args {
					inputs = append(inputs, p.input(input{dt: from}))
				}
				want, got := tensor.Must(tensor.Zeros(to, n)), tensor.Must(tensor.Zeros(to, n))
				if err := p.finish(p.cast(p.define(b, from, to, inputs), to)).mapTo((*view.View)(want), viewsOf(nil, args)...); err != nil {
					t.Fatal(err)
				}
				simdtest.OnEachTier(t, func() {
					if _, err := b.Apply(got, args...); err != nil || !sameBytes(got, want) {
						t.Errorf("%s of %v into %v differs from its definition: %v", b.name, from, to, err)
					}
				})
			}
		}
	}
}

func sameBytes(x, y *tensor.Tensor) bool {
	a, _ := tensor.Must(x.Clone()).Bytes()
	b, _ := tensor.Must(y.Clone()).Bytes()
	return x.DType() == y.DType() && bytes.Equal(a, b)
}

// Many short lines are taken side by side, and one alone as a row.
func TestShortLinesGiveTheBitsOfEachAlone(t *testing.T) {
	const lines = 301
	rng := rand.New(rand.NewPCG(14, 14))
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32} {
		for _, length := range []int{1, 2, 3, 15, 16, 31} {
			x := tensor.Must(nearTies(rng, dt, lines*length).Reshape(lines, length))
			for _, r := range []*Reduction{&Softmax, &LogSoftmax, &Normalize} {
				simdtest.OnEachTier(t, func() {
					together := tensor.Must(r.Apply(nil, 1, x))
					for i := range lines {
						if alone := tensor.Must(r.Apply(nil, 0, tensor.Must(x.Select(0, i)))); !sameBytes(alone, tensor.Must(together.Select(0, i))) {
							t.Fatalf("%s of %v: alone it is %v, among others %v", r.name, tensor.Must(x.Select(0, i)), alone, tensor.Must(together.Select(0, i)))
						}
					}
				})
			}
		}
	}
}
