package cast

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
)

// Many kernels have a fast path for ordinary values, and a guard that sends an iteration to the
// slow path if any lane is special. In an input full of special values every iteration takes the
// slow path, which would hide a faulty guard. These tests space such values out.

// widestStep is the most elements in an iteration of any cast kernel.
const widestStep = 64

func codeOf(dt dtype.DType, x float64) uint64 {
	code, _ := dtype.ConvertBits(dt, dtype.F64, math.Float64bits(x), nearest)
	return code
}

func lowBits(dt dtype.DType, code uint64) uint64 {
	return code & (math.MaxUint64 >> (64 - dt.BitSize()))
}

// powersOfTwo returns the codes at and beside the powers of two, zero and Inf,
// of both signs. The limits of every fast path are among them.
func powersOfTwo(dt dtype.DType) (codes []uint64) {
	add := func(positive, negative uint64) {
		for _, code := range []uint64{positive - 1, positive, positive + 1, negative - 1, negative, negative + 1} {
			codes = append(codes, lowBits(dt, code))
		}
	}
	if dt.IsInteger() {
		for shift := range dt.BitSize() {
			add(1<<shift, -(1 << shift))
		}
		return codes
	}
	for _, exponent := range []int{-2000, -150, -149, -134, -133, -128, -127, -126, -25, -24, -14, -1, 0, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128, 2000} {
		add(codeOf(dt, math.Ldexp(1, exponent)), codeOf(dt, math.Ldexp(-1, exponent)))
	}
	return codes
}

// ordinaryTies returns values of modest size that lie on or beside a tie of some shorter format.
func ordinaryTies(dt dtype.DType, n int) []uint64 {
	rng, codes := rand.New(rand.NewPCG(5, uint64(dt))), make([]uint64, n)
	for i := range codes {
		precision := []int{1, 2, 3, 4, 8, 11, 24}[rng.IntN(7)]
		tie := math.Ldexp(float64(1<<precision|rng.Int64N(1<<precision)|1), -precision)
		exponent := rng.IntN(24) - 12
		if dt.IsInteger() {
			// The second half of a 64-bit run is too long for a float32, but not for a float64.
			exponent = 1 + rng.IntN(min(dt.BitSize()-3, 20+29*(2*i/n)*(dt.BitSize()/64)))
		}
		if dt.IsSigned() && rng.IntN(2) == 0 {
			tie = -tie
		}
		codes[i] = lowBits(dt, codeOf(dt, math.Ldexp(tie, exponent))+rng.Uint64N(3)-1)
	}
	return codes
}

// put overwrites element i.
func put(dt dtype.DType, data []byte, i int, code uint64) {
	if bits := dt.BitSize(); bits < 8 {
		SetCode(pointer(data), i, bits, byte(code))
	} else {
		copy(data[i*bits/8:], binary.LittleEndian.AppendUint64(make([]byte, 0, 8), code)[:bits/8])
	}
}

// spread gives each code a run of its own among fillers, each time in another lane.
func spread(dt dtype.DType, codes []uint64, filler uint64, run int) []byte {
	data := bytes.Repeat(encode(dt, slices.Repeat([]uint64{filler}, 8)), len(codes)*run/8)
	for i, code := range codes {
		put(dt, data, i*run+(i+i/run)%run, code)
	}
	return data
}

// checkSpread runs every cast that ends in a kernel over codes, whose count is a multiple of 8.
func checkSpread(t *testing.T, codesOf func(dtype.DType) []uint64, run int) {
	for _, from := range realDTypes() {
		if from.BitSize() < 16 {
			continue // these are looked up, or widened exactly first
		}
		codes, filler := codesOf(from), codeOf(from, 3)
		codes = codes[:len(codes)&^7]
		n := len(codes) * run
		src, dst := spread(from, codes, filler, run), make([]byte, 8*n)
		for _, to := range realDTypes() {
			seen := map[dtype.Mode]bool{}
			for i, opts := range modes() {
				mode, _ := dtype.Resolve(to, from, opts...)
				if seen[mode] || !vectorizes(to, from, mode) || i > 0 && (!to.IsFloat() || testing.Short() && (i+int(to))%4 != 0) {
					continue
				}
				seen[mode] = true
				results := scalar(to, from, append(codes[:len(codes):len(codes)], filler), opts...)
				want := spread(to, results[:len(codes)], results[len(codes)], run)
				simdtest.OnEachTier(t, func() {
					if !simd.Enabled() {
						return
					}
					mustLookup(to, from, opts...).Convert(pointer(dst), pointer(src), n, false)
					if bytes.Equal(dst[:len(want)], want) {
						return
					}
					got, wanted := decode(to, dst, n), decode(to, want, n)
					k := 0
					for got[k] == wanted[k] {
						k++
					}
					t.Errorf("%v: %v to %v %v, lane %d of the run of %#x: got %#x, want %#x",
						simd.Current(), from, to, opts, k%run, codes[k/run], got[k], wanted[k])
				})
			}
		}
	}
}

func TestEachSampleAloneAmongOrdinaryValues(t *testing.T) {
	count := 1000
	if testing.Short() {
		count = 100
	}
	checkSpread(t, func(dt dtype.DType) []uint64 {
		special := samples(dt, count)
		rand.New(rand.NewPCG(6, 7)).Shuffle(len(special), func(i, j int) { special[i], special[j] = special[j], special[i] })
		return slices.Concat(powersOfTwo(dt), special[:count], ordinaryTies(dt, count/2))
	}, widestStep)
}

// A guard that forgets a register would miss only some lanes.
func TestSpecialValuesInEveryLane(t *testing.T) {
	checkSpread(t, func(dt dtype.DType) (codes []uint64) {
		sign := uint64(1) << (dt.BitSize() - 1)
		special := []uint64{sign - 1, sign | sign>>1 | sign>>8 | 1}
		if dt.IsFloat() {
			special = []uint64{sign - 1, dt.Format().MaxBits + 2, codeOf(dt, 0x1p40), codeOf(dt, 0x1p-127) + 1, codeOf(dt, 1+0x1p-8) + 1}
		}
		for _, code := range special {
			codes = append(codes, slices.Repeat([]uint64{code}, widestStep)...)
		}
		return codes
	}, widestStep)
}

func TestRunsOfOrdinaryTies(t *testing.T) {
	count := 4096
	if testing.Short() {
		count = 512
	}
	checkSpread(t, func(dt dtype.DType) []uint64 { return ordinaryTies(dt, count) }, 1)
}
