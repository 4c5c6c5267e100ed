package checkpoint

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// In compressed-tensors' lut-b, each tile of a matrix has a code book of eight
// FP8 values, and a power of two for each of its blocks. Its elements are 3-bit
// indices. Every part is stored tile by tile, and row-major within a tile.
const (
	codebookBits = 3
	codebookLen  = 1 << codebookBits
)

// measureCodebooks fills in s. Only the config knows the sides of a tile.
func (s *storage) measureCodebooks(schemes []scheme) error {
	e, books := s.parts[elementsPart], s.parts[codebookPart]
	if len(e.Shape) != 3 || books.DType != dtype.F8E4M3FN {
		return fmt.Errorf("code books of dtype %v do not fit indices of shape %v", books.DType, e.Shape)
	}
	tiles := e.Shape[:2:2]
	for _, c := range schemes {
		size := int64(c.tile.rows) * int64(c.tile.columns)
		if c.bits != codebookBits || size == 0 || size > pieceElements || size*codebookBits != int64(e.Shape[2])*8 ||
			c.tile.rows%c.block.rows+c.tile.columns%c.block.columns != 0 {
			continue
		}
		scales := tiles
		if down, across := c.block.grid(c.tile.rows, c.tile.columns); down*across > 1 {
			scales = append(tiles, down*across)
		}
		if slices.Equal(scales, s.parts[scalesPart].Shape) {
			s.shape, s.tile, s.block = []int{tiles[0] * c.tile.rows, tiles[1] * c.tile.columns}, c.tile, c.block
			s.elementType, s.bits = dtype.U8, codebookBits
			return wantShape(books, append(tiles, codebookLen))
		}
	}
	return fmt.Errorf("no config.json gives the tiles of the code books in %q", books.Name)
}

// decodeCodebooks decodes every tile that meets a box, and keeps the box.
func (d *decoder) decodeCodebooks(dst *tensor.Tensor, b box, a *arena) error {
	var f firstError
	tiles, size := b.scales(d.tile), d.tile.rows*d.tile.columns
	n := tiles.rows * tiles.columns
	byTile := func(r role, dt dtype.DType) *tensor.Tensor {
		t := f.get(f.get(d.tensors[r].Narrow(0, tiles.row, tiles.rows)).Narrow(1, tiles.column, tiles.columns))
		return f.get(f.get(a.cast(t, dt)).View(n, -1))
	}
	indices, err := f.get(unpack(byTile(elementsPart, dtype.U8), box{rows: n, columns: size}, codebookBits, a)).Bytes()
	f.check(err)
	books, err := tensor.Data[float64](byTile(codebookPart, dtype.F64))
	f.check(err)
	t := f.get(a.tensor(dtype.F64, n, size))
	values, err := tensor.Data[float64](t)
	if f.check(err); f.err != nil {
		return f.err
	}
	for i, index := range indices {
		values[i] = books[i/size*codebookLen+int(index)]
	}
	down, across := d.block.grid(d.tile.rows, d.tile.columns)
	t = f.get(t.View(n, down, d.block.rows, across, d.block.columns))
	t = f.get(ops.Mul(t, t, f.get(byTile(scalesPart, dtype.F64).View(n, down, 1, across, 1))))
	t = f.get(f.get(t.View(tiles.rows, tiles.columns, d.tile.rows, d.tile.columns)).Permute(0, 2, 1, 3))
	t = f.get(f.get(a.cast(t, dst.DType())).View(tiles.rows*d.tile.rows, -1))
	f.check(tensor.Copy(dst, f.get(box{0, b.row % d.tile.rows, b.rows, b.column % d.tile.columns, b.columns}.of(t))))
	return f.err
}
