package simd_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
)

// longest is more than two steps of every kernel here, so the lengths below it have every tail.
const longest = 140

func at[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

// ramp returns small whole numbers, whose sums and products are exact.
func ramp(n, seed int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32((i*seed+seed)%251 + 1)
	}
	return values
}

// guarded copies values to just before an unreadable page, so that touching one more faults.
func guarded(page []byte, values []float32) []float32 {
	room := unsafe.Slice((*float32)(at(page)), len(page)/4)
	room = room[len(room)-len(values):]
	copy(room, values)
	return room
}

func floats(p unsafe.Pointer, n int) []float32 { return simd.Slice[float32](p, n) }

func add(dst, x, y, _, _ unsafe.Pointer, n int) {
	for i := range n {
		floats(dst, n)[i] = floats(x, n)[i] + floats(y, n)[i]
	}
}

func fma(dst, x, y, z, _ unsafe.Pointer, n int) {
	for i := range n {
		floats(dst, n)[i] = floats(x, n)[i]*floats(y, n)[i] + floats(z, n)[i]
	}
}

func accumulate(dst, x, y, _, _ unsafe.Pointer, n int) {
	for i := range n {
		floats(dst, n)[i] += float32(floats(x, n)[i] * floats(y, n)[i])
	}
}

func widen(dst, x, _, _, _ unsafe.Pointer, n int) {
	for i, code := range simd.Slice[[2]byte](x, n) {
		simd.Slice[[4]byte](dst, n)[i] = [4]byte{0, 0, code[0], code[1]}
	}
}

// eachStage runs a test on every tier, with tails that the loop does and with tails that are padded.
func eachStage(t *testing.T, k *simd.Kernel, loop simd.Loop, test func(*testing.T, simd.Stage)) {
	t.Helper()
	simdtest.EachTier(t, func(t *testing.T) {
		t.Run("loop", func(t *testing.T) { test(t, k.Stage(loop)) })
		t.Run("padded", func(t *testing.T) { test(t, k.Stage(loop).Padded()) })
	})
}

// checkLengths compares a stage with its loop at every length. dst is the
// operand with that index: one of the three sources, or 3 for memory of its own.
func checkLengths(t *testing.T, k *simd.Kernel, loop simd.Loop, dst int) {
	t.Helper()
	eachStage(t, k, loop, func(t *testing.T, s simd.Stage) {
		var pages [4][]byte
		for i := range pages {
			pages[i] = simdtest.Guarded(t, 4*longest)
		}
		for n := 1; n < longest; n++ {
			var got, want [4][]float32
			for i := range got {
				want[i] = ramp(n, 2*i+3)
				got[i] = guarded(pages[i], want[i])
			}
			loop(at(want[dst]), at(want[0]), at(want[1]), at(want[2]), nil, n)
			s.Run(at(got[dst]), at(got[0]), at(got[1]), at(got[2]), n)
			for i := range got {
				if !slices.Equal(got[i], want[i]) {
					t.Fatalf("with %d elements into operand %d, operand %d is %v, want %v", n, dst, i, got[i], want[i])
				}
			}
		}
	})
}

func TestTailsStayWithinTheOperands(t *testing.T) {
	checkLengths(t, &simd.AddF32, add, 3)
	checkLengths(t, &simd.FMAF32, fma, 3)
}

func TestDstMayBeAnySource(t *testing.T) {
	for dst := range 2 {
		checkLengths(t, &simd.AddF32, add, dst)
	}
	for dst := range 3 {
		checkLengths(t, &simd.FMAF32, fma, dst)
	}
}

func TestAnAccumulatorSeesEachElementOnce(t *testing.T) {
	checkLengths(t, &simd.DotColumnsF32.Kernel, accumulate, 3)
}

func TestRowsKeepTheirGaps(t *testing.T) {
	const rows = 3
	eachStage(t, &simd.AddF32, add, func(t *testing.T, s simd.Stage) {
		for n := 1; n < longest; n++ {
			// Every row reads the same y, as it would a bias.
			dstStride, xStride := n+5, n+2
			got, x, y := ramp(rows*dstStride, 3), ramp(rows*xStride, 5), ramp(n, 7)
			want := slices.Clone(got)
			for row := range rows {
				add(at(want[row*dstStride:]), at(x[row*xStride:]), at(y), nil, nil, n)
			}
			s.RunRows(simd.Rows{Data: at(got), Stride: 4 * dstStride}, simd.Rows{Data: at(x), Stride: 4 * xStride}, simd.Rows{Data: at(y)}, n, rows, false)
			if !slices.Equal(got, want) {
				t.Fatalf("rows of %d are %v, want %v", n, got, want)
			}
		}
	})
}

func TestStreamingTakesAnyAlignment(t *testing.T) {
	eachStage(t, &simd.BF16ToF32, widen, func(t *testing.T, s simd.Stage) {
		for _, n := range []int{1, 63, 64, 255, 256, 300, 1024, 1031} {
			// These gaps leave the second row aligned as the first is, aligned to an element, and misaligned.
			for _, gap := range []int{-4 * n & 63, 4, 1} {
				stride := 4*n + gap
				src := ramp(n, 3) // two rows of n codes
				for i := range src {
					src[i] = math.Float32frombits(uint32(i+1) * 0x9e3779b1)
				}
				for offset := range 64 {
					got := slices.Repeat([]byte{0xa5}, 2*stride+128)
					want := slices.Clone(got)
					for row := range 2 {
						widen(at(want[offset+row*stride:]), unsafe.Add(at(src), row*2*n), nil, nil, nil, n)
					}
					s.RunRows(simd.Rows{Data: at(got[offset:]), Stride: stride}, simd.Rows{Data: at(src), Stride: 2 * n}, simd.Rows{}, n, 2, true)
					simd.Fence()
					if !slices.Equal(got, want) {
						t.Fatalf("rows of %d, %d bytes apart, differ at offset %d", n, stride, offset)
					}
				}
			}
		}
	})
}

func TestTheLoopRunsOnlyWhereNoKernelCan(t *testing.T) {
	simdtest.EachTier(t, func(t *testing.T) {
		const n = 128
		looped := 0
		s := simd.AddF32.Stage(func(_, _, _, _, _ unsafe.Pointer, n int) { looped += n })
		s.Run(at(ramp(n, 1)), at(ramp(n, 3)), at(ramp(n, 5)), nil, n)
		want := n
		if simd.Enabled() {
			want = 0
		}
		if k, _ := s.Kernel(); looped != want || (k != nil) != simd.Enabled() || !s.CanRun() {
			t.Errorf("the loop took %d elements, want %d; the kernel is %v", looped, want, k)
		}
		if bare := simd.AddF32.Stage(nil); bare.CanRun() != simd.Enabled() {
			t.Errorf("CanRun is %v for a stage with no loop", bare.CanRun())
		}
	})
}

func TestAPortableStageGetsItsParameters(t *testing.T) {
	simdtest.EachTier(t, func(t *testing.T) {
		factor, got := float32(3), []float32{1, 2}
		s := simd.Portable(unsafe.Pointer(&factor), func(dst, x, _, _, params unsafe.Pointer, n int) {
			for i, v := range floats(x, n) {
				floats(dst, n)[i] = v * *(*float32)(params)
			}
		})
		s.Run(at(got), at(got), nil, nil, len(got))
		if want := []float32{3, 6}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAStageLeavesItsOperandsOnTheStack(t *testing.T) {
	if simdtest.Race {
		t.Skip("the race detector moves operands to the heap")
	}
	eachStage(t, &simd.AddF32, add, func(t *testing.T, s simd.Stage) {
		if n := testing.AllocsPerRun(10, func() {
			var x, y [37]float32
			s.Run(unsafe.Pointer(&x), unsafe.Pointer(&x), unsafe.Pointer(&y), nil, len(x))
		}); n != 0 {
			t.Errorf("a run allocates %v times", n)
		}
	})
}
