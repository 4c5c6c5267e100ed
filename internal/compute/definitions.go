package compute

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// The float64 definitions that package math lacks, or has with other special
// cases than C99's, or with less accuracy.

// exp steps around the early overflow of math.Exp on some CPUs.
func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

func exp10(x float64) float64 { return math.Pow(10, x) }

func sinh(x float64) float64 {
	if math.Abs(x) > 709 {
		return math.Copysign(cosh(x), x)
	}
	return math.Sinh(x)
}

func cosh(x float64) float64 {
	if x = math.Abs(x); x > 709 {
		return math.Exp(x-2) * (math.E * math.E / 2)
	}
	return math.Cosh(x)
}

// log scales a subnormal up, since math.Log misreads one on some CPUs.
func log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p52) - 52*math.Ln2
	}
	return math.Log(x)
}

func log10(x float64) float64 { return log(x) * math.Log10E }

// log2 avoids the cancellation that math.Log2 has just above 1.
func log2(x float64) float64 {
	if x > 1 && x < 2 {
		return math.Log(x) * math.Log2E
	}
	return math.Log2(x)
}

// acos avoids the cancellation that math.Acos has near 1.
func acos(x float64) float64 { return 2 * math.Atan2(math.Sqrt(1-x), math.Sqrt(1+x)) }

// atan2 keeps the sign of y where the quotient underflows, which math.Atan2 loses.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

func asinPi(x float64) float64 { return math.Asin(x) / math.Pi }
func acosPi(x float64) float64 { return acos(x) / math.Pi }
func atanPi(x float64) float64 { return math.Atan(x) / math.Pi }

// sinPi reduces its argument exactly, to at most a half.
func sinPi(x float64) float64 {
	r := math.Remainder(x, 2)
	if r == math.Trunc(r) {
		return math.Copysign(0, x)
	}
	return math.Sin(math.Pi * math.Copysign(min(math.Abs(r), 1-math.Abs(r)), r))
}

func cosPi(x float64) float64 { return math.Sin(math.Pi * (0.5 - math.Abs(math.Remainder(x, 2)))) }

// The signs of the two zeros give those of the zeros and poles that OpenCL lists.
func tanPi(x float64) float64 { return sinPi(x) / cosPi(x) }

func lgamma(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Inf(1)
	}
	if math.Abs(x) < 0x1p-1022 {
		return -log(math.Abs(x))
	}
	y, _ := math.Lgamma(x)
	return y
}

func sigmoid(x float64) float64 {
	e := math.Exp(-math.Abs(x))
	if x < 0 {
		return e / (1 + e)
	}
	return 1 / (1 + e)
}

// pow steps around two faults of math.Pow: it gives a subnormal to math.Log,
// and its repeated squaring loses up to half the bits for a large y.
func pow(x, y float64) float64 {
	switch size := math.Abs(x); {
	case x > 0 && x < 0x1p-1022 && math.Abs(y) < 1:
		return math.Pow(x*0x1p52, y) * math.Pow(0x1p-52, y)
	case math.Abs(y) > 2048 && size > 0.5 && size < 2 && size != 1:
		return exp(y*math.Log(size)) * math.Pow(math.Copysign(1, x), y)
	}
	return math.Pow(x, y)
}

func powr(x, y float64) float64 {
	if x < 0 || math.IsNaN(float64(y*math.Log(math.Abs(x)))) {
		return math.NaN()
	}
	return pow(math.Abs(x), y)
}

func rootn(x, n float64) float64 {
	isOdd := math.Mod(n, 2) != 0
	if n == 0 || x < 0 && !isOdd {
		return math.NaN()
	}
	root := pow(math.Abs(x), 1/n)
	if isOdd {
		return math.Copysign(root, x)
	}
	return root
}

func ldexp(x, n float64) float64 { return math.Ldexp(x, int(min(max(n, -5000), 5000))) }

func dim(x, y float64) float64 {
	if x <= y {
		return 0
	}
	return x - y
}

// mix forms the sum from exact products, so that cancellation costs nothing.
func mix(x, y, a float64) float64 {
	gap := y - x
	r := math.FMA(gap, a, x)
	if lost := differenceResidual(y, x, 0, gap); lost != 0 && !math.IsNaN(lost) && !math.IsInf(r, 0) {
		return math.FMA(lost, a, r)
	}
	return r
}

func smoothStep(low, high, x float64) float64 {
	t := min(max((x-low)/(high-low), 0), 1)
	return t * t * math.FMA(-2, t, 3)
}

func sign(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return math.Copysign(truth(x != 0), x)
}

func fmax(x, y float64) float64 {
	switch {
	case math.IsNaN(x):
		return y
	case math.IsNaN(y):
		return x
	}
	return max(x, y)
}

func fmin(x, y float64) float64 { return -fmax(-x, -y) }

func maxMag(x, y float64) float64 {
	switch a, b := math.Abs(x), math.Abs(y); {
	case a > b:
		return x
	case b > a:
		return y
	}
	return fmax(x, y)
}

func minMag(x, y float64) float64 {
	switch a, b := math.Abs(x), math.Abs(y); {
	case a < b:
		return x
	case b < a:
		return y
	}
	return fmin(x, y)
}

// roundInto returns x as a value of dt.
func roundInto(dt dtype.DType, x float64, rounding dtype.Option) float64 {
	mode := dtype.Mode{Rounding: rounding, Saturate: !dt.Format().HasInf}
	code, _ := dtype.ConvertBits(dt, dtype.F64, math.Float64bits(x), mode)
	code, _ = dtype.ConvertBits(dtype.F64, dt, code, dtype.Mode{Rounding: rounding})
	return math.Float64frombits(code)
}

func nextafter(x, y float64, from, _ dtype.DType) float64 {
	switch next := math.Nextafter(x, y); {
	case x == y:
		return y
	case y > x:
		return roundInto(from, next, dtype.TowardPositive)
	default:
		return roundInto(from, next, dtype.TowardNegative)
	}
}

func fract(x, _ float64, _, to dtype.DType) float64 {
	if x == 0 || math.IsInf(x, 0) {
		return math.Copysign(0, x)
	}
	f := x - math.Floor(x)
	if f > 0.5 {
		return min(f, roundInto(to, 1-0x1p-53, dtype.TowardZero))
	}
	return f
}

func isNormal(x, _ float64, from, _ dtype.DType) float64 {
	least := math.Ldexp(1, 1-from.Format().Bias)
	if from == dtype.F8E8M0 { // which has no subnormals
		least /= 2
	}
	return truth(math.Abs(x) >= least && !math.IsInf(x, 0))
}

// Each residual is what its operation lost to rounding, or has the sign of that.

func sumResidual(x, y, _, sum float64) float64 {
	yPart := sum - x
	return (x - (sum - yPart)) + (y - yPart)
}

func differenceResidual(x, y, _, difference float64) float64 {
	return sumResidual(x, -y, 0, difference)
}
func productResidual(x, y, _, product float64) float64 { return math.FMA(x, y, -product) }
func rootResidual(x, _, _, root float64) float64       { return math.FMA(-root, root, x) }

func quotientResidual(x, y, _, quotient float64) float64 {
	if math.Abs(x) < 0x1p-900 { // the remainder would underflow
		x, y = x*0x1p200, y*0x1p200
	}
	return math.FMA(-quotient, y, x) * math.Copysign(1, y)
}

// fusedResidual is Boldo and Muller's exact error of a fused multiply-add.
func fusedResidual(x, y, z, result float64) float64 {
	product := float64(x * y)
	if product == 0 && x != 0 && y != 0 { // it underflowed, but still breaks a tie
		return math.Copysign(1, product)
	}
	productLow := productResidual(x, y, 0, product)
	low := z + productLow
	high := product + low
	return ((high - result) + sumResidual(product, low, 0, high)) + sumResidual(z, productLow, 0, low)
}
