package main

import (
	"math"
	"math/rand/v2"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// must is for building a case, where an error is a fault of the case itself.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A distribution is a normal one about zero, or the magnitudes from it.
type distribution struct {
	deviation float64
	positive  bool
}

var standardNormal = distribution{deviation: 1}

// fitting returns a distribution that is nearly always in range for all the dtypes.
func fitting(dts ...dtype.DType) distribution {
	d := standardNormal
	for _, dt := range dts {
		switch dt {
		case dtype.F8E8M0:
			d.positive = true
		case dtype.U8:
			d = distribution{deviation: 40, positive: true}
		case dtype.I8, dtype.I32, dtype.I64:
			d.deviation = 40
		}
	}
	return d
}

// period is the number of elements after which a sample repeats: far more
// than a branch predictor can learn, and quick to draw.
const period = 1 << 20

// sample returns a tensor of seeded random values, the same on every run.
func (d distribution) sample(dt dtype.DType, shape ...int) *tensor.Tensor {
	t := must(tensor.Zeros(dt, shape...))
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float64, min(t.Len(), period))
	for i := range values {
		values[i] = random.NormFloat64() * d.deviation
		if d.positive {
			values[i] = math.Abs(values[i])
		}
	}
	tile := bytesOf(must(must(tensor.FromSlice(values, len(values))).Cast(dt)))
	for rest := bytesOf(t); len(rest) > 0; {
		rest = rest[copy(rest, tile):]
	}
	return t
}

func bytesOf(t *tensor.Tensor) []byte { return must(t.Bytes()) }

func elementsOf[T dtype.Element](t *tensor.Tensor) []T { return must(tensor.Data[T](t)) }
