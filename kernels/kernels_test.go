package kernels_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/kernels"
)

func Example() {
	embedding := []float32{0.1, -2.5, 70000}
	halves := make([]dtype.Float16, len(embedding))
	kernels.F32ToF16(halves, embedding)
	fmt.Println(halves)

	float8s := make([]byte, len(halves))
	err := kernels.Convert(dtype.F8E4M3FN, float8s, dtype.F16, halves)
	fmt.Printf("% x %v\n", float8s, err)
	// Output:
	// [0.1 -2.5 +Inf]
	// 1d c2 7e <nil>
}

func TestConvertRefusesBadSlices(t *testing.T) {
	floats, halves := make([]float32, 4), make([]uint16, 4)
	for want, errs := range map[error][]error{
		kernels.ErrLength: {
			kernels.Convert(dtype.F16, halves[:3], dtype.F32, floats),
			kernels.Convert(dtype.F16, make([]byte, 9), dtype.F32, floats),
			kernels.Convert(dtype.I4, make([]byte, 3), dtype.F32, floats),
		},
		kernels.ErrOverlap:       {kernels.Convert(dtype.F16, halves[:3], dtype.BF16, halves[1:])},
		dtype.ErrElementType:     {kernels.Convert(dtype.BF16, floats, dtype.F16, halves)},
		dtype.ErrInvalid:         {kernels.Convert(0, halves, dtype.F32, floats), kernels.Convert(200, halves, dtype.F32, floats)},
		dtype.ErrUnsupportedCast: {kernels.Convert(dtype.F32, floats, dtype.C64, make([]complex64, 4))},
		dtype.ErrRange:           {kernels.Convert(dtype.F16, halves, dtype.F32, []float32{0, 1e9, 0, 0}, dtype.Strict)},
		nil:                      {kernels.Convert(dtype.F16, []uint16(nil), dtype.F32, []float32{})},
	} {
		for i, err := range errs {
			if !errors.Is(err, want) {
				t.Errorf("case %d: got %v, want %v", i, err, want)
			}
		}
	}
}

func TestConvertZeroesSpareBits(t *testing.T) {
	dst := []byte{0xff, 0xff}
	if err := kernels.Convert(dtype.I4, dst, dtype.F32, []float32{1, -2, 3}); err != nil || !slices.Equal(dst, []byte{0xe1, 0x03}) {
		t.Errorf("got % x, %v", dst, err)
	}
}

func TestHalfKernels(t *testing.T) {
	values, back := []float32{1, -0.5, 3}, make([]float32, 3)
	halves, bfloats := make([]float16.Float16, 3), make([]uint16, 3)
	kernels.F32ToF16(halves, values)
	kernels.F16ToF32(back, halves)
	if !slices.Equal(halves, []float16.Float16{0x3c00, 0xb800, 0x4200}) || !slices.Equal(back, values) {
		t.Errorf("F16: got %v and %v", halves, back)
	}
	clear(back)
	kernels.F32ToBF16(bfloats, values)
	kernels.BF16ToF32(back, bfloats)
	if !slices.Equal(bfloats, []uint16{0x3f80, 0xbf00, 0x4040}) || !slices.Equal(back, values) {
		t.Errorf("BF16: got %x and %v", bfloats, back)
	}
	defer func() {
		if recover() == nil {
			t.Error("unequal lengths did not panic")
		}
	}()
	kernels.F32ToF16(halves[:2], values)
}

func TestShortCallsKeepSlicesOnTheStack(t *testing.T) {
	if simdtest.Race {
		t.Skip("the race detector makes sync.Pool allocate")
	}
	simdtest.EachTier(t, func(t *testing.T) {
		if allocations := testing.AllocsPerRun(10, func() {
			var floats [768]float32
			var halves [768]uint16
			kernels.F32ToF16(halves[:], floats[:])
			kernels.F16ToF32(floats[:5], halves[:5])
			_ = kernels.Convert(dtype.BF16, halves[:], dtype.F32, floats[:], dtype.TowardZero)
		}); allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}

// everyFloat32 passes all 2^32 codes to check, a block at a time.
func everyFloat32(check func(block []float32)) {
	block := make([]float32, 1<<16)
	for high := range uint32(1 << 16) {
		for low := range block {
			block[low] = math.Float32frombits(high<<16 | uint32(low))
		}
		check(block)
	}
}

func TestExhaustiveF16MatchesX448(t *testing.T) {
	if os.Getenv("TENSORBUF_EXHAUSTIVE") == "" {
		t.Skip("set TENSORBUF_EXHAUSTIVE=1 to try all 2^32 inputs")
	}
	got, want := make([]float16.Float16, 1<<16), make([]float16.Float16, 1<<16)
	everyFloat32(func(block []float32) {
		for i, x := range block {
			want[i] = float16.Fromfloat32(x)
		}
		simdtest.OnEachTier(t, func() {
			if kernels.F32ToF16(got, block); !slices.Equal(got, want) {
				t.Fatalf("%v differs in the block from %#x", simd.Current(), math.Float32bits(block[0]))
			}
		})
	})
}

func TestExhaustiveNarrowFloats(t *testing.T) {
	if os.Getenv("TENSORBUF_EXHAUSTIVE") != "all" {
		t.Skip("set TENSORBUF_EXHAUSTIVE=all to try all 2^32 inputs, which takes a minute for each dtype")
	}
	for _, to := range dtype.All() {
		if !to.IsFloat() || to.BitSize() > 16 {
			continue
		}
		t.Run(to.String(), func(t *testing.T) {
			mode, _ := dtype.Resolve(to, dtype.F32)
			bits := to.BitSize()
			got, want := make([]byte, bits<<13), make([]byte, bits<<13+2)
			everyFloat32(func(block []float32) {
				clear(want)
				for i, x := range view.Reinterpret[uint32](block) {
					code, _ := dtype.ConvertBits(to, dtype.F32, uint64(x), mode)
					code <<= i * bits & 7
					want[i*bits>>3] |= byte(code)
					want[i*bits>>3+1] = byte(code >> 8)
				}
				simdtest.OnEachTier(t, func() {
					if err := kernels.Convert(to, got, dtype.F32, block); err != nil || !slices.Equal(got, want[:len(got)]) {
						t.Fatalf("%v differs in the block from %#x: %v", simd.Current(), math.Float32bits(block[0]), err)
					}
				})
			})
		})
	}
}
