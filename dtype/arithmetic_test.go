package dtype_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"sort"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
)

type half[T any] interface {
	Add(T) T
	Sub(T) T
	Mul(T) T
	Div(T) T
	FMA(T, T) T
	Sqrt() T
	Neg() T
	Abs() T
	Nextafter(T) T
	Bits() uint16
	Float64() float64
}

func TestHalfArithmetic(t *testing.T) {
	checkArithmetic(t, dtype.Float16FromBits, 0x3C00, 0x7C00, 0x7E00)
	checkArithmetic(t, dtype.BFloat16FromBits, 0x3F80, 0x7F80, 0x7FC0)
}

func checkArithmetic[T half[T]](t *testing.T, of func(uint16) T, one, inf, nan uint16) {
	wide := func() *big.Float { return new(big.Float).SetPrec(640) } // holds any x*y + z
	exactly := func(x T) *big.Float { return big.NewFloat(x.Float64()) }
	// check searches for the code nearest to want. The float64 result settles only NaNs and infinities.
	check := func(name string, got T, rough float64, want func() *big.Float, operands ...T) {
		code := nan
		if !math.IsNaN(rough) {
			exact := big.NewFloat(rough)
			if !math.IsInf(rough, 0) {
				exact = want()
			}
			size := wide().Abs(exact)
			code = uint16(sort.Search(int(inf), func(c int) bool {
				low, high := of(uint16(c)).Float64(), of(uint16(c+1)).Float64()
				if math.IsInf(high, 0) {
					high = 2*low - of(uint16(c-1)).Float64()
				}
				return size.Cmp(big.NewFloat((low+high)/2)) < 1-c%2
			}))
			if exact.Signbit() {
				code |= 0x8000
			}
		}
		if got.Bits() != code {
			t.Fatalf("%T %s%v = %#x, want %#x", got, name, operands, got.Bits(), code)
		}
	}
	random := rand.New(rand.NewPCG(8, 1))
	special := []uint16{0, 1, one, one + 1, one + nan - inf, inf - 1, inf, inf + 1, nan}
	pick := func(near uint16) T {
		code := uint16(random.Uint32())
		return of([]uint16{code, near ^ code&0x83FF, special[random.IntN(len(special))] | code&0x8000}[random.IntN(3)])
	}
	for range 8000 {
		x := pick(one)
		y := pick(x.Bits())
		z := pick(x.Mul(y).Bits())
		a, b, c := x.Float64(), y.Float64(), z.Float64()
		check("Add", x.Add(y), a+b, func() *big.Float { return wide().Add(exactly(x), exactly(y)) }, x, y)
		check("Sub", x.Sub(y), a-b, func() *big.Float { return wide().Sub(exactly(x), exactly(y)) }, x, y)
		check("Mul", x.Mul(y), a*b, func() *big.Float { return wide().Mul(exactly(x), exactly(y)) }, x, y)
		check("Div", x.Div(y), a/b, func() *big.Float { return wide().Quo(exactly(x), exactly(y)) }, x, y)
		check("Sqrt", x.Sqrt(), math.Sqrt(a), func() *big.Float { return wide().Sqrt(exactly(x)) }, x)
		check("FMA", x.FMA(y, z), a*b+c, func() *big.Float { return wide().Add(wide().Mul(exactly(x), exactly(y)), exactly(z)) }, x, y, z)
	}
	for i := range 1 << 16 {
		x := of(uint16(i))
		if x.Neg().Bits() != uint16(i)^0x8000 || x.Abs().Bits() != uint16(i)&0x7FFF {
			t.Fatalf("%T %#x: Neg is %#x and Abs %#x", x, i, x.Neg().Bits(), x.Abs().Bits())
		}
		if uint16(i) < inf {
			up := of(uint16(i + 1))
			if x.Nextafter(of(inf)).Bits() != up.Bits() || up.Nextafter(of(inf).Neg()).Bits() != x.Bits() ||
				x.Neg().Nextafter(of(inf).Neg()).Bits() != up.Neg().Bits() || up.Neg().Nextafter(of(0)).Bits() != x.Neg().Bits() {
				t.Fatalf("%T: Nextafter does not step between %v and %v", x, x, up)
			}
		}
	}
	for _, c := range [][3]uint16{{0, 0x8000, 0x8000}, {0x8000, one, 1}, {0, one | 0x8000, 0x8001}, {inf, inf, inf}, {one, 0xFFFF, nan}, {0xFFFF, one, nan}} {
		if got := of(c[0]).Nextafter(of(c[1])); got.Bits() != c[2] {
			t.Errorf("%T: Nextafter(%#x, %#x) = %#x, want %#x", got, c[0], c[1], got.Bits(), c[2])
		}
	}
}

// The product is a tie, and the addend that breaks it is too small for a float64 to keep.
func TestFMARoundsOnce(t *testing.T) {
	x, y := dtype.NewBFloat16(1.5), dtype.NewBFloat16(1+0x1p-7)
	for z, want := range map[float64]float64{-0x1p-100: 1.5 + 0x1p-7, 0x1p-100: 1.5 + 0x1p-6} {
		if got := x.FMA(y, dtype.NewBFloat16(z)).Float64(); got != want {
			t.Errorf("%v*%v + %v = %v, want %v", x, y, z, got, want)
		}
	}
}
