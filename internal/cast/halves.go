package cast

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// The router can return any cast, so a program that reaches it links them all.
// These functions name the one stage that it would choose, and link only that.

// F32ToF16 returns the same plan as Default(F16, F32).
func F32ToF16() *Plan {
	return singleStage(dtype.F16, dtype.F32, &simd.F32ToF16, func() loop { return singleToHalf })
}

// F16ToF32 returns the same plan as Default(F32, F16).
func F16ToF32() *Plan {
	return singleStage(dtype.F32, dtype.F16, &simd.F16ToF32, func() loop { return table[uint32, uint16](dtype.F32, dtype.F16, nearest) })
}

// F32ToBF16 returns the same plan as Default(BF16, F32).
func F32ToBF16() *Plan {
	return singleStage(dtype.BF16, dtype.F32, &simd.F32ToBF16, func() loop { return singleToBFloat })
}

// BF16ToF32 returns the same plan as Default(F32, BF16).
func BF16ToF32() *Plan {
	return singleStage(dtype.F32, dtype.BF16, &simd.BF16ToF32, func() loop { return bfloatToSingle })
}

// singleStage returns the cached default plan of a cast that is one kernel, or one loop.
// The loop is made only on a CPU that needs it, since it may fill a table.
func singleStage(to, from dtype.DType, k *simd.Kernel, portable func() loop) *Plan {
	slot := &cached(to, from).byDefault
	if p := slot.Load(); p != nil {
		return p
	}
	dstBits, srcBits := to.BitSize(), from.BitSize()
	s := kernelStage(k.Stage(nil), dstBits, srcBits)
	if !simd.Enabled() {
		s = loopStage(nil, portable(), dstBits, srcBits)
	}
	p := newPlan(to, from, dstBits, srcBits, []stage{s}, nil)
	slot.Store(p)
	return p
}
