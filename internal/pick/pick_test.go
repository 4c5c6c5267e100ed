package pick_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/internal/pick"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// lengths lie on both sides of each kernel's steps.
var lengths = []int{1, 7, 8, 9, 31, 33, 64, 65, 127, 128, 136, 255, 256, 264, 511, 512, 520, 1031, 3000, pick.MaxMask}

// atEnd returns n bytes that end at an unreadable page.
func atEnd(room []byte, n int) []byte { return room[len(room)-n:] }

func fillMask(r *rand.Rand, bools []byte) {
	density := []float64{0, 0.01, 0.5, 0.99, 1}[r.IntN(5)]
	for i := range bools {
		if bools[i] = 0; r.Float64() < density {
			bools[i] = []byte{1, 2, 0x80, 0xFF}[r.IntN(4)]
		}
	}
}

func TestBitsMatchAPlainLoop(t *testing.T) {
	r, long, short := rand.New(rand.NewPCG(1, 2)), simdtest.Guarded(t, pick.MaxMask), simdtest.Guarded(t, pick.MaxMask)
	simdtest.EachTier(t, func(t *testing.T) {
		for _, n := range lengths {
			for order, flip := range map[*pick.Order]int{pick.HighFirst: 7, pick.LowFirst: 0} {
				bools, packed := atEnd(long, n), atEnd(short, (n+7)/8)
				fillMask(r, bools)
				want, wantBack := make([]byte, len(packed)), make([]byte, 8*len(packed))
				for i, b := range bools {
					wantBack[i] = min(b, 1)
					want[i/8] |= min(b, 1) << (i%8 ^ flip)
				}
				if order.Pack(packed, bools); !bytes.Equal(packed, want) {
					t.Fatalf("packing %d: got %x, want %x", n, packed, want)
				}
				back := atEnd(long, len(wantBack))
				if order.Unpack(back, packed); !bytes.Equal(back, wantBack) {
					t.Fatalf("unpacking %d: got %x, want %x", n, back, wantBack)
				}
			}
		}
	})
}

func TestPositionsMatchAPlainLoop(t *testing.T) {
	r, room := rand.New(rand.NewPCG(3, 4)), new(pick.Room)
	simdtest.EachTier(t, func(t *testing.T) {
		for _, n := range slices.Concat(lengths, lengths) {
			bools, words, first := make([]byte, n), make([]uint64, (n+63)/64), r.IntN(math.MaxInt-n)
			fillMask(r, bools)
			var want []int64
			for i, b := range bools {
				if b != 0 {
					want = append(want, int64(first+i))
				}
			}
			mask := pick.Mask{Words: words, Len: n, Count: pick.Mark(words, bools), Room: room}
			got, all := make([]int64, mask.Count), make([]int64, n)
			mask.Coordinates(got, first, []int{math.MaxInt}, r.IntN(2) == 0)
			if simd.Fence(); !slices.Equal(got, want) {
				t.Fatalf("of %d: got %v, want %v", n, got, want)
			}
			for i := range all {
				all[i] = int64(first + i)
			}
			clear(got)
			if mask.Select(view.Pointer(got), view.Pointer(all), 8, 8); !slices.Equal(got, want) {
				t.Fatalf("selecting from %d: got %v, want %v", n, got, want)
			}
		}
	})
}

func checkIota[T int32 | int64](t *testing.T, r *rand.Rand, room []byte) {
	for _, n := range lengths {
		out, first, step := view.Reinterpret[T](atEnd(room, n*view.SizeOf[T]())), T(r.Uint64()), T(r.Uint64())
		pick.Iota(out, first, step)
		for i, got := range out {
			if want := first + T(i)*step; got != want {
				t.Fatalf("%T %d of %d is %d, want %d", got, i, n, got, want)
			}
		}
	}
}

func TestIotaMatchesAPlainLoop(t *testing.T) {
	r, room := rand.New(rand.NewPCG(5, 6)), simdtest.Guarded(t, 8*pick.MaxMask)
	simdtest.EachTier(t, func(t *testing.T) {
		checkIota[int32](t, r, room)
		checkIota[int64](t, r, room)
	})
}

func TestFirstOutsideFindsEachBadIndex(t *testing.T) {
	r, room := rand.New(rand.NewPCG(7, 8)), simdtest.Guarded(t, 8*pick.MaxMask)
	simdtest.EachTier(t, func(t *testing.T) {
		for _, n := range lengths {
			values, size := view.Reinterpret[int64](atEnd(room, 8*n)), []int64{1, 1000, math.MaxInt64}[r.IntN(3)]
			for i := range values {
				values[i] = []int64{-size, -1, 0, size - 1}[r.IntN(4)]
			}
			if got := pick.FirstOutside(values, -size, size-1); got != -1 {
				t.Fatalf("%d is outside an axis of %d", values[got], size)
			}
			for _, bad := range []int64{size, -size - 1, math.MaxInt64, math.MinInt64} {
				at := r.IntN(n)
				values[at] = bad
				if got := pick.FirstOutside(values, -size, size-1); got != at {
					t.Fatalf("%d at %d of %d, for an axis of %d: got %d", bad, at, n, size, got)
				}
				values[at] = 0
			}
		}
	})
}
