package checkpoint

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// match returns the name and the storage of the weight whose elements are in e,
// if the file has parts with the names and dtypes of a spelling. It returns an
// error if their shapes then disagree.
func (d *detector) match(sp *spelling, e archive.Entry) (name string, _ *storage, _ error) {
	name, ok := strings.CutSuffix(e.Name, sp.names[elementsPart][1:])
	if !ok || len(e.Shape) < 2 || slices.Contains(e.Shape, 0) || !slices.Contains(sp.container, e.DType) {
		return "", nil, nil
	}
	if _, taken := d.stored[name]; taken && name != e.Name {
		return "", nil, nil
	}
	s := &storage{spelling: sp}
	for r, pattern := range sp.names {
		partName := sp.partName(name, role(r))
		if part, found := d.stored[partName]; found && partName != "" {
			s.parts[r] = part
		} else if pattern != "" && role(r) < zeroPointsPart {
			return "", nil, nil
		}
	}
	if !slices.Contains(sp.scales, s.parts[scalesPart].DType) {
		return "", nil, nil
	}
	var err error
	switch {
	case s.has(codebookPart):
		err = s.measureCodebooks(d.config.schemes)
	case sp.run > 0:
		err = s.measureRuns()
	default:
		err = d.measureBlocks(s)
	}
	if err == nil {
		err = s.checkSmallParts()
	}
	if err != nil {
		return "", nil, err
	}
	s.transposed = sp.transposesExperts && isExpertStack(name, s.shape)
	return name, s, nil
}

func wantShape(e archive.Entry, shape []int) error {
	if slices.Equal(e.Shape, shape) {
		return nil
	}
	return fmt.Errorf("%q should have shape %v, not %v", e.Name, shape, e.Shape)
}

// measureRuns fills in s for a spelling whose rows are whole runs.
func (s *storage) measureRuns() error {
	e := s.parts[elementsPart]
	s.elementType, s.block, s.shape = e.DType, block{1, s.run}, slices.Clone(e.Shape)
	if s.element.IsValid() {
		s.elementType = s.element
	}
	s.bits = s.elementType.BitSize()
	runBytes, last := s.run*s.bits/8, len(e.Shape)-1
	if e.Shape[last]%runBytes != 0 || s.folded && (last < 2 || e.Shape[last] != runBytes) || e.Size > math.MaxInt/2 {
		return fmt.Errorf("%q of shape %v does not hold whole runs of %d %v", e.Name, e.Shape, s.run, s.elementType)
	}
	runs := e.Shape[last] / runBytes
	if s.folded {
		s.shape, runs = s.shape[:last], e.Shape[last-1]
	}
	s.shape[len(s.shape)-1] = runs * s.run
	rows, _ := s.matrix()
	if s.hasTiledScales() {
		rows, runs = ceilDiv(rows, scaleTileRows)*scaleTileRows, ceilDiv(runs, scaleTileColumns)*scaleTileColumns
	}
	return wantShape(s.parts[scalesPart], withSides(s.shape, rows, runs))
}

// measureBlocks fills in s for a spelling that leaves the block, and perhaps the
// width of an element, to the config or else to the shapes.
func (d *detector) measureBlocks(s *storage) error {
	e, scales := s.parts[elementsPart], s.parts[scalesPart]
	s.shape, s.elementType = e.Shape, e.DType
	widths := []int{8}
	if s.biased {
		var err error
		if s.shape, widths, err = d.packedShape(s); err != nil {
			return err
		}
	}
	rows, columns := s.matrix()
	down, across := 1, 1
	switch rank := len(s.shape); {
	case len(scales.Shape) <= 1 && elementCount(scales.Shape) == 1:
	case len(scales.Shape) == 1 && rank == 2 && scales.Shape[0] == rows:
		down = rows
	case len(scales.Shape) == rank && slices.Equal(scales.Shape[:rank-2], s.shape[:rank-2]) && !slices.Contains(scales.Shape, 0):
		down, across = matrixSides(scales.Shape)
	default:
		return fmt.Errorf("scales of shape %v do not fit a weight of shape %v", scales.Shape, s.shape)
	}

	var declared []scheme
	for _, c := range d.config.schemes {
		y, x := c.block.grid(rows, columns)
		same := func(other scheme) bool {
			return other.bits == c.bits && other.block.covers(c.block, rows, columns)
		}
		if y == down && x == across && (!s.biased || slices.Contains(widths, c.bits)) && !slices.ContainsFunc(declared, same) {
			declared = append(declared, c)
		}
	}
	switch {
	case len(declared) == 1:
		s.block, s.bits = declared[0].block, declared[0].bits
	case len(declared) > 1 || len(widths) > 1:
		return fmt.Errorf("more than one width or block fits a weight of shape %v with scales of shape %v", s.shape, scales.Shape)
	default:
		var err error
		if s.block, err = inferBlock(rows, columns, down, across, len(scales.Shape)); err != nil {
			return err
		}
		if len(d.config.schemes) > 0 && across > 1 {
			return fmt.Errorf("config.json has no scheme that gives a weight of shape %v scales of shape %v", s.shape, scales.Shape)
		}
		s.bits = widths[0]
	}
	switch {
	case s.biased:
		s.elementType = unsignedType(s.bits)
	case s.elementType.IsFloat():
		s.bits = 8
	}
	return nil
}

// covers reports whether two blocks cut a matrix in the same places.
func (b block) covers(other block, rows, columns int) bool {
	b, other = b.within(rows, columns), other.within(rows, columns)
	return min(b.rows, rows) == min(other.rows, rows) && min(b.columns, columns) == min(other.columns, columns)
}

// unsignedType returns the dtype into which integers of a width are unpacked.
func unsignedType(width int) dtype.DType {
	switch width {
	case 2:
		return dtype.U2
	case 4:
		return dtype.U4
	}
	return dtype.U8
}

// packedShape reads the shape of packed integers, and lists the widths that would fill their words.
func (d *detector) packedShape(s *storage) (shape, widths []int, _ error) {
	e, sizes := s.parts[elementsPart], s.parts[shapePart]
	if err := wantShape(sizes, []int{len(e.Shape)}); err != nil {
		return nil, nil, err
	}
	t, err := d.file.Tensor(sizes.Name)
	if err != nil {
		return nil, nil, err
	}
	values, err := tensor.ToSlice[int32](t, dtype.Strict)
	if err != nil {
		return nil, nil, err
	}
	for _, n := range values {
		shape = append(shape, int(n))
	}
	last := len(shape) - 1
	for width := 1; width <= 8 && slices.Equal(shape[:last], e.Shape[:last]); width++ {
		if shape[last] > 0 && wordsFor(shape[last], width) == e.Shape[last] {
			widths = append(widths, width)
		}
	}
	if widths == nil {
		return nil, nil, fmt.Errorf("%q of shape %v cannot hold integers of shape %v", e.Name, e.Shape, shape)
	}
	return shape, widths, nil
}

// wordsFor returns how many 32-bit words n integers of a width take.
func wordsFor(n, width int) int { return int((int64(n)*int64(width) + 31) / 32) }

// inferBlock finds the block that cuts a matrix into a grid, when no config says.
func inferBlock(rows, columns, down, across, scaleRank int) (block, error) {
	usual := block{128, 128}
	switch y, x := usual.grid(rows, columns); {
	case scaleRank < 2 && down == 1:
		return block{whole, whole}, nil
	case down == rows && across == 1:
		return block{1, whole}, nil
	case y == down && x == across:
		return usual, nil
	}
	height, errRows := inferSide(rows, down)
	width, errColumns := inferSide(columns, across)
	return block{height, width}, errors.Join(errRows, errColumns)
}

// inferSide finds the length of count blocks that cover n elements. They either
// divide n, or are a power of two with a short one at the end.
func inferSide(n, count int) (int, error) {
	if count == 1 && n > 1 {
		return whole, nil
	}
	least := ceilDiv(n, count)
	power := 1 << bits.Len(uint(least-1))
	divides, powerFits := n%count == 0, ceilDiv(n, power) == count
	switch {
	case divides && powerFits && least != power:
		return 0, fmt.Errorf("%d scales for %d elements could serve %d or %d each, and no config.json says which", count, n, least, power)
	case divides:
		return least, nil
	case powerFits:
		return power, nil
	}
	return 0, fmt.Errorf("%d scales do not fit %d elements", count, n)
}

// checkSmallParts checks the parts other than elements and scales.
func (s *storage) checkSmallParts() error {
	rows, columns := s.matrix()
	if e := s.parts[tensorScalePart]; s.has(tensorScalePart) && (e.DType != dtype.F32 || elementCount(e.Shape) != 1) {
		return fmt.Errorf("%q should be one F32, not %v %v", e.Name, e.DType, e.Shape)
	}
	if e := s.parts[groupIndexPart]; s.has(groupIndexPart) && (!e.DType.IsInteger() || !slices.Equal(e.Shape, []int{columns})) {
		return fmt.Errorf("%q should be %d integers, not %v %v", e.Name, columns, e.DType, e.Shape)
	}
	switch e := s.parts[zeroPointsPart]; {
	case !s.has(zeroPointsPart):
		return nil
	case e.DType == dtype.I8:
		return wantShape(e, s.parts[scalesPart].Shape)
	case e.DType == dtype.I32 && s.biased:
		down, across := s.block.grid(rows, columns)
		return wantShape(e, withSides(s.shape, wordsFor(down, s.bits), across))
	default:
		return fmt.Errorf("%q holds zero points of dtype %v", e.Name, e.DType)
	}
}
