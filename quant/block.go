package quant

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/internal/layout"
)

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

// hasSize reports whether the scheme sets the size of a block, rather than the tensor's shape.
func (b Block) hasSize() bool { return b.kind == runs || b.kind == tiles }

// sides returns the length of a block along each axis, and the number of blocks along each.
func (b Block) sides(shape []int) (sides, grid []int, err error) {
	axis := b.axis
	if axis < 0 {
		axis += len(shape)
	}
	if b.kind != perTensor && (axis < 0 || axis >= len(shape)) {
		return nil, nil, fmt.Errorf("%w: shape %s cannot have scales %v", layout.ErrAxis, layout.Format(shape), b)
	}
	if b.hasSize() && b.columns < 1 || b.kind == tiles && b.rows < 1 {
		return nil, nil, fmt.Errorf("%w: there can be no scales %v", ErrScheme, b)
	}
	both := make([]int, 2*len(shape))
	sides, grid = both[:len(shape)], both[len(shape):]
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
