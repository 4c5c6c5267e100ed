package ops_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// refExactly evaluates f in math/big, whose zeros and infinities are IEEE 754's.
// The precision holds any sum of products of float64s.
func refExactly(f func(r, x, y, z *big.Float) *big.Float, x, y, z float64) (result refNum) {
	if math.IsNaN(x) || math.IsNaN(y) || math.IsNaN(z) {
		return refNaN
	}
	defer func() {
		if p := recover(); p != nil {
			_, result = p.(big.ErrNaN), refNaN
		}
	}()
	return refFromBig(f(new(big.Float).SetPrec(4400), big.NewFloat(x), big.NewFloat(y), big.NewFloat(z)))
}

func refBig(f func(r, x, y *big.Float) *big.Float) func(x, y float64) refNum {
	return func(x, y float64) refNum {
		return refExactly(func(r, x, y, _ *big.Float) *big.Float { return f(r, x, y) }, x, y, 0)
	}
}

// refDivide is the remainder, and the low bits of the quotient, truncated or else nearest.
func refDivide(x, y float64, nearest bool) (remainder, quotient refNum) {
	switch {
	case !refFinite(x) || y == 0 || math.IsNaN(y):
		return refNaN, refNum{}
	case !refFinite(y) || x == 0:
		return refOf(x), refNum{}
	}
	unit := int(min(refLogb(refOf(x)).hi, refLogb(refOf(y)).hi)) - 52
	whole := func(v float64) *big.Int {
		n, _ := new(big.Float).SetMantExp(big.NewFloat(math.Abs(v)), -unit).Int(nil)
		return n
	}
	divisor := whole(y)
	q, r := new(big.Int).QuoRem(whole(x), divisor, new(big.Int))
	if side := new(big.Int).Lsh(r, 1).Cmp(divisor); nearest && (side > 0 || side == 0 && q.Bit(0) == 1) {
		q.Add(q, big.NewInt(1))
		r.Sub(r, divisor)
	}
	remainder = refFromBig(new(big.Float).SetMantExp(new(big.Float).SetInt(r), unit))
	return remainder.signed(x), refOf(float64(q.And(q, big.NewInt(127)).Int64())).signed(x).signed(y)
}

func refPowr(x, y float64) refNum { return refSnap(refExp(refLog(refOf(x)).mul(refOf(y)))) }

func refPow(x, y float64) refNum {
	switch {
	case y == 0, x == 1, x == -1 && math.IsInf(y, 0):
		return refOne
	case x < 0 && refFinite(x) && y != math.Floor(y):
		return refNaN
	case refIsOdd(y):
		return refPowr(math.Abs(x), y).signed(x)
	}
	return refPowr(math.Abs(x), y)
}

func refRootn(x, n float64) refNum {
	if n == 0 || x < 0 && !refIsOdd(n) {
		return refNaN
	}
	root := refSnap(refExp(refLog(refOf(math.Abs(x))).div(refOf(n))))
	if refIsOdd(n) {
		return root.signed(x)
	}
	return root
}

func refAtan2(y, x float64) refNum {
	slope := refOf(math.Abs(y)).div(refOf(math.Abs(x)))
	if math.Abs(x) == math.Abs(y) {
		slope = refTruth(x != 0)
	}
	if math.Signbit(x) {
		return refPi.sub(refAtan(slope)).signed(y)
	}
	return refAtan(slope).signed(y)
}

func refHypot(x, y float64) refNum {
	if math.IsInf(x, 0) || math.IsInf(y, 0) {
		return refInf
	}
	_, e := math.Frexp(max(math.Abs(x), math.Abs(y)))
	a, b := refOf(x).scale(-e), refOf(y).scale(-e)
	return a.mul(a).add(b.mul(b)).sqrt().scale(e)
}

// refPick is y if it is better, or if x is NaN.
func refPick(x, y float64, better bool) refNum {
	if better || math.IsNaN(x) {
		return refOf(y)
	}
	return refOf(x)
}

func refMax(x, y float64) refNum { return refPick(x, y, y > x || y == x && math.Signbit(x)) }
func refMin(x, y float64) refNum { return refPick(x, y, y < x || y == x && math.Signbit(y)) }

func refByMagnitude(pick func(x, y float64) refNum) func(x, y float64) refNum {
	return func(x, y float64) refNum {
		if math.Abs(x) == math.Abs(y) {
			return pick(x, y)
		}
		return refPick(x, y, pick(math.Abs(x), math.Abs(y)).hi == math.Abs(y))
	}
}

func (f refFormat) next(x, y float64) refNum {
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return refNaN
	case x == y:
		return refOf(y)
	case x == 0:
		return refOf(f.ulp(0)).signed(y)
	case !refFinite(x):
		return refOf(f.largest()).signed(x)
	case (y > x) == (x > 0):
		return refOf(math.Abs(x) + f.ulp(x)).signed(x)
	}
	return refOf(math.Abs(x) - f.ulp(math.Float64frombits(math.Float64bits(x)-1))).signed(x)
}

type refBinary struct {
	name  string
	call  func(dst, x, y *tensor.Tensor) (*tensor.Tensor, error)
	exact func(x, y float64) refNum
	bound float64
}

func refBinaryFunctions() []refBinary {
	remainder := func(x, y float64) refNum { r, _ := refDivide(x, y, true); return r }
	return []refBinary{
		{"Add", ops.Add, refBig((*big.Float).Add), 0},
		{"Sub", ops.Sub, refBig((*big.Float).Sub), 0},
		{"Mul", ops.Mul, refBig((*big.Float).Mul), 0},
		{"Div", ops.Div, refBig(func(r, x, y *big.Float) *big.Float { return r.SetPrec(192).Quo(x, y) }), 0},
		{"Dim", ops.Dim, refBig(func(r, x, y *big.Float) *big.Float {
			if x.Cmp(y) > 0 {
				r.Sub(x, y)
			}
			return r
		}), 0},
		{"Mod", ops.Mod, func(x, y float64) refNum { r, _ := refDivide(x, y, false); return r }, 0},
		{"Remainder", ops.Remainder, remainder, 0},
		{"Remquo", func(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
			r, _, err := ops.Remquo(dst, nil, x, y)
			return r, err
		}, remainder, 0},
		{"Copysign", ops.Copysign, func(x, y float64) refNum { return refOf(x).signed(x).signed(y) }, 0},
		{"FMax", ops.FMax, refMax, 0},
		{"FMin", ops.FMin, refMin, 0},
		{"MaxMag", ops.MaxMag, refByMagnitude(refMax), 0},
		{"MinMag", ops.MinMag, refByMagnitude(refMin), 0},
		{"Step", ops.Step, func(edge, x float64) refNum { return refTruth(!(x < edge)) }, 0},
		{"Hypot", ops.Hypot, refHypot, 1},
		{"Atan2", ops.Atan2, refAtan2, 1},
		{"Atan2Pi", ops.Atan2Pi, func(y, x float64) refNum { return refAtan2(y, x).div(refPi) }, 1},
		{"Pow", ops.Pow, refPow, 1},
		{"Powr", ops.Powr, refPowr, 1},
	}
}

func refPredicates() []refBinary {
	holds := func(outcomes ...int) func(x, y float64) refNum {
		return func(x, y float64) refNum {
			outcome := 2 // unordered
			if !math.IsNaN(x) && !math.IsNaN(y) {
				outcome = big.NewFloat(x).Cmp(big.NewFloat(y))
			}
			return refTruth(slices.Contains(outcomes, outcome))
		}
	}
	return []refBinary{
		{"Equal", ops.Equal, holds(0), 0},
		{"NotEqual", ops.NotEqual, holds(-1, 1, 2), 0},
		{"Less", ops.Less, holds(-1), 0},
		{"LessEqual", ops.LessEqual, holds(-1, 0), 0},
		{"Greater", ops.Greater, holds(1), 0},
		{"GreaterEqual", ops.GreaterEqual, holds(0, 1), 0},
		{"IsOrdered", ops.IsOrdered, holds(-1, 0, 1), 0},
		{"IsUnordered", ops.IsUnordered, holds(2), 0},
	}
}

// refOperands gives every pair of special values, then ties of sums and
// products with and without a nudge from the third operand, then samples.
func refOperands(dt dtype.DType) (x, y, z *tensor.Tensor) {
	f, known := refFormats[dt]
	if !known {
		f = refFormats[dtype.F16]
	}
	n := 500
	if dt.BitSize() == 16 && !testing.Short() && !simdtest.Race {
		n = 8000
	}
	rng := rand.New(rand.NewPCG(8, 2))
	var columns [3][]float64
	add := func(row ...float64) {
		for k, v := range row {
			columns[k] = append(columns[k], v)
		}
	}
	specials := refSpecials(refFormat{f.bits, max(f.least, -126)})
	for _, a := range specials {
		for _, b := range specials {
			add(a, b, specials[rng.IntN(len(specials))])
		}
	}
	for _, to := range []refFormat{f, refFormats[dtype.F16], refFormats[dtype.BF16], refFormats[dtype.F32]} {
		for _, nudge := range []float64{0, 1, -1} {
			for k := range 4 {
				a, tiny := 1+float64(k)*to.ulp(1), nudge*max(f.ulp(0), 0x1p-140)
				add(a, to.ulp(1)/2, tiny)
				add(a, 1.5, tiny)
				add(a+to.ulp(1)/2, tiny, 1)
			}
		}
	}
	if dt == dtype.F64 {
		// What breaks these ties is too small for a float64.
		tie := 1 + 0x1p-11
		add(1e-200, 1e-200, tie)
		add(-1e-200, 1e-200, tie+0x1p-10)
	}
	for i := range n {
		spread := []int{1, 4, 12, min(f.bits-f.least, 140)}[i%4]
		a, b, c := refSample(rng, f, spread), refSample(rng, f, spread), refSample(rng, f, spread)
		if i%5 == 0 {
			c = -a * b // leaves only the low bits of the product
		}
		add(a, b, c)
	}
	return refTensor(dt, columns[0]), refTensor(dt, columns[1]), refTensor(dt, columns[2])
}

var (
	refOperandDTypes = []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64, dtype.F8E4M3FN, dtype.F8E5M2}
	refResultDTypes  = []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64}
)

func refBound(bound float64, to dtype.DType) float64 {
	if to == dtype.F64 {
		return bound * refWideBound
	}
	return bound
}

func refCheckBinary(t *testing.T, functions []refBinary, x, y *tensor.Tensor, dsts ...dtype.DType) {
	t.Helper()
	xs, ys := refValues(x), refValues(y)
	exact := make([]refNum, len(xs))
	for _, f := range functions {
		for i := range exact {
			exact[i] = f.exact(xs[i], ys[i])
		}
		for _, to := range dsts {
			refCheck(t, f.name, to, refBound(f.bound, to), exact, func(dst *tensor.Tensor) (*tensor.Tensor, error) { return f.call(dst, x, y) }, x, y)
		}
	}
}

func TestTwoArgumentFunctionsMatchExactArithmetic(t *testing.T) {
	for _, dt := range refOperandDTypes {
		x, y, _ := refOperands(dt)
		refCheckBinary(t, refBinaryFunctions(), x, y, refResultDTypes...)
		refCheckBinary(t, refPredicates(), x, y, dtype.Bool)
		refCheckBinary(t, []refBinary{{"Remquo.quotient", func(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
			_, q, err := ops.Remquo(nil, dst, x, y)
			return q, err
		}, func(x, y float64) refNum { _, q := refDivide(x, y, true); return q }, 0}}, x, y, dtype.I32)
		if f, ok := refFormats[dt]; ok {
			refCheckBinary(t, []refBinary{{"Nextafter", ops.Nextafter, f.next, 0}}, x, y, dt)
		}
	}
}

func TestDivBreaksTiesOfTinyF64s(t *testing.T) {
	// Each quotient rounds to a tie of F16 in float64, and its remainder underflows.
	var x, y []float64
	for k := range 8 {
		tie, divisor := 1+float64(2*k+1)*0x1p-11, math.Ldexp(1+float64(k+1)*0x1p-52, -1022)
		x, y = append(x, tie*divisor), append(y, divisor)
	}
	div := slices.DeleteFunc(refBinaryFunctions(), func(f refBinary) bool { return f.name != "Div" })
	refCheckBinary(t, div, refTensor(dtype.F64, x), refTensor(dtype.F64, y), dtype.F16)
}

func TestPowersOfSubnormalsAndLargePowersOfF64(t *testing.T) {
	x := refTensor(dtype.F64, []float64{1e-310, 5e-324, 1 + 1e-12, 1 - 1e-9})
	y := refTensor(dtype.F64, []float64{0.3, -0.25, 1e12, -3e9})
	refCheckBinary(t, []refBinary{{"Powr", ops.Powr, refPowr, 1}}, x, y, dtype.F32, dtype.F64)
	n := refTensor(dtype.I32, []float64{3, -5, 7, 2})
	refCheckBinary(t, []refBinary{{"Rootn", ops.Rootn, refRootn, 1}}, x, n, dtype.F64)
}

func TestFunctionsOfAnIntegerMatchExactArithmetic(t *testing.T) {
	for _, dt := range refOperandDTypes {
		_, x, _ := refOperands(dt)
		counts := []float64{0, 1, -1, 2, -2, 3, -3, 4, 5, -7, 10, -11, 24, -25, 127, -134, 300, math.MaxInt32, math.MinInt32}
		n := refTensor(dtype.I32, slices.Repeat(counts, x.Len())[:x.Len()])
		refCheckBinary(t, []refBinary{
			{"Pown", ops.Pown, refPow, 1},
			{"Rootn", ops.Rootn, refRootn, 1},
			{"Ldexp", ops.Ldexp, func(x, n float64) refNum {
				if !refFinite(x) {
					return refOf(x)
				}
				hi, _ := new(big.Float).SetMantExp(big.NewFloat(x), int(n)%1e9).Float64()
				return refOf(hi)
			}, 0},
		}, x, n, refResultDTypes...)
	}
}

func TestPownAndRootnKeepTheParityOfLongIntegers(t *testing.T) {
	nan, inf, negativeZero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	bases := []float64{-1, -2, -0.5, negativeZero, -inf, 2, nan}
	for _, c := range []struct {
		n             *tensor.Tensor
		powers, roots []float64
	}{
		{tensor.Must(tensor.FromSlice([]int64{1<<53 + 1, 1<<60 + 3, math.MaxInt64}, 3, 1)),
			[]float64{-1, -inf, negativeZero, negativeZero, -inf, inf, nan}, []float64{-1, -1, -1, negativeZero, -inf, 1, nan}},
		{tensor.Must(tensor.FromSlice([]uint64{1<<63 + 1, math.MaxUint64}, 2, 1)),
			[]float64{-1, -inf, negativeZero, negativeZero, -inf, inf, nan}, []float64{-1, -1, -1, negativeZero, -inf, 1, nan}},
		{tensor.Must(tensor.FromSlice([]int64{-1<<53 - 1, math.MinInt64 + 1}, 2, 1)),
			[]float64{-1, negativeZero, -inf, -inf, negativeZero, 0, nan}, []float64{-1, -1, -1, -inf, negativeZero, 1, nan}},
		{tensor.Must(tensor.FromSlice([]int64{1 << 53, 1<<60 + 2}, 2, 1)),
			[]float64{1, inf, 0, 0, inf, inf, nan}, []float64{nan, nan, nan, 0, nan, 1, nan}},
		{tensor.Must(tensor.FromSlice([]int64{-1}, 1, 1)),
			[]float64{-1, -0.5, -2, -inf, negativeZero, 0.5, nan}, []float64{-1, -0.5, -2, -inf, negativeZero, 0.5, nan}},
	} {
		for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32} {
			x := refTensor(dt, bases)
			if got := refValues(tensor.Must(ops.Pown(nil, x, c.n))); !slices.EqualFunc(got, slices.Repeat(c.powers, c.n.Len()), refSame) {
				t.Errorf("Pown(%v, %v) = %v, want rows of %v", x, c.n, got, c.powers)
			}
			if got := refValues(tensor.Must(ops.Rootn(nil, x, c.n))); !slices.EqualFunc(got, slices.Repeat(c.roots, c.n.Len()), refSame) {
				t.Errorf("Rootn(%v, %v) = %v, want rows of %v", x, c.n, got, c.roots)
			}
		}
	}
}

func TestThreeArgumentFunctionsMatchExactArithmetic(t *testing.T) {
	exactly := func(f func(r, x, y, z *big.Float) *big.Float) func(x, y, z float64) refNum {
		return func(x, y, z float64) refNum { return refExactly(f, x, y, z) }
	}
	functions := []struct {
		name  string
		call  func(dst, x, y, z *tensor.Tensor) (*tensor.Tensor, error)
		exact func(x, y, z float64) refNum
		bound float64
	}{
		{"FMA", ops.FMA, exactly(func(r, x, y, z *big.Float) *big.Float { return r.Add(r.Mul(x, y), z) }), 0},
		{"Clamp", ops.Clamp, func(x, low, high float64) refNum { return refMin(refMax(x, low).hi, high) }, 0},
		{"Mix", ops.Mix, exactly(func(r, x, y, a *big.Float) *big.Float { return r.Add(r.Mul(r.Sub(y, x), a), x) }), 1},
		{"SmoothStep", ops.SmoothStep, func(low, high, x float64) refNum {
			s := refOf(x).sub(refOf(low)).div(refOf(high).sub(refOf(low)))
			if s.hi <= 0 || s.hi > 1 {
				return refTruth(s.hi > 1)
			}
			return s.mul(s).mul(refOf(3).sub(s.scale(1)))
		}, 1},
		{"Select", func(dst, x, y, z *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.Select(dst, tensor.Must(ops.Signbit(nil, x)), y, z)
		}, func(x, y, z float64) refNum {
			if math.Signbit(x) {
				return refOf(y)
			}
			return refOf(z)
		}, 0},
	}
	for _, dt := range refOperandDTypes {
		x, y, z := refOperands(dt)
		xs, ys, zs := refValues(x), refValues(y), refValues(z)
		exact := make([]refNum, len(xs))
		for _, f := range functions {
			for i := range exact {
				exact[i] = f.exact(xs[i], ys[i], zs[i])
			}
			for _, to := range refResultDTypes {
				refCheck(t, f.name, to, refBound(f.bound, to), exact, func(dst *tensor.Tensor) (*tensor.Tensor, error) { return f.call(dst, x, y, z) }, x, y, z)
			}
		}
	}
}

func TestPownOfF64IsMathPow(t *testing.T) {
	for n := -17; n <= 17; n++ {
		for _, x := range []float64{1.1, -0.7, 3.3e10} {
			for _, dt := range []dtype.DType{dtype.I32, dtype.I64} {
				got := tensor.Must(ops.Pown(nil, refTensor(dtype.F64, []float64{x}), tensor.Must(tensor.Full(dt, int64(n)))))
				if want := math.Pow(x, float64(n)); engineValues(got)[0] != want {
					t.Errorf("%v to the %v %d is %v, want %v", x, dt, n, got, want)
				}
			}
		}
	}
}
