package cast

import (
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
)

// These plans share the router's cache, so the two must not drift apart.
func TestPlansThatSkipTheRouterMatchIt(t *testing.T) {
	simdtest.EachTier(t, func(t *testing.T) {
		for _, plan := range []func() *Plan{F32ToF16, F16ToF32, F32ToBF16, BF16ToF32} {
			to, from := plan().To, plan().From
			cached(to, from).byDefault.Store(nil)
			mode, err := dtype.Resolve(to, from)
			if err != nil {
				t.Fatal(err)
			}
			got, want := plan(), build(to, from, mode)
			if got.direct != want.direct || len(want.stages) != 1 || got.minRun != want.minRun || got.Unpacked != got {
				t.Errorf("%v to %v is %+v, and the router gives %+v", from, to, got, want)
			}
			codes := samples(from, 1001)
			dst := make([]byte, len(codes)*to.BitSize()/8)
			got.Convert(pointer(dst), pointer(encode(from, codes)), len(codes), false)
			if !slices.Equal(decode(to, dst, len(codes)), scalar(to, from, codes)) {
				t.Errorf("%v to %v differs from the scalar routine", from, to)
			}
		}
	})
}
