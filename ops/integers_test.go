package ops_test

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These tests hold an integer as an int64. One of U64 is its bits.

var integerDTypes = []dtype.DType{
	dtype.Bool, dtype.I2, dtype.U2, dtype.I4, dtype.U4, dtype.I8, dtype.U8, dtype.I16, dtype.U16, dtype.I32, dtype.U32, dtype.I64, dtype.U64,
}

func wrapTo(dt dtype.DType, v int64) int64 {
	spare := 64 - dt.BitSize()
	switch {
	case dt == dtype.Bool:
		return v & 1
	case dt.IsSigned():
		return v << spare >> spare
	}
	return int64(uint64(v) << spare >> spare)
}

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// drawIntegers gives values of every length up to so many bits, and those beside the powers of two.
func drawIntegers(rng *rand.Rand, dt dtype.DType, n, longest int) []int64 {
	values := make([]int64, n)
	for i := range values {
		length := 1 + rng.IntN(min(longest, dt.BitSize()))
		v := int64(rng.Uint64() >> (64 - length))
		if rng.IntN(4) == 0 {
			v = 1<<(length-1) + rng.Int64N(3) - 1
		}
		if (dt.IsSigned() || longest == 64) && rng.IntN(2) == 0 {
			v = -v
		}
		values[i] = wrapTo(dt, v)
	}
	return values
}

// integerTensor stores true as many different bytes.
func integerTensor(dt dtype.DType, values []int64, shape ...int) *tensor.Tensor {
	t := tensor.Must(tensor.FromSlice(slices.Clone(values), shape...))
	switch dt {
	case dtype.U64:
		return tensor.Must(t.Bitcast(dt))
	case dtype.Bool:
		raw := make([]uint8, len(values))
		for i, v := range values {
			raw[i] = uint8(v) * uint8(1+i*127%255)
		}
		return tensor.Must(tensor.Must(tensor.FromSlice(raw, shape...)).Bitcast(dt))
	}
	return tensor.Must(t.Cast(dt))
}

// integersOf gives the bytes of a Bool, so that a true other than 1 shows.
func integersOf(t *tensor.Tensor) []int64 {
	switch t.DType() {
	case dtype.U64:
		t = tensor.Must(t.Bitcast(dtype.I64))
	case dtype.Bool:
		t = tensor.Must(t.Bitcast(dtype.U8))
	}
	values, _ := tensor.ToSlice[int64](t)
	return values
}

func isLess(dt dtype.DType, x, y int64) bool {
	if dt == dtype.U64 {
		return uint64(x) < uint64(y)
	}
	return x < y
}

func quotientOf(dt dtype.DType, x, y int64) int64 {
	if dt == dtype.U64 {
		return int64(uint64(x) / uint64(y))
	}
	return x / y
}

// An integerBuiltin is a function of ops, and the same in plain Go.
type integerBuiltin struct {
	name string
	// traits has b if it takes Bool, p if it gives Bool, and d if it divides.
	traits string
	arity  int
	call   func(dst *tensor.Tensor, x ...*tensor.Tensor) (*tensor.Tensor, error)
	want   func(dt dtype.DType, x, y, z int64) int64
}

func integerBuiltins() []integerBuiltin {
	type (
		T    = *tensor.Tensor
		DT   = dtype.DType
		want = func(dt DT, x, y, z int64) int64
	)
	one := func(name, traits string, f func(dst, x T) (T, error), w want) integerBuiltin {
		return integerBuiltin{name, traits, 1, func(dst T, x ...T) (T, error) { return f(dst, x[0]) }, w}
	}
	two := func(name, traits string, f func(dst, x, y T) (T, error), w want) integerBuiltin {
		return integerBuiltin{name, traits, 2, func(dst T, x ...T) (T, error) { return f(dst, x[0], x[1]) }, w}
	}
	three := func(name, traits string, f func(dst, x, y, z T) (T, error), w want) integerBuiltin {
		return integerBuiltin{name, traits, 3, func(dst T, x ...T) (T, error) { return f(dst, x[0], x[1], x[2]) }, w}
	}
	larger := func(dt DT, x, y, _ int64) int64 { return x + (y-x)*oneIf(isLess(dt, x, y)) }
	smaller := func(dt DT, x, y, _ int64) int64 { return x + (y-x)*oneIf(isLess(dt, y, x)) }
	return []integerBuiltin{
		one("Neg", "", ops.Neg, func(_ DT, x, _, _ int64) int64 { return -x }),
		one("Abs", "", ops.Abs, func(dt DT, x, _, _ int64) int64 { return x - 2*x*oneIf(isLess(dt, x, 0)) }),
		one("Sign", "", ops.Sign, func(dt DT, x, _, _ int64) int64 { return oneIf(isLess(dt, 0, x)) - oneIf(isLess(dt, x, 0)) }),
		one("Not", "b", ops.Not, func(_ DT, x, _, _ int64) int64 { return ^x }),
		two("Add", "", ops.Add, func(_ DT, x, y, _ int64) int64 { return x + y }),
		two("Sub", "", ops.Sub, func(_ DT, x, y, _ int64) int64 { return x - y }),
		two("Mul", "", ops.Mul, func(_ DT, x, y, _ int64) int64 { return x * y }),
		two("Div", "d", ops.Div, func(dt DT, x, y, _ int64) int64 { return quotientOf(dt, x, y) }),
		two("Mod", "d", ops.Mod, func(dt DT, x, y, _ int64) int64 { return x - quotientOf(dt, x, y)*y }),
		two("FloorDiv", "d", ops.FloorDiv, func(dt DT, x, y, _ int64) int64 {
			return quotientOf(dt, x, y) - oneIf(dt.IsSigned() && x%y != 0 && (x < 0) != (y < 0))
		}),
		two("FMax", "", ops.FMax, larger), two("FMin", "", ops.FMin, smaller),
		two("And", "b", ops.And, func(_ DT, x, y, _ int64) int64 { return x & y }),
		two("Or", "b", ops.Or, func(_ DT, x, y, _ int64) int64 { return x | y }),
		two("Xor", "b", ops.Xor, func(_ DT, x, y, _ int64) int64 { return x ^ y }),
		two("Equal", "bp", ops.Equal, func(_ DT, x, y, _ int64) int64 { return oneIf(x == y) }),
		two("NotEqual", "bp", ops.NotEqual, func(_ DT, x, y, _ int64) int64 { return oneIf(x != y) }),
		two("Less", "p", ops.Less, func(dt DT, x, y, _ int64) int64 { return oneIf(isLess(dt, x, y)) }),
		two("LessEqual", "p", ops.LessEqual, func(dt DT, x, y, _ int64) int64 { return oneIf(!isLess(dt, y, x)) }),
		two("Greater", "p", ops.Greater, func(dt DT, x, y, _ int64) int64 { return oneIf(isLess(dt, y, x)) }),
		two("GreaterEqual", "p", ops.GreaterEqual, func(dt DT, x, y, _ int64) int64 { return oneIf(!isLess(dt, x, y)) }),
		three("FMA", "", ops.FMA, func(_ DT, x, y, z int64) int64 { return x*y + z }),
		three("Clamp", "", ops.Clamp, func(dt DT, x, low, high int64) int64 { return smaller(dt, larger(dt, x, low, 0), high, 0) }),
		three("Select", "b", func(dst, x, y, z T) (T, error) {
			condition := x
			if x.DType() != dtype.Bool {
				condition = tensor.Must(x.Cast(dtype.Bool))
			}
			return ops.Select(dst, condition, y, z)
		}, func(_ DT, x, y, z int64) int64 { return z + (y-z)*oneIf(x != 0) }),
	}
}

func (b integerBuiltin) has(trait string) bool { return strings.Contains(b.traits, trait) }

// check calls b with the operands that stand for some values. A short list of those repeats.
func (b integerBuiltin) check(t *testing.T, dt dtype.DType, dst *tensor.Tensor, operands []*tensor.Tensor, values [3][]int64) {
	t.Helper()
	result := dt
	if b.has("p") {
		result = dtype.Bool
	}
	got, err := b.call(dst, operands...)
	if err != nil || got.DType() != result {
		t.Fatalf("%s of %v gives %v, %v", b.name, dt, got, err)
	}
	for i, v := range integersOf(got) {
		x, y, z := values[0][i%len(values[0])], values[1][i%len(values[1])], values[2][i%len(values[2])]
		if want := wrapTo(result, b.want(dt, x, y, z)); v != want {
			t.Fatalf("%s(%d, %d, %d) of %v is %d at %d of %d, want %d", b.name, x, y, z, dt, v, i, got.Len(), want)
		}
	}
}

func TestIntegerBuiltinsMatchGo(t *testing.T) {
	rounds := 40
	if testing.Short() {
		rounds = 8
	}
	simdtest.EachTier(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(14, 1))
		for _, dt := range integerDTypes {
			for _, b := range integerBuiltins() {
				if dt == dtype.Bool && !b.has("b") {
					continue
				}
				for round := range rounds {
					n, longest := 1+rng.IntN(300), []int{64, 64, 30, 64, 52}[round%5]
					if round < 2 {
						n += 128 // which is a step of any kernel
					}
					var values [3][]int64
					var operands []*tensor.Tensor
					for k := range values {
						if values[k] = drawIntegers(rng, dt, n, longest); b.has("d") && k == 1 {
							for i, v := range values[k] {
								values[k][i] = v + oneIf(v == 0)*wrapTo(dt, -1)
							}
						}
						operand := integerTensor(dt, values[k], n)
						if round%2 == 1 && k == b.arity-1 && k > 0 { // a scalar, of another dtype where that holds it
							own := dtype.I64
							if values[k] = values[k][:1]; dt == dtype.U64 {
								own = dt
							}
							if operand = integerTensor(own, values[k]); longest == 30 || round%4 == 1 && dt.BitSize() < 64 {
								operand = tensor.Must(operand.Cast(dtype.F64))
							}
						}
						operands = append(operands, operand)
					}
					var dst *tensor.Tensor
					if inPlace := operands[rng.IntN(b.arity)]; round%3 == 2 && !b.has("p") && inPlace.Rank() > 0 {
						dst = inPlace
					}
					b.check(t, dt, dst, operands[:b.arity], values)
				}
			}
		}
	})
}

// The hard dividends are those beside a multiple of the divisor, and the least integer.
func TestDivisionBesideMultiples(t *testing.T) {
	const n = 128
	rounds := 400
	if testing.Short() {
		rounds = 20
	}
	builtins := slices.DeleteFunc(integerBuiltins(), func(b integerBuiltin) bool { return !b.has("d") })
	simdtest.EachTier(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(14, 2))
		for _, dt := range integerDTypes[5:] {
			least := wrapTo(dt, 1<<(dt.BitSize()-1))
			for round, y := range append([]int64{wrapTo(dt, -1), 1, 2, 7, least, wrapTo(dt, least-1)}, drawIntegers(rng, dt, rounds, 64)...) {
				if y == 0 {
					continue
				}
				x := drawIntegers(rng, dt, n, []int{64, 32, 52}[round%3])
				for i := range x {
					x[i] = wrapTo(dt, quotientOf(dt, x[i], y)*y+int64(i%3-1))
				}
				x[0], x[1] = least, wrapTo(dt, least-1)
				// One divisor that differs keeps the strip from the kernel for a scalar.
				for _, divisors := range [][]int64{slices.Repeat([]int64{y}, n), append(slices.Repeat([]int64{y}, n-1), 3)} {
					for _, b := range builtins {
						b.check(t, dt, nil, []*tensor.Tensor{integerTensor(dt, x, n), integerTensor(dt, divisors, n)}, [3][]int64{x, divisors, {0}})
					}
				}
			}
		}
	})
}

func TestBadIntegerOperandsLeaveDst(t *testing.T) {
	const rows, columns = 300, 1000 // enough for threads
	errorOf := func(_ *tensor.Tensor, err error) error { return err }
	full := func(dt dtype.DType, v int64) *tensor.Tensor { return tensor.Must(tensor.Full(dt, v, rows, columns)) }
	x, dst, truths := full(dtype.I32, 6), full(dtype.I32, 7), full(dtype.Bool, 1)
	divisors := slices.Repeat([]int64{2}, rows*columns)
	divisors[250*rows+299], divisors[999*rows+298] = 0, 0
	divisor := tensor.Must(integerTensor(dtype.I32, divisors, columns, rows).Transpose(0, 1))
	for _, c := range []struct {
		err, want error
		text      string
	}{
		{errorOf(ops.Div(dst, x, divisor)), ops.ErrDivideByZero, "[298 999]"},
		{errorOf(ops.Mod(dst, x, tensor.Scalar(0.0))), ops.ErrDivideByZero, "Mod"},
		{errorOf(ops.FloorDiv(dst, x, tensor.Scalar(int64(0)))), ops.ErrDivideByZero, "FloorDiv"},
		{errorOf(ops.Add(dst, x, tensor.Scalar(0.5))), dtype.ErrElementType, "0.5"},
		{errorOf(ops.Add(dst, x, tensor.Scalar(int64(1<<31)))), dtype.ErrElementType, "2147483648"},
		{errorOf(ops.Add(dst, x, full(dtype.I64, 1))), dtype.ErrElementType, "I32 and I64"},
		{errorOf(ops.Add(dst, truths, truths)), dtype.ErrElementType, "Bool"},
		{errorOf(ops.And(dst, full(dtype.F32, 1), full(dtype.F32, 1))), dtype.ErrElementType, "integers or Bool"},
		{errorOf(ops.Less(dst, x, x)), dtype.ErrElementType, "dst must be of Bool"},
		{errorOf(ops.CumSum(dst, x, 1)), dtype.ErrElementType, "dst must be of I64"},
		{errorOf(ops.CumSum(dst, x, 2)), tensor.ErrAxis, "2"},
		{errorOf(ops.Hamming(nil, full(dtype.F32, 1), full(dtype.F32, 1), 1)), dtype.ErrElementType, "integers or Bool"},
		{errorOf(ops.Max(nil, tensor.Must(tensor.Zeros(dtype.Bool, 2, 0)), 1)), tensor.ErrAxis, "empty"},
	} {
		if !errors.Is(c.err, c.want) || !strings.Contains(fmt.Sprint(c.err), c.text) {
			t.Errorf("got %v, want %v with %q", c.err, c.want, c.text)
		}
	}
	if same, _ := tensor.Identical(dst, full(dtype.I32, 7)); !same {
		t.Error("dst has changed")
	}
}

// Below NumPy's limit of precision, FloorDiv is the floor of the exact quotient.
func TestFloorDivOfFloatsIsExact(t *testing.T) {
	const n = 700
	rng := rand.New(rand.NewPCG(14, 3))
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64, dtype.F8E5M2} {
		a, b, want := make([]float64, n), make([]float64, n), make([]float64, n)
		for i := range a {
			b[i] = math.Copysign(0.01+rng.Float64()*9, rng.NormFloat64())
			a[i] = b[i] * float64(1+rng.IntN(200)) * []float64{1, -1, 0.37, -0.001}[i%4]
		}
		x, y := tensor.Must(tensor.Must(tensor.FromSlice(a, n)).Cast(dt)), tensor.Must(tensor.Must(tensor.FromSlice(b, n)).Cast(dt))
		a, b = engineValues(x), engineValues(y)
		for i := range want {
			q := new(big.Rat).Quo(new(big.Rat).SetFloat64(a[i]), new(big.Rat).SetFloat64(b[i]))
			want[i], _ = new(big.Int).Div(q.Num(), q.Denom()).Float64()
		}
		want = engineValues(tensor.Must(tensor.Must(tensor.FromSlice(want, n)).Cast(dt)))
		simdtest.OnEachTier(t, func() {
			inPlace := tensor.Must(x.Clone())
			if got := engineValues(tensor.Must(ops.FloorDiv(inPlace, inPlace, y))); !slices.Equal(got, want) {
				t.Errorf("FloorDiv of %v gives %v, want %v", dt, got, want)
			}
		})
	}
}
