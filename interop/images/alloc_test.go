//go:build !race

package images_test

import (
	"image"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestSmallCopyAllocatesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	simdtest.EachTier(t, func(t *testing.T) {
		for kind := range kinds {
			img := noise(random, kind, image.Rect(0, 0, 130, 2))
			for _, dt := range []dtype.DType{dtype.U8, dtype.F16, dtype.F64} {
				hwc := tensor.Must(tensor.Zeros(dt, 2, 2, 130, 3))
				for _, batch := range []*tensor.Tensor{tensor.Must(tensor.Zeros(dt, 2, 3, 2, 130)), tensor.Must(hwc.Permute(0, 3, 1, 2))} {
					if n := testing.AllocsPerRun(3, func() {
						slot, _ := batch.Select(0, 1)
						check(t, images.Copy(slot, img, optionsFor(dt)))
					}); n != 0 {
						t.Errorf("%T to %v with strides %v: %v allocations", img, dt, batch.Strides(), n)
					}
				}
			}
		}
	})
}
