package ops_test

import (
	"math"
	"math/big"
	"sync"
)

// The reference functions are series in double-double arithmetic, good to 70
// bits or more. Package math serves only for operations that IEEE 754 defines
// exactly, such as FMA, Sqrt, Frexp and Floor.

// A refNum is the unevaluated sum hi + lo.
type refNum struct{ hi, lo float64 }

var (
	refOne, refHalf = refOf(1), refOf(0.5)
	refNaN, refInf  = refOf(math.NaN()), refOf(math.Inf(1))
	refPi           = refFromBig(refBigPi())
	refLn2          = refOddSeries(refOne.div(refOf(3)), 1).scale(1)
	refLn10         = refLog(refOf(10))
	refLnPi         = refLog(refPi)
	refRootPi       = refPi.sqrt()
	refInverses     = func() (t [160]refNum) {
		for i := range t {
			t[i] = refOne.div(refOf(float64(i)))
		}
		return t
	}()
)

func refOf(x float64) refNum   { return refNum{x, 0} }
func refFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func refFromBig(x *big.Float) refNum {
	hi, _ := x.Float64()
	if !refFinite(hi) {
		return refOf(hi)
	}
	rest := new(big.Float).Sub(x, big.NewFloat(hi))
	lo, _ := rest.Float64()
	if lo == 0 && hi != 0 { // a rest too small to hold still breaks a tie
		lo = float64(rest.Sign()) * math.SmallestNonzeroFloat64
	}
	return refNum{hi, lo}
}

// refJoin normalises a sum. Zeros, infinities and NaNs pass through.
func refJoin(hi, lo float64) refNum {
	if lo == 0 || !refFinite(lo) {
		return refNum{hi, 0}
	}
	s := hi + lo
	return refNum{s, lo - (s - hi)}
}

func (a refNum) add(b refNum) refNum {
	s := a.hi + b.hi
	v := s - a.hi
	return refJoin(s, (a.hi-(s-v))+(b.hi-v)+a.lo+b.lo)
}

func (a refNum) mul(b refNum) refNum {
	p := float64(a.hi * b.hi)
	return refJoin(p, math.FMA(a.hi, b.hi, -p)+a.hi*b.lo+a.lo*b.hi)
}

func (a refNum) div(b refNum) refNum {
	q := a.hi / b.hi
	return refJoin(q, (math.FMA(-q, b.hi, a.hi)+a.lo-q*b.lo)/b.hi)
}

func (a refNum) sqrt() refNum {
	r := math.Sqrt(a.hi)
	return refJoin(r, (math.FMA(-r, r, a.hi)+a.lo)/(2*r))
}

func (a refNum) neg() refNum         { return refNum{-a.hi, -a.lo} }
func (a refNum) sub(b refNum) refNum { return a.add(b.neg()) }
func (a refNum) scale(n int) refNum  { return refJoin(math.Ldexp(a.hi, n), math.Ldexp(a.lo, n)) }

// signed negates a if x has its sign bit set.
func (a refNum) signed(x float64) refNum {
	if math.Signbit(x) {
		return a.neg()
	}
	return a
}

func refMatters(term, sum refNum) bool { return math.Abs(term.hi) > 0x1p-98*math.Abs(sum.hi) }

// refBigPi is Machin's formula, to 400 bits.
var refBigPi = sync.OnceValue(func() *big.Float {
	sum := new(big.Float).SetPrec(400)
	for _, part := range [][2]float64{{16, 5}, {-4, 239}} {
		power := new(big.Float).SetPrec(400).Quo(big.NewFloat(part[0]), big.NewFloat(part[1]))
		for k := 1.0; k < 200; k += 2 {
			sum.Add(sum, new(big.Float).Quo(power, big.NewFloat(k)))
			power.Quo(power, big.NewFloat(-part[1]*part[1]))
		}
	}
	return sum
})

// refOddSeries is atanh for a sign of 1, and atan for -1.
func refOddSeries(x refNum, sign float64) refNum {
	square, sum := x.mul(x).signed(sign), x
	for k, power := 3, x.mul(square); refMatters(power, sum); k, power = k+2, power.mul(square) {
		sum = sum.add(power.mul(refInverses[k]))
	}
	return sum
}

func refExpm1(x refNum) refNum {
	if !(math.Abs(x.hi) < 0.4) {
		return refExp(x).sub(refOne)
	}
	return refSmallExpm1(x)
}

func refSmallExpm1(x refNum) refNum {
	sum := x
	for k, term := 2, x; refMatters(term, sum); k++ {
		term = term.mul(x.mul(refInverses[k]))
		sum = sum.add(term)
	}
	return sum
}

func refExp(x refNum) refNum {
	switch {
	case x.hi > 710:
		return refInf
	case x.hi < -746:
		return refNum{}
	}
	k := math.Floor(x.hi/refLn2.hi + 0.5)
	return refSmallExpm1(x.sub(refLn2.mul(refOf(k)))).add(refOne).scale(int(k))
}

func refLog(x refNum) refNum {
	switch {
	case x.hi == 0:
		return refInf.neg()
	case x.hi < 0:
		return refNaN
	case !refFinite(x.hi):
		return x
	}
	_, e := math.Frexp(x.hi * 0.7)
	m := x.scale(-e)
	return refOddSeries(m.sub(refOne).div(m.add(refOne)), 1).scale(1).add(refLn2.mul(refOf(float64(e))))
}

func refLog1p(x refNum) refNum {
	if math.Abs(x.hi) < 0.3 {
		return refOddSeries(x.div(x.add(refOf(2))), 1).scale(1)
	}
	return refLog(x.add(refOne))
}

func refAtan(x refNum) refNum {
	switch {
	case math.Abs(x.hi) > 1:
		return refPi.scale(-1).signed(x.hi).sub(refAtan(refOne.div(x)))
	case math.Abs(x.hi) > 0.2:
		return refAtan(x.div(x.mul(x).add(refOne).sqrt().add(refOne))).scale(1)
	}
	return refOddSeries(x, -1)
}

func refAsin(x refNum) refNum { return refAtan(x.div(refOne.sub(x).mul(refOne.add(x)).sqrt())) }
func refAcos(x refNum) refNum { return refAtan(refOne.sub(x).div(refOne.add(x)).sqrt()).scale(1) }

// refHalfTurns is x/π, less a multiple of 2.
func refHalfTurns(x refNum) refNum {
	if !(math.Abs(x.hi) > 4 && refFinite(x.hi)) {
		return x.div(refPi)
	}
	turns := new(big.Float).Quo(big.NewFloat(x.hi/2), refBigPi())
	whole, _ := turns.Int(nil)
	return refFromBig(turns.Sub(turns, new(big.Float).SetInt(whole))).scale(1)
}

func refSinPi(x refNum) refNum {
	n := math.Round(x.hi)
	r := x.sub(refOf(n)).mul(refPi)
	if r.hi == 0 {
		return refNum{}.signed(x.hi)
	}
	square, sum := r.mul(r).neg(), r
	for k, term := 2, r; refMatters(term, sum); k += 2 {
		term = term.mul(square.mul(refInverses[k]).mul(refInverses[k+1]))
		sum = sum.add(term)
	}
	if refIsOdd(n) {
		return sum.neg()
	}
	return sum
}

func refCosPi(x refNum) refNum {
	x = x.sub(refOf(2 * math.Round(x.hi/2)))
	if r := refHalf.sub(x.signed(x.hi)); r.hi != 0 {
		return refSinPi(r)
	}
	return refNum{}
}

func refTanPi(x refNum) refNum { return refSinPi(x).div(refCosPi(x)) }
func refIsOdd(n float64) bool  { return n == math.Floor(n) && n/2 != math.Floor(n/2) }

func refErf(x refNum) refNum {
	if math.Abs(x.hi) >= 3 {
		return refOne.sub(refErfc(x.signed(x.hi))).signed(x.hi)
	}
	square, sum := x.mul(x), x
	for k, term := 3, x; refMatters(term, sum); k += 2 {
		term = term.mul(square.add(square).mul(refInverses[k]))
		sum = sum.add(term)
	}
	return sum.mul(refExp(square.neg())).div(refRootPi).scale(1)
}

func refErfc(x refNum) refNum {
	switch {
	case x.hi > 28:
		return refNum{}
	case !(x.hi >= 3):
		return refOne.sub(refErf(x))
	}
	fraction := x // Laplace's continued fraction
	for k := math.Floor(20 + 700/(x.hi*x.hi)); k > 0; k-- {
		fraction = x.add(refOf(k / 2).div(fraction))
	}
	return refExp(x.mul(x).neg()).div(fraction.mul(refRootPi))
}

func refLgamma(x refNum) refNum {
	switch {
	case math.IsInf(x.hi, 0), x.hi <= 0 && x.lo == 0 && x.hi == math.Floor(x.hi):
		return refInf
	case x == refOne, x == refOf(2):
		return refNum{}
	case x.hi < -1:
		s := refSinPi(x)
		return refLnPi.sub(refLog(s.signed(s.hi))).sub(refLgamma(refOne.sub(x)))
	}
	product := refOne
	for ; x.hi < 20; x = x.add(refOne) {
		product = product.mul(x)
	}
	var tail refNum // Stirling's series
	step := refOne.div(x.mul(x))
	for _, c := range [][2]float64{{43867, 244188}, {-3617, 122400}, {1, 156}, {-691, 360360}, {1, 1188}, {-1, 1680}, {1, 1260}, {-1, 360}, {1, 12}} {
		tail = tail.mul(step).add(refOf(c[0]).div(refOf(c[1])))
	}
	sum := x.sub(refHalf).mul(refLog(x)).sub(x).add(refLnPi.add(refLn2).mul(refHalf)).add(tail.div(x))
	return sum.sub(refLog(product.signed(product.hi)))
}

func refGamma(x refNum) refNum {
	switch whole := math.Floor(x.hi); {
	case x.hi == 0:
		return refInf.signed(x.hi)
	case x.hi < 0 && x.hi == whole:
		return refNaN
	case x.hi < 0 && refIsOdd(whole):
		return refExp(refLgamma(x)).neg()
	case x.hi == whole && whole < 30: // a factorial, which may be a tie
		product := refOne
		for k := 2.0; k < whole; k++ {
			product = product.mul(refOf(k))
		}
		return product
	}
	return refExp(refLgamma(x))
}

// refSnap drops the noise of a series from a result that is exact, and so may be a tie.
func refSnap(x refNum) refNum {
	if math.Abs(x.lo) < 0x1p-85*math.Abs(x.hi) {
		x.lo = 0
	}
	return x
}
