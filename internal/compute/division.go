package compute

import (
	"bytes"
	"math"
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A division is what is wanted of a division of integers.
type division uint8

const (
	truncatedQuotient division = iota
	flooredQuotient
	truncatedRemainder
)

// A divider is the state of a stage that divides integers. It takes a faster
// kernel for a strip whose divisors are all the same, as those of a scalar are.
type divider struct {
	simd.DivisionParams
	division
	dt    dtype.DType
	each  simd.Stage
	byOne *simd.With[simd.DivisionParams]
}

func divideIntegers(dt dtype.DType, wanted division) simd.Stage {
	d := &divider{division: wanted, dt: dt}
	d.Signed, d.Floors = onesIf(dt.IsSigned()), onesIf(wanted == flooredQuotient)
	portable := byWidth(dt, divide[uint8], divide[uint16], divide[uint32], divide[uint64])
	if dt.IsSigned() {
		portable = byWidth(dt, divide[int8], divide[int16], divide[int32], divide[int64])
	}
	each := byWidth(dt, &simd.IntDiv8, &simd.IntDiv16, &simd.IntDiv32, &simd.IntDiv64)
	d.byOne = byWidth(dt, &simd.IntDivBy8, &simd.IntDivBy16, &simd.IntDivBy32, &simd.IntDivBy64)
	if wanted == truncatedRemainder {
		each = byWidth(dt, &simd.IntMod8, &simd.IntMod16, &simd.IntMod32, &simd.IntMod64)
		d.byOne = byWidth(dt, &simd.IntModBy8, &simd.IntModBy16, &simd.IntModBy32, &simd.IntModBy64)
	}
	d.each = each.Stage(&d.DivisionParams, portable)
	if dt.BitSize() == 64 && simd.Current() == simd.NEON { // whose kernel has no fast path, and only two lanes
		d.each = simd.Portable(unsafe.Pointer(d), portable)
	}
	return simd.Portable(unsafe.Pointer(d), divideStrip)
}

func divideStrip(out, x, y, _, params unsafe.Pointer, n int) {
	const enough = 64 // to pay for a reciprocal
	d := (*divider)(params)
	size := d.dt.BitSize() / 8
	divisors := simd.Slice[byte](y, n*size)
	if n < enough || !simd.Enabled() || !bytes.Equal(divisors[size:], divisors[:len(divisors)-size]) {
		d.each.Run(out, x, y, nil, n)
		return
	}
	var code uint64
	for i, b := range divisors[:size] {
		code |= uint64(b) << (8 * i)
	}
	p := simd.DivisionParams{Signed: d.Signed}
	d.setDivisor(&p, code)
	d.byOne.Stage(&p, nil).Run(out, x, nil, nil, n)
}

// setDivisor works out the reciprocals as in figure 4.1 of Granlund and
// Montgomery's "Division by Invariant Integers using Multiplication".
func (d *divider) setDivisor(p *simd.DivisionParams, code uint64) {
	width, magnitude := d.dt.BitSize(), code
	if d.dt.IsSigned() && code>>(width-1) != 0 {
		p.Sign, magnitude = onesIf(true), 1<<width-code
	}
	if p.Divisor = simd.Splat(width, code); d.division == flooredQuotient {
		p.Bias = simd.Splat(width, magnitude-1)
	}
	shift, short := bits.Len64(magnitude-1), min(width, 32)
	excess := 1<<shift - magnitude
	// For a divisor of more than 32 bits, the shift alone gives 0, whatever the reciprocal.
	p.Magic, p.Shift = simd.Splat(2*short, excess<<short/magnitude+1), simd.Splat(max(2*short, 32), uint64(min(shift, 63)))
	if width == 64 {
		magic, _ := bits.Div64(excess, 0, magnitude)
		p.LongMagic = simd.Splat(64, magic+1)
		p.LongShifts = [2]simd.Vector{simd.Splat(64, uint64(min(shift, 1))), simd.Splat(64, uint64(max(shift-1, 0)))}
	}
}

func divide[T signed | uint8 | code](out, first, second, _, params unsafe.Pointer, n int) {
	results, x, y := operandsOf[T, T](out, first, second, n)
	wanted := (*divider)(params).division
	for i, divisor := range y {
		switch q, r := x[i]/divisor, x[i]%divisor; wanted {
		case truncatedQuotient:
			results[i] = q
		case flooredQuotient:
			results[i] = q - T(bit(r != 0)&bit(r^divisor < 0))
		default:
			results[i] = r
		}
	}
}

// floorDivide takes NumPy's steps, so that it rounds as NumPy does where the quotient is too long for F.
func floorDivide[F float32 | float64](x, y F) F {
	if y == 0 {
		return x / y
	}
	rest := F(math.Mod(float64(x), float64(y)))
	q := (x - rest) / y
	if rest != 0 && (rest < 0) != (y < 0) {
		q--
	}
	if q == 0 {
		return F(math.Copysign(0, float64(x/y)))
	}
	whole := F(math.Floor(float64(q)))
	if q-whole > 0.5 {
		whole++
	}
	return whole
}

func floorDivideSingles(x, y float64) float64 { return float64(floorDivide(float32(x), float32(y))) }

func floorDivideAs(x, y float64, from, _ dtype.DType) float64 {
	if from == dtype.F64 {
		return floorDivide(x, y)
	}
	return floorDivideSingles(x, y)
}

// floorDivideFloats runs a kernel that gives NaN for an unusual quotient, and has the definition replace those.
func floorDivideFloats[F float32 | float64](out, x, y []F) {
	k, definition := &simd.FloorDivF64, floorDivide[float64]
	if unsafe.Sizeof(F(0)) == 4 {
		k, definition = &simd.FloorDivF32, floorDivideSingles
	}
	var room [512]F // since out may be x or y
	for len(out) > 0 {
		n := min(len(out), len(room))
		var p simd.FloorDivParams
		if simd.Enabled() {
			k.Stage(&p, nil).Run(unsafe.Pointer(&room), unsafe.Pointer(&x[0]), unsafe.Pointer(&y[0]), nil, n)
		}
		if !simd.Enabled() || p.Unusual != (simd.Vector{}) {
			for i, q := range room[:n] {
				if !simd.Enabled() || q != q {
					room[i] = F(canonical(definition(float64(x[i]), float64(y[i]))))
				}
			}
		}
		out, x, y = out[copy(out, room[:n]):], x[n:], y[n:]
	}
}

func floorDivideLoop[F float32 | float64](out, x, y, _, _ unsafe.Pointer, n int) {
	floorDivideFloats(operandsOf[F, F](out, x, y, n))
}
