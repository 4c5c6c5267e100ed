package quant_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func floats(t *tensor.Tensor) []float64 { return must(tensor.ToSlice[float64](t)) }

// roundTo rounds a float64 once into dt, by the scalar routine.
func roundTo(dt dtype.DType, x float64, opts ...dtype.Option) float64 {
	code, _ := dtype.ConvertBits(dt, dtype.F64, math.Float64bits(x), must(dtype.Resolve(dt, dtype.F64, opts...)))
	code, _ = dtype.ConvertBits(dtype.F64, dt, code, must(dtype.Resolve(dtype.F64, dt)))
	return math.Float64frombits(code)
}

// roundScale rounds a normal scale to nearest, and a subnormal one up.
func roundScale(dt dtype.DType, x float64) float64 {
	if x < 0x1p-126 || dt == dtype.F16 && x < 0x1p-14 {
		return roundTo(dt, x, dtype.TowardPositive)
	}
	return roundTo(dt, x, dtype.Saturate)
}

// quotient returns x/y rounded to odd, from exact arithmetic.
func quotient(x, y float64) float64 {
	q, _ := new(big.Float).SetPrec(50).SetMode(big.ToZero).Quo(big.NewFloat(x), big.NewFloat(y)).Float64()
	if back := new(big.Float).SetPrec(200).Mul(big.NewFloat(q), big.NewFloat(y)); back.Cmp(big.NewFloat(x)) != 0 && !math.IsInf(q, 0) {
		q = math.Float64frombits(math.Float64bits(q) | 1)
	}
	return q
}

// A testCase knows, without the package's help, which block each element is in.
type testCase struct {
	scheme quant.Scheme
	shape  []int
	sides  []int
}

func (c testCase) blockOf(flat int) (block int) {
	for k, weight := len(c.shape)-1, 1; k >= 0; k-- {
		block += flat % c.shape[k] / c.sides[k] * weight
		flat, weight = flat/c.shape[k], weight*((c.shape[k]+c.sides[k]-1)/c.sides[k])
	}
	return block
}

func (c testCase) unit() float64 {
	if c.scheme.Scale == dtype.F8E8M0 && c.scheme.Element == dtype.I8 {
		return 1.0 / 64
	}
	return 1
}

// scale applies the rule as its documentation states it.
func (c testCase) scale(low, high, tensorScale float64, single bool) (scale, zero float64) {
	s, amax := c.scheme, max(high, -low)
	largest, least := roundTo(s.Element, 1e9)*c.unit(), roundTo(s.Element, -1e9)
	usable := func(x float64) float64 {
		if x == 0 {
			return 1
		}
		if s.Scale == dtype.F16 && x >= 65520 {
			return math.Inf(1) // which Quantize must refuse
		}
		return roundScale(s.Scale, x)
	}
	switch {
	case math.IsNaN(amax) || math.IsInf(amax, 0):
		return math.NaN(), 0
	case s.Rule == quant.AbsMax:
		return usable(amax / largest), 0
	case s.Rule == quant.MinMax:
		scale = usable((high - low) / (largest - least))
		return scale, min(least+math.RoundToEven(-low/scale), largest)
	case s.Rule == quant.TwoLevel:
		if scale = amax / largest; single {
			scale = float64(float32(scale))
		}
		return roundTo(s.Scale, max(float64(float32(scale/tensorScale)), 0x1p-6)), 0
	case amax == 0:
		return 0x1p-127, 0
	}
	exponent := math.Ilogb(amax)
	mantissa, top := math.Ldexp(amax, -exponent), math.Ldexp(largest, -math.Ilogb(largest))
	places := math.Ldexp(1, map[bool]int{true: 6, false: s.Element.Format().MantissaBits}[s.Element == dtype.I8])
	if s.Rule == quant.Ceil && mantissa > 1 || s.Rule == quant.RCeil && mantissa > top || s.Rule == quant.Even && math.Round(mantissa*places) == 2*places {
		exponent++
	}
	return math.Ldexp(1, min(max(exponent-math.Ilogb(largest), -127), 127)), 0
}

func same(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) || a != a && b != b }

func (c testCase) check(t *testing.T, x *tensor.Tensor, to dtype.DType, rng *rand.Rand) {
	s, values := c.scheme, floats(x)
	blocks, tensorScale := c.blockOf(len(values)-1)+1, 1.0
	lows, highs, amax := make([]float64, blocks), make([]float64, blocks), 0.0
	for i, v := range values {
		b := c.blockOf(i)
		lows[b], highs[b] = min(lows[b], v), max(highs[b], v)
		if math.Abs(v) <= math.MaxFloat64 {
			amax = max(amax, math.Abs(v))
		}
	}
	if s.Rule == quant.TwoLevel && amax > 0 {
		tensorScale = roundScale(dtype.F32, amax/(6*448))
	}
	scales, zeros := make([]float64, blocks), make([]float64, blocks)
	for b := range scales {
		scales[b], zeros[b] = c.scale(lows[b], highs[b], tensorScale, x.DType() != dtype.F64)
	}
	if slices.Contains(scales, math.Inf(1)) {
		if _, err := quant.Quantize(x, s); !errors.Is(err, dtype.ErrRange) {
			t.Fatalf("%v with a scale beyond F16: got %v", s, err)
		}
		rng.IntN(x.Dim(0)/4 + 1) // as below, so that later cases do not depend on this one
		return
	}
	elements, back := make([]float64, len(values)), make([]float64, len(values))
	for i, v := range values {
		b := c.blockOf(i)
		scale := scales[b] * tensorScale * c.unit()
		switch {
		case math.IsNaN(scale):
		case s.Element.IsFloat():
			elements[i] = roundTo(s.Element, quotient(v, scale))
		case x.DType() == dtype.F64:
			elements[i] = roundTo(s.Element, math.RoundToEven(v/scale)+zeros[b])
		default:
			elements[i] = roundTo(s.Element, math.RoundToEven(roundTo(dtype.F32, quotient(v, scale)))+zeros[b])
		}
		back[i] = roundTo(to, (elements[i]-zeros[b])*scale)
	}
	first := rng.IntN(x.Dim(0)/4 + 1)
	simdtest.OnEachTier(t, func() {
		compare := func(what string, got *tensor.Tensor, want []float64) {
			for i, g := range floats(got) {
				if !same(g, want[i]) {
					t.Fatalf("%v, rule %v, %v %v to %v: %s %d is %x, want %x", s, s.Rule, x.DType(), c.shape, to, what, i, g, want[i])
				}
			}
		}
		q, err := quant.Quantize(x, s)
		if len(must(s.ScaleShape(append([]int{1}, c.shape...)...))) <= 1 && slices.ContainsFunc(scales, math.IsNaN) {
			if !errors.Is(err, dtype.ErrRange) {
				t.Fatalf("%v of a NaN or an Inf: got %v", s, err)
			}
			return
		}
		must(0, err)
		compare("scale", q.Scales, scales)
		compare("element", q.Elements, elements)
		compare("value", must(q.Dequantize(to)), back)
		if x.Rank() > 0 {
			compare("row value", must(q.DequantizeRows(to, first, (x.Dim(0)-first)*7/8)), back[first*x.Len()/x.Dim(0):])
		}
		q.Elements = must(must(tensor.Ones(s.Element, c.shape...)).Flip())
		must(0, quant.EncodeInto(q, x))
		compare("encoded element", q.Elements, elements)
	})
}

func randomCase(rng *rand.Rand, most int) testCase {
	schemes := []quant.Scheme{
		quant.MXFP8E4M3, quant.MXFP8E5M2, quant.MXFP6E2M3, quant.MXFP6E3M2, quant.MXFP4, quant.MXINT8, quant.NVFP4, quant.NVFP4,
		quant.FP8Block, quant.FP8Block, {Element: dtype.F8E5M2FNUZ, Scale: dtype.BF16, Rule: quant.AbsMax},
		quant.Affine(dtype.I8, quant.PerTensor()), quant.Affine(dtype.U4, quant.PerTensor()),
		{Element: dtype.I16, Scale: dtype.F16, Rule: quant.MinMax},
	}
	c := testCase{scheme: schemes[rng.IntN(len(schemes))], shape: make([]int, 1+rng.IntN(3))}
	if c.scheme.Rule == quant.Floor {
		c.scheme.Rule += quant.Rule(rng.IntN(4))
	}
	for _, k := range rng.Perm(len(c.shape)) {
		c.shape[k] = min([]int{1 + rng.IntN(4), 32 << rng.IntN(4), 1 + rng.IntN(300), 1 + rng.IntN(most)}[rng.IntN(4)], most)
		most = max(most/c.shape[k], 1)
	}
	rank := len(c.shape)
	axis, size := rng.IntN(rank), []int{16, 32, 128, 1 + rng.IntN(50)}[rng.IntN(4)]
	switch choice := rng.IntN(6); {
	case choice == 0:
		c.scheme.Block, c.sides = quant.PerTensor(), c.shape
	case choice == 1:
		c.scheme.Block, c.sides = quant.PerAxis(axis), slices.Clone(c.shape)
		c.sides[axis] = 1
	case choice == 2 && rank > 1:
		c.scheme.Block, c.sides = quant.Tiles(128, size), append(slices.Repeat([]int{1}, rank-2), 128, size)
	default:
		if choice > 3 {
			axis, size = rank-1, 16<<rng.IntN(2)
		}
		c.scheme.Block, c.sides = quant.Runs(axis-rank, size), slices.Repeat([]int{1}, rank)
		c.sides[axis] = size
	}
	return c
}

// randomValues have few bits at times, which makes for ties, and sometimes extreme sizes.
func randomValues(rng *rand.Rand, shape []int) *tensor.Tensor {
	x := must(tensor.Zeros(dtype.F64, shape...))
	values := must(tensor.Data[float64](x))
	size := math.Ldexp(1, []int{0, 0, -6, -20, -100, -130, -145, 100, 126}[rng.IntN(9)])
	coarse, spiked := rng.IntN(2) == 0, rng.IntN(4) == 0
	for i := range values {
		if values[i] = rng.NormFloat64() * size; coarse {
			values[i] = math.Round(rng.NormFloat64()*20) / 16 * size
		}
		if spiked && rng.IntN(300) == 0 {
			values[i] = []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e4 * size}[rng.IntN(4)]
		}
	}
	if spiked {
		clear(values[:len(values)/3])
	}
	x = must(x.Cast([]dtype.DType{dtype.F64, dtype.F32, dtype.F32, dtype.BF16, dtype.BF16, dtype.F16}[rng.IntN(6)]))
	if rng.IntN(4) == 0 {
		return must(must(must(x.Transpose(0, -1)).Clone()).Transpose(0, -1))
	}
	return x
}

func TestEverySchemeMatchesExactArithmetic(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	rounds := map[int]int{2000: 500, 70000: 30}
	if testing.Short() {
		rounds = map[int]int{400: 80, 40000: 1}
	}
	for most, n := range rounds {
		t.Run(fmt.Sprint(most), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(7, uint64(most)))
			for range n {
				c := randomCase(rng, most)
				to := []dtype.DType{dtype.F64, dtype.F32, dtype.F16, dtype.BF16, dtype.BF16, dtype.F8E5M2}[rng.IntN(6)]
				c.check(t, randomValues(rng, c.shape), to, rng)
			}
		})
	}
}

// Dense values in a published scheme take the fused kernels.
func TestFusedKernelsMatchExactArithmetic(t *testing.T) {
	rng, run := rand.New(rand.NewPCG(9, 9)), func(n int) quant.Block { return quant.Runs(-1, n) }
	rounds, rows := 4, 3
	if testing.Short() {
		rounds, rows = 1, 1
	}
	for _, c := range []testCase{
		{scheme: quant.MXFP8E4M3}, {scheme: quant.MXFP8E5M2}, {scheme: quant.MXFP6E2M3}, {scheme: quant.MXFP6E3M2},
		{scheme: quant.MXFP4}, {scheme: quant.MXINT8}, {scheme: quant.NVFP4, sides: []int{1, 16}},
		{scheme: quant.FP8Block, sides: []int{128, 128}}, {scheme: quant.FP8(run(48)), sides: []int{1, 48}},
		{scheme: quant.Affine(dtype.I8, run(32))}, {scheme: quant.Affine(dtype.U8, run(32))},
		{scheme: quant.Affine(dtype.I4, run(32))}, {scheme: quant.Affine(dtype.U4, run(32))},
		{scheme: quant.Affine(dtype.U8, quant.Tiles(2, 16)), sides: []int{2, 16}},
		{scheme: quant.Scheme{Element: dtype.F8E5M2, Scale: dtype.BF16, Block: run(32), Rule: quant.AbsMax}},
		{scheme: quant.Scheme{Element: dtype.I8, Scale: dtype.BF16, Block: run(32), Rule: quant.AbsMax}},
		{scheme: quant.Scheme{Element: dtype.U8, Scale: dtype.BF16, Block: run(32), Rule: quant.MinMax}},
		{scheme: quant.Scheme{Element: dtype.I4, Scale: dtype.BF16, Block: run(32), Rule: quant.MinMax}},
		{scheme: quant.Scheme{Element: dtype.U4, Scale: dtype.BF16, Block: run(32), Rule: quant.MinMax}},
	} {
		if c.sides == nil {
			c.sides = []int{1, 32}
		}
		for round := range rounds {
			for _, dt := range []dtype.DType{dtype.BF16, dtype.F16, dtype.F32} {
				c.shape = []int{rows + 1, 32 * (9 + rng.IntN(1+10*round))}
				x := normalValues(rng, dt, c.shape...)
				if round > 0 {
					x = must(randomValues(rng, c.shape).Cast(dt))
				}
				c.check(t, x, dt, rng)
			}
		}
	}
}

// The kernels have fast paths and limits on their scales. Any bits must give what the Go loops give.
func TestFusedKernelsTakeAnyBits(t *testing.T) {
	rng := rand.New(rand.NewPCG(10, 10))
	for _, s := range []quant.Scheme{
		quant.MXFP8E4M3, quant.MXFP8E5M2, quant.MXFP6E3M2, quant.MXFP4, quant.MXINT8, quant.NVFP4, quant.FP8(quant.Runs(-1, 32)),
		quant.Affine(dtype.I8, quant.Runs(-1, 32)), quant.Affine(dtype.U4, quant.Runs(-1, 32)),
	} {
		for _, dt := range []dtype.DType{dtype.BF16, dtype.F16, dtype.F32} {
			q := must(quant.Quantize(normalValues(rng, dt, 2, 160), s))
			values, elements := randomBits(t, rng, zeros(dt, 2, 160)), randomBits(t, rng, q.Elements)
			if rng.IntN(2) == 0 {
				q.Scales = randomBits(t, rng, q.Scales)
			}
			var want []byte
			simdtest.EachTier(t, func(t *testing.T) {
				must(0, tensor.Copy(q.Elements, elements))
				got := must(must(q.Dequantize(dt)).AppendBytes(nil, binary.LittleEndian))
				must(0, quant.EncodeInto(q, values))
				if got = must(q.Elements.AppendBytes(got, binary.LittleEndian)); want == nil {
					want = got
				}
				if !slices.Equal(got, want) {
					t.Errorf("%v with %v values differs between tiers", s, dt)
				}
			})
		}
	}
}

func BenchmarkSchemes(b *testing.B) {
	values := make([]float32, 4096*4096)
	for i := range values {
		values[i] = float32(rand.NormFloat64())
	}
	x := must(must(tensor.FromSlice(values, 4096, 4096)).Cast(dtype.BF16))
	for name, s := range map[string]quant.Scheme{"MXFP8": quant.MXFP8E4M3, "MXFP4": quant.MXFP4, "NVFP4": quant.NVFP4, "FP8Block": quant.FP8Block} {
		q, out := must(quant.Quantize(x, s)), must(x.Clone())
		for direction, run := range map[string]func() error{
			"/quantize":   func() error { return quant.QuantizeInto(q, x) },
			"/dequantize": func() error { return q.DequantizeInto(out) },
		} {
			b.Run(name+direction, func(b *testing.B) {
				b.SetBytes(int64(x.Len() * (16 + s.Element.BitSize()) / 8))
				for b.Loop() {
					must(0, run())
				}
			})
		}
	}
}
