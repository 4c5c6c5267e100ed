// Package quant makes and reads block-scaled tensors: the OCP MX formats, NVFP4,
// scaled FP8, and affine integers.
//
// All of them are one mechanism. A tensor is cut into blocks, and a value is
//
//	(element - zero point) × block's scale × tensor's scale
//
// where only some schemes have a zero point or a tensor's scale. Scaling is
// exact, and each element, and each value that comes back, is rounded once.
package quant

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// ErrScheme reports a scheme whose parts do not go together. A tensor of the
// wrong shape gives tensor.ErrShape, and one of the wrong dtype dtype.ErrElementType.
var ErrScheme = errors.New("bad scheme")

// Scheme is a way to store a tensor as elements and scales. Element, Scale and
// Block say how the bits are stored, and Rule how the scales are chosen.
type Scheme struct {
	// Element is a signed float of 8 bits or fewer, or an integer of 16 or
	// fewer. With F8E8M0 scales, an I8 element counts 64ths, as MXINT8 has it.
	Element dtype.DType
	// Scale is F8E8M0 for the MX rules, F8E4M3FN for TwoLevel, and else F32, F16 or BF16.
	Scale dtype.DType
	Block Block
	Rule  Rule
}

// The published schemes. Their blocks run along the last axis, or tile the last two.
var (
	MXFP8E4M3 = mx(dtype.F8E4M3FN)
	MXFP8E5M2 = mx(dtype.F8E5M2)
	MXFP6E2M3 = mx(dtype.F6E2M3)
	MXFP6E3M2 = mx(dtype.F6E3M2)
	MXFP4     = mx(dtype.F4E2M1)
	MXINT8    = mx(dtype.I8)
	NVFP4     = Scheme{dtype.F4E2M1, dtype.F8E4M3FN, Runs(-1, 16), TwoLevel}
	// FP8Block is DeepSeek-V3's.
	FP8Block = FP8(Tiles(128, 128))
)

func mx(element dtype.DType) Scheme { return Scheme{element, dtype.F8E8M0, Runs(-1, 32), Floor} }

// FP8 returns the scheme of F8E4M3FN elements with an F32 scale for each block.
func FP8(b Block) Scheme { return Scheme{dtype.F8E4M3FN, dtype.F32, b, AbsMax} }

// Affine returns the scheme of ONNX's QuantizeLinear, with F32 scales. Its rule
// is AbsMax for a signed element, and MinMax for an unsigned one.
func Affine(element dtype.DType, b Block) Scheme {
	if element.IsSigned() {
		return Scheme{element, dtype.F32, b, AbsMax}
	}
	return Scheme{element, dtype.F32, b, MinMax}
}

// WithRule returns s with another rule, as in MXFP4.WithRule(RCeil).
func (s Scheme) WithRule(r Rule) Scheme {
	s.Rule = r
	return s
}

// WithBlock returns s with other blocks, as in MXFP4.WithBlock(Runs(0, 32)).
func (s Scheme) WithBlock(b Block) Scheme {
	s.Block = b
	return s
}

// TensorScale returns the scale that rule TwoLevel gives a tensor whose largest
// finite magnitude is amax, for [QuantizeBlocksInto]. Under other rules it is 1.
func (s Scheme) TensorScale(amax float64) float32 {
	if !s.Rule.row().hasTensorScale || s.check() != nil {
		return 1
	}
	return tensorScaleFor(math.Abs(amax), s.storage().largest)
}

func (s Scheme) String() string {
	return fmt.Sprintf("%v elements with %v scales %v", s.Element, s.Scale, s.Block)
}

func (s Scheme) check() error {
	e := s.Element
	switch isElement := e.IsFloat() && e.IsSigned() && e.BitSize() <= 8 || e.IsInteger() && e.BitSize() <= 16; {
	case !isElement:
		return fmt.Errorf("%w: an element is a signed float of 8 bits or fewer, or an integer of 16 or fewer, not %v", ErrScheme, e)
	case !slices.Contains(s.Rule.row().scales, s.Scale) || !s.Rule.row().takes(e):
		return fmt.Errorf("%w: rule %v does not give %v scales for %v elements", ErrScheme, s.Rule, s.Scale, e)
	}
	return nil
}
