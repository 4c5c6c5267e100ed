package cast

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast/casttest"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
)

func realDTypes() []dtype.DType { return slices.DeleteFunc(dtype.All(), dtype.DType.IsComplex) }

// modes lists the default, and then every rounding with each range.
func modes() [][]dtype.Option {
	list := [][]dtype.Option{nil}
	for r := dtype.NearestEven; r <= dtype.TowardNegative; r++ {
		list = append(list, []dtype.Option{r, dtype.Saturate}, []dtype.Option{r, dtype.NoSaturate})
	}
	return list
}

// encode and decode lay codes out without the help of the code under test.
func encode(dt dtype.DType, codes []uint64) []byte {
	bits := dt.BitSize()
	data := make([]byte, len(codes)*bits/8+9)
	for i, code := range codes {
		at := data[i*bits/8:]
		binary.LittleEndian.PutUint64(at, uint64(at[0])|code<<(i*bits%8))
	}
	return data[:(len(codes)*bits+7)/8]
}

func decode(dt dtype.DType, data []byte, n int) []uint64 {
	bits, codes := dt.BitSize(), make([]uint64, n)
	data = append(slices.Clip(data), make([]byte, 8)...)
	for i := range codes {
		codes[i] = binary.LittleEndian.Uint64(data[i*bits/8:]) >> (i * bits % 8) << (64 - bits) >> (64 - bits)
	}
	return codes
}

func pointer(data []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

func mustLookup(to, from dtype.DType, opts ...dtype.Option) *Plan {
	p, err := Lookup(to, from, opts...)
	if err != nil {
		panic(err)
	}
	return p
}

func convertCodes(to, from dtype.DType, codes []uint64, opts ...dtype.Option) []uint64 {
	dst := make([]byte, (len(codes)*to.BitSize()+7)/8)
	mustLookup(to, from, opts...).Convert(pointer(dst), pointer(encode(from, codes)), len(codes), false)
	return decode(to, dst, len(codes))
}

func scalar(to, from dtype.DType, codes []uint64, opts ...dtype.Option) []uint64 {
	mode, _ := dtype.Resolve(to, from, opts...)
	results := make([]uint64, len(codes))
	for i, code := range codes {
		results[i], _ = dtype.ConvertBits(to, from, code, mode)
	}
	return results
}

// samples returns every code of a narrow dtype. For a wide one it returns n
// codes made of runs of ones and zeros, which land on and beside the ties and
// limits of every shorter format.
func samples(dt dtype.DType, n int) []uint64 {
	bits, rng := dt.BitSize(), rand.New(rand.NewPCG(1, uint64(dt)))
	var codes []uint64
	if bits <= 8 || bits == 16 && !testing.Short() {
		for code := range uint64(1) << bits {
			codes = append(codes, code)
		}
		return codes
	}
	f := dt.Format()
	for range n {
		code := rng.Uint64() << (63 - rng.IntN(14)) >> rng.IntN(4)
		if rng.IntN(2) == 0 {
			code |= 1 << rng.IntN(64)
		}
		if rng.IntN(8) == 0 {
			code = rng.Uint64()
		}
		if dt.IsFloat() {
			spread := []int{4, 20, 70, 155, f.Bias + 1}[rng.IntN(5)]
			exponent := min(max(f.Bias+rng.IntN(2*spread+1)-spread, 0), 2*f.Bias+1)
			if rng.IntN(32) == 0 {
				exponent = rng.IntN(2) * (2*f.Bias + 1)
			}
			code = code>>(64-f.MantissaBits) | uint64(exponent)<<f.MantissaBits | rng.Uint64N(2)<<(bits-1)
		} else if code >>= 64 - 1 - rng.IntN(bits); rng.IntN(2) == 0 {
			code = -code
		}
		codes = append(codes, (code+rng.Uint64N(3)-1)<<(64-bits)>>(64-bits))
	}
	return codes
}

func TestEveryTierMatchesTheScalarRoutine(t *testing.T) {
	count := 12000
	if testing.Short() {
		count = 1500
	}
	for _, from := range realDTypes() {
		codes := samples(from, count)
		for _, to := range realDTypes() {
			for i, opts := range modes() {
				// A short run skips most modes that build a large table.
				if testing.Short() && i > 0 && to != dtype.F16 && to != dtype.BF16 && from.BitSize() != 32 && (i+int(to)+int(from))%8 != 0 {
					continue
				}
				want := scalar(to, from, codes, opts...)
				simdtest.OnEachTier(t, func() {
					for k, got := range convertCodes(to, from, codes, opts...) {
						if got != want[k] {
							t.Errorf("%v: %v %#x to %v %v: got %#x, want %#x", simd.Current(), from, codes[k], to, opts, got, want[k])
							break
						}
					}
				})
			}
		}
	}
}

func TestDigests(t *testing.T) {
	simdtest.EachTier(t, func(t *testing.T) { casttest.Digests(t, convertCodes) })
}

// Each run touches a guard page if it strays, and leaves marked bytes beside it alone.
func TestEveryLengthAndAlignment(t *testing.T) {
	const longest, mark = 1300, 0xa5
	in, out := simdtest.Guarded(t, 8*longest+64), simdtest.Guarded(t, 8*longest+128)
	marks := bytes.Repeat([]byte{mark}, len(out))
	lengths := []int{511, 512, 1031, longest}
	for n := range 270 {
		if !testing.Short() || n%43 < 2 || n%64 == 0 {
			lengths = append(lengths, n)
		}
	}
	simdtest.EachTier(t, func(t *testing.T) {
		for _, from := range realDTypes() {
			codes := samples(from, longest)
			for len(codes) < longest {
				codes = append(codes, codes...)
			}
			codes = codes[len(codes)/2-longest/2:][:longest]
			source := encode(from, codes)
			for _, to := range realDTypes() {
				p, want := mustLookup(to, from), encode(to, scalar(to, from, codes))
				for _, n := range lengths {
					srcBytes, dstBytes, whole := (n*p.SrcBits+7)/8, (n*p.DstBits+7)/8, n*p.DstBits/8
					for _, at := range [][2]int{{0, 0}, {len(out) - dstBytes, len(in) - srcBytes}, {(n + int(from)) % 64, (n + int(to)) % 61}} {
						copy(in[at[1]:], source[:srcBytes])
						low, high := max(at[0]-64, 0), min(at[0]+dstBytes+64, len(out))
						copy(out[low:high], marks)
						p.Convert(pointer(out[at[0]:]), pointer(in[at[1]:]), n, n >= 256)
						dst, used := out[at[0]:high], byte(1)<<(n*p.DstBits%8)-1
						if !bytes.Equal(dst[:whole], want[:whole]) || used != 0 && dst[whole] != want[whole]&used|mark&^used ||
							!bytes.HasPrefix(marks, out[low:at[0]]) || !bytes.HasPrefix(marks, dst[dstBytes:]) {
							t.Fatalf("%v to %v: wrong bytes for %d elements at offsets %v", from, to, n, at)
						}
					}
				}
			}
		}
	})
}

func TestStrictFindsTheFirstValueOutOfRange(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 3))
	for _, from := range realDTypes() {
		codes := samples(from, 1000)
		rng.Shuffle(len(codes), func(i, j int) { codes[i], codes[j] = codes[j], codes[i] })
		codes = codes[:min(len(codes), 1500)]
		for _, to := range realDTypes() {
			opts := append(slices.Clip(modes()[rng.IntN(11)]), dtype.Strict)
			mode, _ := dtype.Resolve(to, from, opts...)
			var good, bad []uint64
			for _, code := range codes {
				if _, fits := dtype.ConvertBits(to, from, code, mode); fits {
					good = append(good, code)
				} else {
					bad = append(bad, code)
				}
			}
			if testing.Short() && (int(to)+int(from))%4 != 0 {
				continue
			}
			simdtest.OnEachTier(t, func() { checkStrict(t, mustLookup(to, from, opts...), good, bad[:min(len(bad), 6)], rng) })
		}
	}
}

func checkStrict(t *testing.T, p *Plan, good, bad []uint64, rng *rand.Rand) {
	dst := make([]byte, 8*len(good)+8)
	if !p.Convert(pointer(dst), pointer(encode(p.From, good)), len(good), false) {
		t.Fatalf("%v to %v refused values that fit", p.From, p.To)
	}
	for _, code := range bad {
		at := rng.IntN(len(good) + 1)
		src := pointer(encode(p.From, slices.Insert(slices.Clone(good), at, code)))
		if p.Convert(pointer(dst), src, len(good)+1, false) {
			t.Fatalf("%v to %v accepted %#x", p.From, p.To, code)
		}
		if e, ok := errors.AsType[*dtype.RangeError](p.RangeError(src, len(good)+1, 7)); !ok || e.Index != at+7 || e.Bits != code {
			t.Fatalf("%v to %v: got %v, want element %d", p.From, p.To, e, at+7)
		}
	}
}

func TestComplex(t *testing.T) {
	simdtest.EachTier(t, func(t *testing.T) {
		for _, to := range []dtype.DType{dtype.C64, dtype.C128} {
			for _, from := range dtype.All() {
				for _, opts := range modes()[:6] {
					parts := samples(from.Real(), 1200)
					parts = parts[:min(len(parts), 1200)]
					var want []uint64
					for _, part := range scalar(to.Real(), from.Real(), parts, opts...) {
						if want = append(want, part); !from.IsComplex() {
							want = append(want, 0)
						}
					}
					dst := make([]byte, len(want)*to.BitSize()/16)
					mustLookup(to, from, opts...).Convert(pointer(dst), pointer(encode(from.Real(), parts)), len(want)/2, false)
					if !slices.Equal(decode(to.Real(), dst, len(want)), want) {
						t.Errorf("%v to %v %v is wrong", from, to, opts)
					}
				}
			}
		}
		values, narrowed := make([]complex128, 700), make([]complex64, 700)
		values[650] = complex(1, math.MaxFloat64)
		p, src := mustLookup(dtype.C64, dtype.C128, dtype.Strict), unsafe.Pointer(&values[0])
		e, _ := errors.AsType[*dtype.RangeError](p.RangeError(src, 700, 0))
		if p.Convert(unsafe.Pointer(&narrowed[0]), src, 700, false) || e == nil || e.Index != 650 {
			t.Errorf("an imaginary part that overflows gave %v", e)
		}
	})
}

func TestPromisedCastsUseOnlyKernels(t *testing.T) {
	if !simd.Enabled() {
		t.Skip("this build or CPU has no kernels")
	}
	for _, from := range realDTypes() {
		for _, to := range realDTypes() {
			if from.BitSize()%4 != 0 || to.BitSize()%4 != 0 {
				continue
			}
			promised := [][]dtype.Option{nil}
			if to.IsFloat() {
				promised = append(promised, []dtype.Option{dtype.Saturate}, []dtype.Option{dtype.NoSaturate})
			}
			if to == dtype.F16 || to == dtype.BF16 || to == dtype.F8E8M0 {
				promised = append(promised, modes()[5:]...)
			}
			if to == dtype.F8E8M0 {
				promised = modes()
			}
			for _, opts := range promised {
				if slices.ContainsFunc(mustLookup(to, from, opts...).stages, func(s stage) bool { k, _ := s.Kernel(); return k == nil }) {
					t.Errorf("%v to %v %v has a portable stage", from, to, opts)
				}
			}
		}
	}
}

func TestAlignedDetourMatches(t *testing.T) {
	codes := samples(dtype.F64, 101)
	dst := make([]byte, 4*len(codes)+1)[1:]
	runAligned(floatToFloat(dtype.F32, dtype.F64, nearest), pointer(dst), pointer(encode(dtype.F64, codes)), len(codes), 32, 64)
	if !slices.Equal(decode(dtype.F32, dst, len(codes)), scalar(dtype.F32, dtype.F64, codes)) {
		t.Error("the results differ from the scalar routine's")
	}
}

func TestSwapBytes(t *testing.T) {
	simdtest.EachTier(t, func(t *testing.T) {
		for width := 1; width <= 8; width *= 2 {
			for n := range 150 {
				data := encode(dtype.U64, samples(dtype.U64, n))[:n*width]
				want := slices.Clone(data)
				for element := range slices.Chunk(want, width) {
					slices.Reverse(element)
				}
				if SwapBytes(data, width); !bytes.Equal(data, want) {
					t.Fatalf("%d elements of %d bytes are wrong", n, width)
				}
			}
		}
	})
}

func BenchmarkPairs(b *testing.B) {
	const n = 64 << 10
	values := make([]uint64, n)
	for i := range values {
		values[i] = math.Float64bits(20 * rand.NormFloat64())
	}
	for _, from := range realDTypes() {
		for _, to := range realDTypes() {
			b.Run(fmt.Sprint(from, "-", to), func(b *testing.B) {
				src, dst, p := encode(from, convertCodes(from, dtype.F64, values)), make([]byte, 8*n), mustLookup(to, from)
				for b.Loop() {
					p.Convert(pointer(dst), pointer(src), n, false)
				}
				b.ReportMetric(float64(b.N)*n/float64(b.Elapsed().Nanoseconds()), "elements/ns")
			})
		}
	}
}

// Every program that imports the package pays for this table in each collection.
func TestThePlansCostTheCollectorLittle(t *testing.T) {
	if size := unsafe.Sizeof(plans); size > 128<<10 {
		t.Errorf("the table of plans has %d bytes of pointers", size)
	}
}
