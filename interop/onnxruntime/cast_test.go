package onnxruntime

import (
	"errors"
	"math"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// opsets has the first opset whose Cast takes a dtype, where that is after 21.
var opsets = map[dtype.DType]int{dtype.F8E8M0: 24, dtype.I2: 25, dtype.U2: 25}

func castModel(to, from dtype.DType, attributes ...onnxmodel.Attribute) onnxmodel.Model {
	model := unary("Cast", to, from, append(attributes, onnxmodel.To(to))...)
	model.Opset = max(opsets[to], opsets[from], 21)
	return model
}

// castable returns the dtypes that the library's Cast has on the CPU.
func castable(r *Runtime) (all []dtype.DType) {
	for _, dt := range reportedDTypes {
		if dt != 0 && !dt.IsComplex() && dt != dtype.F4E2M1 && (opsets[dt] == 0 || r.Version() >= "1.30") {
			all = append(all, dt)
		}
	}
	return all
}

func everyCode(dt dtype.DType) *tensor.Tensor {
	n := 1 << dt.BitSize()
	if dt == dtype.Bool {
		n = 2
	}
	codes := make([]uint16, n)
	for i := range codes {
		codes[i] = uint16(i)
	}
	unsigned := map[int]dtype.DType{2: dtype.U2, 4: dtype.U4, 8: dtype.U8, 16: dtype.U16}[dt.BitSize()]
	return must(must(must(tensor.FromSlice(codes, n)).Cast(unsigned)).Bitcast(dt))
}

// compareCast checks the runtime's Cast of x against ours, for each value that is not excused.
func compareCast(t *testing.T, s *Session, x *tensor.Tensor, excused func(float64) bool, opts ...dtype.Option) {
	t.Helper()
	defer s.Close()
	theirs := must(s.Run(t.Context(), tensors{"x": x}))["y"]
	ours := must(x.Cast(theirs.DType(), opts...))
	if must(tensor.Identical(theirs, ours)) {
		return
	}
	source := must(tensor.ToSlice[float64](x))
	got, want := must(tensor.ToSlice[float64](theirs)), must(tensor.ToSlice[float64](ours))
	for i, v := range source {
		same := math.Float64bits(got[i]) == math.Float64bits(want[i]) || math.IsNaN(got[i]) && math.IsNaN(want[i])
		if !same && !excused(v) {
			t.Errorf("%v %v to %v %v: the runtime gives %v, and we give %v", x.DType(), v, ours.DType(), opts, got[i], want[i])
			return
		}
	}
}

func never(float64) bool { return false }

func TestCastOfEveryNarrowCode(t *testing.T) {
	all := castable(load(t))
	for _, from := range all {
		if from.BitSize() > 16 {
			continue
		}
		x := everyCode(from)
		for _, to := range all {
			if to == from || testing.Short() && to != dtype.F32 {
				continue
			}
			excused := never
			if from.IsFloat() && to.IsInteger() {
				// ONNX leaves what does not fit undefined, and the runtime rounds into 4 and 2 bits.
				limit := float64(to.Format().MaxBits) + 1
				excused = func(v float64) bool {
					fits := v < limit && (v > -1 || to.IsSigned() && math.Trunc(v) >= -limit)
					return !fits || to.BitSize() < 8 && v != math.Trunc(v)
				}
			}
			if from.IsFloat() && from.BitSize() == 8 && to == dtype.Bool {
				// The runtime tests the byte, against the ONNX text: -0 is true, and 2^-127 is false.
				excused = func(v float64) bool { return v == 0 && math.Signbit(v) || v == 0x1p-127 }
			}
			compareCast(t, open(t, castModel(to, from)), x, excused)
		}
	}
}

func TestCastToE8M0InEachRoundMode(t *testing.T) {
	if r := load(t); r.Version() < "1.30" {
		t.Skip("the Cast of", r.Version(), "may lack F8E8M0")
	}
	var edges []uint32
	for signAndExponent := range uint32(512) {
		for _, mantissa := range []uint32{0, 1, 0x1FFFFF, 0x200000, 0x3FFFFF, 0x400000, 0x400001, 0x5FFFFF, 0x600000, 0x600001, 0x7FFFFF} {
			edges = append(edges, signAndExponent<<23|mantissa)
		}
	}
	x := must(tensor.FromBlob(dtype.F32, edges, -1))
	for mode, rounding := range map[string]dtype.Option{"up": dtype.TowardPositive, "down": dtype.TowardZero, "nearest": dtype.NearestAway} {
		for saturate, limits := range []dtype.Option{dtype.NoSaturate, dtype.Saturate} {
			model := castModel(dtype.F8E8M0, dtype.F32, onnxmodel.String("round_mode", mode), onnxmodel.Int("saturate", saturate))
			compareCast(t, open(t, model), x, never, rounding, limits)
		}
	}
}

// One side of each model is F32, so that two mistakes cannot cancel.
func TestEachDTypeInEachDirection(t *testing.T) {
	all := castable(load(t))
	for _, dt := range all {
		t.Run(dt.String(), func(t *testing.T) {
			narrow := must(floats(1, 2, 3, -1, -2, 0, 64).Cast(dt))
			wide := must(narrow.Cast(dtype.F32))
			for _, pair := range [][2]*tensor.Tensor{{narrow, wide}, {wide, narrow}} {
				x, want := pair[0], pair[1]
				s := open(t, castModel(want.DType(), x.DType()))
				if in, out := s.Inputs()[0], s.Outputs()[0]; in.DType != x.DType() || out.DType != want.DType() {
					t.Fatalf("%v to %v is reported as %v to %v", x.DType(), want.DType(), in, out)
				}
				wantIdentical(t, must(s.Run(t.Context(), tensors{"x": x}))["y"], want)
				y := must(tensor.Zeros(want.DType(), want.Len()))
				wantError(t, bind(t, s, x, y).Run(t.Context()), nil)
				wantIdentical(t, y, want)
				for _, other := range dtype.All() {
					if other != x.DType() {
						wantError(t, failure(s.Run(t.Context(), tensors{"x": must(tensor.Zeros(other, 8))})), dtype.ErrElementType)
					}
				}
			}
		})
	}
}

// A model with no operator shows what the library can pass. It may refuse a
// dtype, but must not take it for another.
func TestDTypesPassUnchangedOrAreRefused(t *testing.T) {
	r := load(t)
	for _, dt := range reportedDTypes {
		if dt == 0 {
			continue
		}
		value := []onnxmodel.Value{onnxmodel.Tensor("x", dt, onnxmodel.Fixed(4))}
		x := must(floats(1, 0, 4, -1).Cast(dt))
		var outputs tensors
		s, err := r.OpenBytes(onnxmodel.Model{Opset: 24, Inputs: value, Outputs: value}.Bytes())
		if err == nil {
			outputs, err = s.Run(t.Context(), tensors{"x": x})
			s.Close()
		}
		switch {
		case err == nil:
			wantIdentical(t, outputs["x"], x)
		case errors.Is(err, ErrModel) || errors.Is(err, dtype.ErrElementType):
			t.Log(dt, err)
		default:
			t.Errorf("%v: %v", dt, err)
		}
	}
}
