package tensor_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// One pair among many equal ones decides, wherever it lies and however each side is laid out.
func TestOnePairDecidesEquality(t *testing.T) {
	nan, inf, random := math.NaN(), math.Inf(1), rand.New(rand.NewPCG(3, 4))
	pairs := []struct {
		x, y                    float64
		equal, identical, close bool
	}{
		{1, 1, true, true, true}, {nan, nan, false, true, false}, {-nan, -nan, false, true, false},
		{inf, inf, true, true, true}, {inf, 1, false, false, false}, {0, math.Copysign(0, -1), true, false, true},
		{1.5, 1, false, false, true}, {0.5, 1, false, false, true}, {2, 1, false, false, false}, {1, 2, false, false, true},
	}
	ones := func(dt dtype.DType, rows, columns int) *tensor.Tensor {
		if random.IntN(2) == 0 {
			return must(must(tensor.Ones(dt, columns, rows)).Transpose(0, 1))
		}
		raw := append([]byte{0}, must(must(tensor.Ones(dt, rows, columns)).Bytes())...)
		return must(tensor.FromBlob(dt, raw[1:], rows, columns))
	}
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64, dtype.C64, dtype.C128, dtype.F8E5M2} {
		for _, shape := range [][2]int{{3, 5}, {37, 131}, {401, 331}} {
			a, b := ones(dt, shape[0], shape[1]), ones(dt, shape[0], shape[1])
			for _, p := range pairs {
				for _, at := range [][]int{{-1, -1}, {random.IntN(shape[0]), random.IntN(shape[1])}} {
					must(0, errors.Join(tensor.Set(a, p.x, at...), tensor.Set(b, p.y, at...)))
					got := [3]bool{must(tensor.Equal(a, b)), must(tensor.Identical(a, b)), must(tensor.AllClose(a, b, 0.5, 0))}
					if want := [3]bool{p.equal, p.identical, p.close}; got != want {
						t.Errorf("%v %v with %v and %v at %v: got %v, want %v", dt, shape, p.x, p.y, at, got, want)
					}
					must(0, errors.Join(tensor.Set(a, 1, at...), tensor.Set(b, 1, at...)))
				}
			}
		}
	}
}

func TestNoToleranceReachesAnInfinity(t *testing.T) {
	for _, dt := range []dtype.DType{dtype.F32, dtype.C64} {
		huge, one := must(tensor.Full(dt, math.Inf(1))), must(tensor.Ones(dt))
		if must(tensor.AllClose(huge, one, 0, math.Inf(1))) || must(tensor.AllClose(one, huge, 1, math.Inf(1))) {
			t.Errorf("%v: an infinity is close to 1", dt)
		}
	}
}

func TestDataNamesTheFirstBadBool(t *testing.T) {
	for at := range 1027 {
		raw := make([]byte, 1027)
		raw[0], raw[at] = 1, 2<<(at%7)
		_, err := tensor.Data[bool](must(tensor.FromBlob(dtype.Bool, raw, -1)))
		if !errors.Is(err, dtype.ErrRange) || !strings.Contains(err.Error(), fmt.Sprintf("element %d ", at)) {
			t.Errorf("byte %d: %v", at, err)
		}
	}
}

func TestStatsOfATransposeCountInRowMajorOrder(t *testing.T) {
	x := must(must(tensor.Ones(dtype.F32, 50, 40)).Transpose(0, 1))
	must(0, errors.Join(tensor.Set(x, math.NaN(), 3, 9), tensor.Set(x, math.NaN(), 9, 3)))
	if s := must(tensor.Stats(x)); s.FirstNonFinite != 3*50+9 || s.NaNs != 2 {
		t.Errorf("got %+v", s)
	}
}
