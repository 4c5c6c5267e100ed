package quant

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// A storage says what the bits of a quantized tensor mean. It is all that
// dequantizing needs, and the stages are picked by it alone. Where the scales
// and zero points lie is in the views of a [loop.Region].
type storage struct {
	element, scale dtype.DType
	// unit is the value of an element of 1, before scaling.
	unit float32
	// least and largest are the ends of the elements' range, before scaling. Only integers use least.
	least, largest float64
	// codeBook, if not nil, has the magnitudes of elements that are a sign and a 3-bit index.
	codeBook *[8]float64
	// scalesArePowers is set if every scale is a power of two, so that scaling never rounds.
	scalesArePowers bool
	hasTensorScale  bool
}

var codeBooks = map[dtype.DType]*[8]float64{dtype.F4E2M1: {0, 0.5, 1, 1.5, 2, 3, 4, 6}}

func (s Scheme) storage() storage {
	st := storage{element: s.Element, scale: s.Scale, unit: 1, codeBook: codeBooks[s.Element]}
	st.scalesArePowers, st.hasTensorScale = s.Scale == dtype.F8E8M0, s.Rule.row().hasTensorScale
	if st.scalesArePowers && s.Element == dtype.I8 {
		st.unit = 0x1p-6
	}
	st.largest = valueOf(s.Element, s.Element.Format().MaxBits) * float64(st.unit)
	if s.Element.IsSigned() {
		st.least = -st.largest - 1
	}
	return st
}

func valueOf(dt dtype.DType, code uint64) float64 {
	bits, _ := dtype.ConvertBits(dtype.F64, dt, code, dtype.Mode{Rounding: dtype.NearestEven})
	return math.Float64frombits(bits)
}
