package checkpoint

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/quant"
)

// A block is the rectangle of a matrix whose elements share a scale.
type block struct{ rows, columns int }

// whole stands for a block's side that is as long as the matrix's.
const whole = 0

// within returns b with its whole sides made numbers.
func (b block) within(rows, columns int) block {
	if b.rows == whole {
		b.rows = rows
	}
	if b.columns == whole {
		b.columns = columns
	}
	return b
}

// grid returns how many blocks lie along each axis of a matrix.
func (b block) grid(rows, columns int) (down, across int) {
	b = b.within(rows, columns)
	return ceilDiv(rows, b.rows), ceilDiv(columns, b.columns)
}

// strategy returns compressed-tensors' word for the shape of b.
func (b block) strategy() string {
	switch {
	case b == block{whole, whole}:
		return "tensor"
	case b == block{1, whole}:
		return "channel"
	case b.rows == 1:
		return "group"
	}
	return "block"
}

// A storage says how one quantized weight lies in a file.
type storage struct {
	*spelling
	// parts has a zero entry for each role that the weight lacks.
	parts [roleCount]archive.Entry
	// shape is that of the values, as a stack of matrices with their inputs along the rows.
	shape []int
	// transposed is set if the model has the last two axes of shape the other way round.
	transposed bool
	// elementType is that of the unpacked elements, each of which takes so many bits in the file.
	elementType dtype.DType
	bits        int
	block       block
	// tile is the rectangle that shares a code book, if there are any.
	tile block
}

func (s *storage) has(r role) bool { return s.parts[r].Name != "" }

func (s *storage) matrix() (rows, columns int) { return matrixSides(s.shape) }

func matrixSides(shape []int) (rows, columns int) { return shape[len(shape)-2], shape[len(shape)-1] }

// withSides returns the shape of a stack with other matrices in it.
func withSides(shape []int, rows, columns int) []int {
	return append(slices.Clone(shape[:len(shape)-2]), rows, columns)
}

func transposedShape(shape []int) []int {
	rows, columns := matrixSides(shape)
	return withSides(shape, columns, rows)
}

// entries lists the parts that the weight has, elements first.
func (s *storage) entries() (list []archive.Entry) {
	for _, part := range &s.parts {
		if part.Name != "" {
			list = append(list, part)
		}
	}
	return list
}

// scaleType returns the dtype of the scales' values.
func (s *storage) scaleType() dtype.DType {
	if dt := s.parts[scalesPart].DType; dt != dtype.U8 {
		return dt
	}
	return dtype.F8E8M0
}

func (s *storage) layout() Layout {
	switch {
	case s.has(codebookPart):
		return "lut-b"
	case s.has(tensorScalePart):
		return NVFP4
	case s.scaleType() == dtype.F8E8M0 && s.block == block{1, 32}:
		return Layout(fmt.Sprint("mxfp", s.bits))
	case s.elementType.IsFloat():
		return Layout("fp8-" + s.block.strategy())
	}
	return Layout(fmt.Sprintf("int%d-%s", s.bits, s.block.strategy()))
}

// scheme describes the weight, or any box of it that starts where a block does, to package quant.
func (s *storage) scheme() quant.Scheme {
	b := s.block.within(s.matrix())
	scheme := quant.Scheme{Element: s.elementType, Scale: s.scaleType(), Block: quant.Tiles(b.rows, b.columns), Rule: quant.AbsMax}
	if b.rows == 1 {
		scheme.Block = quant.Runs(-1, b.columns)
	}
	switch {
	case s.has(tensorScalePart):
		scheme.Rule = quant.TwoLevel
	case scheme.Scale == dtype.F8E8M0:
		scheme.Rule = quant.Floor
	}
	return scheme
}

// newStorage lays out the parts that store a weight in a spelling, or says why
// none can. Scales get dtype wideScale, if the spelling allows that.
func newStorage(t target, sp *spelling, name string, shape []int, wideScale dtype.DType) (*storage, error) {
	takesStacks := sp.folded || sp == &deepSeekFP8
	if len(shape) < 2 || len(shape) > 2 && !takesStacks || slices.Contains(shape, 0) {
		return nil, fmt.Errorf("%v holds matrices with elements, not shape %v", t.layout, shape)
	}
	s := &storage{spelling: sp, shape: shape, elementType: t.element, bits: t.element.BitSize(), block: t.block}
	if s.transposed = sp.transposesExperts; s.transposed {
		s.shape = transposedShape(shape)
	}
	rows, columns := s.matrix()
	container := sp.container[0]
	perWord := container.BitSize() / s.bits
	multiple := perWord
	if t.block.strategy() == "group" {
		multiple = t.block.columns
		if sp.biased && columns < 32 {
			multiple = 32 // the words of a shorter row do not show the width of its integers
		}
	}
	if columns%multiple != 0 {
		return nil, fmt.Errorf("%v needs rows of a multiple of %d, and shape %v has rows of %d", t.layout, multiple, shape, columns)
	}
	down, across := t.block.grid(rows, columns)
	elements, scales := withSides(s.shape, rows, columns/perWord), withSides(s.shape, down, across)
	if sp.folded {
		elements = append(slices.Clone(scales), sp.run/perWord)
	}
	if t.block.strategy() == "tensor" {
		scales = []int{1}
	}
	scaleType, tensorScale := sp.scales[0], []int{}
	if slices.Contains(sp.scales, wideScale) {
		scaleType = wideScale
	}
	if sp.dividing {
		tensorScale = []int{1}
	}
	s.parts[elementsPart] = archive.Entry{DType: container, Shape: elements}
	s.parts[scalesPart] = archive.Entry{DType: scaleType, Shape: scales}
	s.parts[tensorScalePart] = archive.Entry{DType: dtype.F32, Shape: tensorScale}
	s.parts[shapePart] = archive.Entry{DType: dtype.I64, Shape: []int{2}}
	for r := range shapePart + 1 {
		s.parts[r].Name = sp.partName(name, r)
	}
	return s, nil
}
