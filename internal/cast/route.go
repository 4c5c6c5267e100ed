package cast

import (
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// toOdd is round-to-odd, for the intermediate result of a cast in two steps. It truncates, and
// sets the last bit if anything was lost. Rounding that result to a format at least two bits
// shorter, in any mode, is the same as rounding the source once.
const toOdd dtype.Option = 0xff

var (
	nearest = dtype.Mode{Rounding: dtype.NearestEven}
	odd     = dtype.Mode{Rounding: toOdd}
)

// routeParts is route for complex dtypes too.
func routeParts(to, from dtype.DType, m dtype.Mode) []stage {
	m.Strict = false
	stages := route(to.Real(), from.Real(), m)
	switch {
	case from.IsComplex():
		for i := range stages {
			s := &stages[i]
			s.dstBits, s.srcBits, s.eighths = 2*s.dstBits, 2*s.srcBits, 2*s.eighths
		}
	case to == dtype.C64:
		stages = append(stages, route(dtype.U64, dtype.U32, nearest)...) // the high half is 0i
	case to == dtype.C128:
		stages = append(stages, loopStage(nil, addImaginary, 128, 64))
	}
	return stages
}

// route returns the stages of a cast between unpacked real dtypes. There are
// none when the bits stay as they are.
func route(to, from dtype.DType, m dtype.Mode) []stage {
	if to == from {
		return nil
	}
	if to.IsFloat() && holdsExactly(to, from) {
		m.Rounding = dtype.NearestEven
	}
	if to.IsInteger() && from.IsInteger() && !m.Saturate && from.BitSize() >= 8 && unpackedBits(to) == from.BitSize() {
		return nil
	}
	direct := portableStages
	if simd.Enabled() && vectorizes(to, from, m) {
		direct = kernelStages
	}
	if stages := direct(to, from, m); stages != nil {
		return stages
	}
	if m.Saturate && isIEEE(to) {
		m.Saturate = false
		return append(route(to, from, m), infinityToMax(to))
	}
	middle, first := intermediate(to, from, m)
	return slices.Concat(route(middle, from, first), route(to, middle, m))
}

// isIEEE reports whether dt is one of the floats of 16 bits or more.
func isIEEE(dt dtype.DType) bool { return dt.IsFloat() && dt.BitSize() >= 16 }

// isSmall reports whether dt is a signed float of 8 bits or fewer.
func isSmall(dt dtype.DType) bool { return dt.IsFloat() && dt.BitSize() <= 8 && dt.IsSigned() }

// holdsExactly reports whether the float dtype to can represent every value of from. A false
// negative only costs speed.
func holdsExactly(to, from dtype.DType) bool {
	switch {
	case !isIEEE(to):
		return false
	case !from.IsFloat():
		return from.BitSize() <= to.Format().MantissaBits+1
	case from == dtype.F8E8M0:
		return to != dtype.F16
	}
	return from.BitSize() < to.BitSize()
}

// tooPreciseForKernels reports whether dt is a small float that the shared kernels would get
// wrong. Their tables hold eight subnormals, and they carry one bit of a NaN's payload.
func tooPreciseForKernels(dt dtype.DType) bool {
	f := dt.Format()
	return isSmall(dt) && (f.MantissaBits > 3 || f.HasInf && f.MantissaBits > 2)
}

// vectorizes reports whether kernels do the last step of a cast.
func vectorizes(to, from dtype.DType, m dtype.Mode) bool {
	switch {
	case from.BitSize() == 6, tooPreciseForKernels(to), tooPreciseForKernels(from):
		return false
	case to == dtype.Bool || to == dtype.F8E8M0 || to == dtype.BF16:
		return true
	case to.IsInteger() && from.IsFloat():
		return m.Saturate && m.Rounding == dtype.TowardZero
	case to.IsInteger():
		return !m.Saturate
	case to == dtype.F16:
		return m.Rounding != dtype.NearestAway
	}
	return m.Rounding == dtype.NearestEven || m.Rounding == toOdd && to == dtype.F32
}

// intermediate splits a cast that has no stage of its own in two. It returns the dtype in the
// middle, and a mode for the first half that does not change the final result.
func intermediate(to, from dtype.DType, m dtype.Mode) (dtype.DType, dtype.Mode) {
	switch bits := from.BitSize(); {
	case from == dtype.F4E2M1:
		return dtype.F8E4M3FN, nearest
	case bits < 8:
		return dtype.I8, nearest
	case from == dtype.Bool:
		return dtype.U8, nearest
	case from.IsInteger() && to.IsInteger():
		if from.IsSigned() {
			return dtype.I32, m
		}
		return dtype.U32, m
	case bits == 8 && (to.IsFloat() && to.BitSize() <= 8 || to == dtype.Bool):
		return dtype.BF16, nearest
	case bits <= 16:
		return dtype.F32, nearest
	case from == dtype.F32 && to.IsInteger():
		return dtype.F64, nearest
	case from == dtype.F32:
		return dtype.BF16, odd
	case from == dtype.U32:
		return dtype.I64, nearest
	case to == dtype.F32:
		return dtype.F64, odd
	case from.IsInteger() && (to == dtype.F16 || isSmall(to)):
		return dtype.F32, nearest // F32 is exact for every integer that these targets can hold
	}
	return dtype.F32, odd
}
