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
	"github.com/tensorbuf/tensorbuf/internal/layout"
)

// ErrScheme reports a scheme whose parts do not go together. A tensor of the
// wrong shape gives tensor.ErrShape, and one of the wrong dtype dtype.ErrElementType.
var ErrScheme = errors.New("bad scheme")

// Scheme is a way to store a tensor as elements and scales.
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
	if s.Rule != TwoLevel || s.check() != nil {
		return 1
	}
	return newRule(s).tensorScale(math.Abs(amax))
}

func (s Scheme) String() string {
	return fmt.Sprintf("%v elements with %v scales %v", s.Element, s.Scale, s.Block)
}

// Rule says how a block's scale is chosen. Below, amax is the block's largest
// magnitude, max is the element's, and emax is the exponent of max. Under every
// rule, a run or tile with a NaN or an Inf gets a scale of NaN and elements of zero; see [Quantize].
type Rule uint8

// The rules. The first four give powers of two from 2^-127 to 2^127.
const (
	// Floor is OCP's rule, 2^(floor(log2 amax) - emax). The largest values may saturate.
	Floor Rule = iota + 1
	// Ceil is 2^(ceil(log2 amax) - emax).
	Ceil
	// Even is Floor, after amax is rounded to the element's precision, with ties away from zero.
	Even
	// RCeil is the least power of two under which nothing saturates: 2^ceil(log2(amax/max)).
	RCeil
	// TwoLevel is NVFP4's. The tensor's scale is its largest finite magnitude
	// over max×448, and a block's is amax/max over that, kept in [2^-6, 448].
	TwoLevel
	// AbsMax is amax/max, or 1 for a block of zeros.
	AbsMax
	// MinMax spreads the block's range, with 0 in it, over all the integers, and
	// gives each block a zero point.
	MinMax
	// FullRange is amax/(max + 1/2) for signed integers, as compressed-tensors has
	// it. It uses the least integer too, so its steps are finer than those of AbsMax.
	FullRange
)

func (s Scheme) check() error {
	e := s.Element
	var ok bool
	switch s.Rule {
	case Floor, Ceil, Even, RCeil:
		ok = s.Scale == dtype.F8E8M0 && (e.IsFloat() || e == dtype.I8)
	case TwoLevel:
		ok = s.Scale == dtype.F8E4M3FN && e.IsFloat()
	case AbsMax, MinMax, FullRange:
		ok = s.Scale.IsFloat() && (s.Scale.BitSize() == 16 || s.Scale == dtype.F32) && (s.Rule == AbsMax || e.IsInteger()) &&
			(s.Rule != FullRange || e.IsSigned())
	}
	isElement := e.IsFloat() && e.IsSigned() && e.BitSize() <= 8 || e.IsInteger() && e.BitSize() <= 16
	switch {
	case !isElement:
		return fmt.Errorf("%w: an element is a signed float of 8 bits or fewer, or an integer of 16 or fewer, not %v", ErrScheme, e)
	case !ok:
		return fmt.Errorf("%w: rule %v does not give %v scales for %v elements", ErrScheme, s.Rule, s.Scale, e)
	}
	return nil
}

func (r Rule) String() string {
	if r < Floor || r > FullRange {
		return fmt.Sprintf("Rule(%d)", uint8(r))
	}
	return [...]string{"Floor", "Ceil", "Even", "RCeil", "TwoLevel", "AbsMax", "MinMax", "FullRange"}[r-Floor]
}

// unit is the value of an element of 1, before scaling.
func (s Scheme) unit() float32 {
	if s.Scale == dtype.F8E8M0 && s.Element == dtype.I8 {
		return 0x1p-6
	}
	return 1
}

// largest is the value of the largest element, before scaling.
func (s Scheme) largest() float64 {
	bits, _ := dtype.ConvertBits(dtype.F64, s.Element, s.Element.Format().MaxBits, dtype.Mode{Rounding: dtype.NearestEven})
	return math.Float64frombits(bits) * float64(s.unit())
}

// Block says which elements share a scale. The zero value is [PerTensor].
type Block struct {
	kind          blockKind
	axis          int
	rows, columns int
}

type blockKind uint8

const (
	perTensor blockKind = iota
	perAxis
	runs
	tiles
)

// PerTensor gives the whole tensor one scale, a scalar.
func PerTensor() Block { return Block{} }

// PerAxis gives a scale to each index of one axis, such as each output channel. The scales are a vector.
func PerAxis(axis int) Block { return Block{kind: perAxis, axis: axis} }

// Runs gives a scale to each size elements along an axis, of which the last may
// be fewer. The scales have the tensor's shape, with ceil(n/size) along that axis.
func Runs(axis, size int) Block { return Block{kind: runs, axis: axis, columns: size} }

// Tiles is [Runs] along both of the last two axes.
func Tiles(rows, columns int) Block {
	return Block{kind: tiles, axis: -2, rows: rows, columns: columns}
}

func (b Block) String() string {
	switch b.kind {
	case perAxis:
		return fmt.Sprintf("for each index of axis %d", b.axis)
	case runs:
		return fmt.Sprintf("for each %d along axis %d", b.columns, b.axis)
	case tiles:
		return fmt.Sprintf("for each %d×%d tile", b.rows, b.columns)
	}
	return "for the whole tensor"
}

// sides returns the length of a block along each axis, and the number of blocks along each.
func (b Block) sides(shape []int) (sides, grid []int, err error) {
	axis := b.axis
	if axis < 0 {
		axis += len(shape)
	}
	if b.kind != perTensor && (axis < 0 || axis >= len(shape)) {
		return nil, nil, fmt.Errorf("%w: shape %s cannot have scales %v", layout.ErrAxis, layout.Format(shape), b)
	}
	if b.kind >= runs && b.columns < 1 || b.kind == tiles && b.rows < 1 {
		return nil, nil, fmt.Errorf("%w: there can be no scales %v", ErrScheme, b)
	}
	sides, grid = make([]int, len(shape)), make([]int, len(shape))
	for k, n := range shape {
		switch sides[k] = 1; {
		case b.kind == perTensor, b.kind == perAxis && k != axis:
			sides[k], grid[k] = max(n, 1), 1
			continue
		case b.kind == tiles && k == axis:
			sides[k] = b.rows
		case b.kind == tiles && k == axis+1, b.kind == runs && k == axis:
			sides[k] = b.columns
		}
		grid[k] = n/sides[k] + min(n%sides[k], 1)
	}
	return sides, grid, nil
}

// ScaleShape returns the shape of the scales, and of the zero points, for a tensor of the given shape.
func (s Scheme) ScaleShape(shape ...int) ([]int, error) {
	if _, err := layout.Count(shape); err != nil {
		return nil, err
	}
	_, grid, err := s.Block.sides(shape)
	switch {
	case err != nil:
		return nil, err
	case s.Block.kind == perTensor:
		return []int{}, nil
	case s.Block.kind == perAxis:
		return slices.Clip(grid[(s.Block.axis+len(shape))%len(shape):][:1]), nil
	}
	return grid, nil
}
