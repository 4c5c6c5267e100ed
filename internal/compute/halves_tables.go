package compute

import (
	"math"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Pow and Atan2 for F16 and BF16, from tables that are built on first use.

// A chord is the line through the ends of a short piece of a curve.
type chord struct{ start, slope float32 }

// chordShift leaves 64 chords to each power of two, within 2^-15 of the arctangent.
const chordShift = 17

var (
	atanChords     *[1 << (32 - chordShift)]chord
	atanChordsOnce sync.Once
)

func buildAtanChords() {
	chords := new([1 << (32 - chordShift)]chord)
	point := func(i int) (x, y float64) {
		x = float64(math.Float32frombits(uint32(i) << chordShift))
		return x, float64(float32(math.Atan(x))) // without the last bits, on which CPUs differ
	}
	for i := range chords {
		x0, y0 := point(i)
		x1, y1 := point(i + 1)
		slope := (y1 - y0) / (x1 - x0)
		chords[i] = chord{float32(y0 - float64(slope*x0)), float32(slope)}
	}
	atanChords = chords
}

func atan2Singles(out, y, x, _ []float32) {
	atanChordsOnce.Do(buildAtanChords)
	orElse(out, y, x, fastAtan2s, atan2)
}

func fastAtan2s(out, y, x []float32) int {
	chords, turns := atanChords, [4]float32{0, 0, math.Pi, -math.Pi}
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		q := y[i] / x[i]
		c := &chords[math.Float32bits(q)>>chordShift]
		r := c.start + float32(c.slope*q) + turns[math.Float32bits(x[i])>>31<<1|math.Float32bits(y[i])>>31]
		if !(r*r > 0) { // a zero needs its sign, and an infinite q gave NaN
			return i
		}
		out[i] = r
	}
	return len(out)
}

type powerTables struct {
	exponents [256]float64  // of each float32; NaN unless it is normal
	logs      [1024]float64 // Log2(1 + i/1024), which covers every mantissa
	powers    [256]float64  // 2**(i/256)
}

var (
	halfPowers     *powerTables
	halfPowersOnce sync.Once
)

// buildHalfPowers sums series, since the last bits of package math depend on the CPU.
func buildHalfPowers() {
	t := new(powerTables)
	for i := range t.exponents {
		t.exponents[i] = float64(i - 127)
	}
	t.exponents[0], t.exponents[255] = math.NaN(), math.NaN()
	for i := range t.logs {
		s, sum := float64(i)/float64(2048+i), 0.0
		for k := 35.0; k > 0; k -= 2 {
			sum = float64(sum*s*s) + 1/k
		}
		t.logs[i] = sum * s * (2 * math.Log2E)
	}
	for i := range t.powers {
		x, sum := float64(i)*(math.Ln2/256), 1.0
		for k := 18.0; k > 0; k-- {
			sum = 1 + sum*x/k
		}
		t.powers[i] = sum
	}
	halfPowers = t
}

// powSingles takes 2**(y × Log2|x|) to 30 bits, so that a short power comes out
// exactly. Its passes are short, which lets the CPU overlap many elements.
func powSingles(out, x, y, _ []float32) {
	const magicBias = 0x1.8p44 // adding it rounds to 256ths
	halfPowersOnce.Do(buildHalfPowers)
	var room [stripBytes / 4]float64
	t, logs := halfPowers, room[:len(out)]
	x, y = x[:len(out)], y[:len(out)]
	cast.Default(dtype.F64, dtype.F32).Convert(view.Pointer(logs), view.Pointer(y), len(y), false)
	for i := range logs {
		bits := math.Float32bits(x[i])
		logs[i] *= t.exponents[bits>>23&255] + t.logs[bits>>13&1023]
	}
	unusual := false
	for i, log := range logs {
		if !(log*log < 200*200) {
			if log > 0 || log < 0 { // far outside any half, or infinite
				log = math.Copysign(200, log)
			} else {
				unusual = true
			}
		}
		biased := log + magicBias
		steps, rest := math.Float64bits(biased), log-(biased-magicBias)
		series := 1 + float64(rest*(math.Ln2+float64(rest*(math.Ln2*math.Ln2/2))))
		logs[i] = series * math.Float64frombits(math.Float64bits(t.powers[steps&255])+steps>>8<<52)
	}
	cast.Default(dtype.F32, dtype.F64).Convert(view.Pointer(out), view.Pointer(logs), len(out), false)
	var signs uint32
	for _, base := range x {
		signs |= math.Float32bits(base)
	}
	if unusual || signs>>31 != 0 {
		fixUpPowers(out, x, y)
	}
}

// fixUpPowers turns powers of |x| into powers of x, and has the definition replace each NaN.
func fixUpPowers(out, x, y []float32) {
	for i, r := range out {
		switch whole := int32(y[i]); {
		case math.IsNaN(float64(r)) || !(y[i]*y[i] < 0x1p60):
			out[i] = single(math.Pow(float64(x[i]), float64(y[i])))
		case float32(whole) == y[i]:
			out[i] = math.Float32frombits(math.Float32bits(r) | math.Float32bits(x[i])&(uint32(whole)<<31))
		case x[i] < 0:
			out[i] = single(math.NaN())
		}
	}
}
