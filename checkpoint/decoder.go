package checkpoint

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A decoder dequantizes any box of one weight, and reads no more of the file than that needs.
type decoder struct {
	*storage
	tensors [roleCount]*tensor.Tensor
	// exact is a dtype that holds every value. Under a dividing scale no dtype does,
	// but a float64 quotient then rounds to any narrower float as the true one would.
	exact dtype.DType
}

func newDecoder(file archive.File, s *storage) (*decoder, error) {
	var f firstError
	d := &decoder{storage: s, exact: dtype.F64}
	for r, part := range s.parts {
		if part.Name != "" {
			d.tensors[r] = f.get(file.Tensor(part.Name))
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	elements, scales := &d.tensors[elementsPart], &d.tensors[scalesPart]
	*elements, *scales = f.get((*elements).Contiguous()), f.get((*scales).Bitcast(s.scaleType()))
	if s.folded {
		rows, _ := s.matrix()
		*elements = f.get((*elements).View(withSides(s.shape, rows, -1)...))
	}
	for _, r := range []role{scalesPart, zeroPointsPart} {
		if t := d.tensors[r]; t != nil && t.Rank() < 2 {
			d.tensors[r] = f.get(f.get(t.Reshape(-1, 1)).BroadcastTo(withSides(s.shape, t.Len(), 1)...))
		}
	}
	if s.has(groupIndexPart) {
		f.check(d.checkGroupIndex())
	}
	if s.scaleType() != dtype.F32 && !s.has(tensorScalePart) {
		// F32 is quicker, and holds each product of a short scale unless that overflows.
		stats, err := tensor.Stats(*scales)
		if f.check(err); max(-stats.Min, stats.Max) <= 0x1p100 {
			d.exact = dtype.F32
		}
	}
	return d, f.err
}

// checkGroupIndex forgets an index of all -1, which is how compressed-tensors says that there is none.
func (d *decoder) checkGroupIndex() error {
	_, groups := d.block.grid(d.matrix())
	stats, err := tensor.Stats(d.tensors[groupIndexPart])
	switch {
	case err != nil:
		return err
	case stats.Min == -1 && stats.Max == -1:
		d.tensors[groupIndexPart] = nil
	case stats.Min < 0 || stats.Max >= float64(groups):
		return fmt.Errorf("%w: %q names groups from %v to %v, and there are %d",
			archive.ErrCorrupt, d.parts[groupIndexPart].Name, stats.Min, stats.Max, groups)
	}
	return nil
}

// decode writes the values of a box to a matrix of a float dtype, each rounded once.
func (d *decoder) decode(dst *tensor.Tensor, b box, a *arena) error {
	switch {
	case d.has(codebookPart):
		return d.decodeCodebooks(dst, b, a)
	case d.tensors[groupIndexPart] != nil:
		return d.decodeReordered(dst, b, a)
	case d.dividing:
		var f firstError
		values := f.get(a.tensor(dtype.F64, b.rows, b.columns))
		f.check(d.scale(values, b, tensor.Must(tensor.Ones(dtype.F32)), a))
		divisor := f.get(f.get(d.tensors[tensorScalePart].Reshape()).Cast(dtype.F64))
		f.check(tensor.Copy(dst, f.get(ops.Div(values, values, divisor))))
		return f.err
	}
	return d.scale(dst, b, d.tensors[tensorScalePart], a)
}

// scale multiplies the elements of a box by their scales.
func (d *decoder) scale(dst *tensor.Tensor, b box, tensorScale *tensor.Tensor, a *arena) error {
	var f firstError
	k := d.block.within(d.matrix())
	for _, part := range b.split(k) {
		q := quant.Quantized{
			Scheme: d.scheme(), TensorScale: tensorScale,
			Elements:   f.get(d.elements(part, a)),
			Scales:     f.get(d.scales(part.scales(k), a)),
			ZeroPoints: f.get(d.zeroPoints(part.scales(k), d.elementType, a)),
		}
		f.check(q.DequantizeInto(f.get(part.inside(b).of(dst))))
	}
	return f.err
}

// decodeReordered serves a weight whose columns each name their own group.
func (d *decoder) decodeReordered(dst *tensor.Tensor, b box, a *arena) error {
	var f firstError
	k := d.block.within(d.matrix())
	grid := b.scales(k)
	grid.column = 0
	_, grid.columns = d.block.grid(d.matrix())
	groups := f.get(d.tensors[groupIndexPart].Narrow(0, b.column, b.columns))
	forEachColumn := func(t *tensor.Tensor) *tensor.Tensor {
		taken := f.get(a.tensor(dtype.F64, grid.rows, b.columns))
		f.check(tensor.TakeInto(taken, t, 1, groups))
		return taken
	}
	values := f.get(a.cast(f.get(d.elements(b, a)), dtype.F64))
	if zeroPoints := f.get(d.zeroPoints(grid, dtype.F64, a)); zeroPoints != nil {
		values = f.get(ops.Sub(values, values, forEachColumn(zeroPoints)))
	}
	f.check(tensor.Copy(dst, f.get(ops.Mul(values, values, forEachColumn(f.get(d.scales(grid, a)))))))
	return f.err
}

// elements returns the elements of a box, of dtype elementType.
func (d *decoder) elements(b box, a *arena) (*tensor.Tensor, error) {
	var f firstError
	stored := d.tensors[elementsPart]
	switch {
	case d.biased && d.elementType.BitSize() != d.bits:
		return unpack(f.get(stored.Bitcast(dtype.U8)), b, d.bits, a)
	case d.hasHighNibbleFirst():
		bytes := b.scales(block{1, 2})
		swapped := f.get(a.cast(f.get(bytes.of(stored)), dtype.U8))
		data, err := swapped.Bytes()
		f.check(err)
		for i, x := range data {
			data[i] = x<<4 | x>>4
		}
		stored, b = swapped, box{rows: b.rows, column: b.column % 2, columns: b.columns}
	}
	t := f.get(b.of(f.get(stored.Bitcast(d.elementType))))
	return t, f.err
}

// unpack returns a box of integers of some width as U8. They lie along rows of bytes, lowest bits first.
func unpack(packed *tensor.Tensor, b box, width int, a *arena) (*tensor.Tensor, error) {
	var f firstError
	bytes, firstBit := b, int(int64(b.column)*int64(width)%8)
	bytes.column, bytes.columns = int(int64(b.column)*int64(width)/8), ceilDiv(firstBit+b.columns*width, 8)
	in, err := f.get(a.cast(f.get(bytes.of(packed)), dtype.U8)).Bytes()
	f.check(err)
	codes := f.get(a.tensor(dtype.U8, b.rows, b.columns))
	out, err := codes.Bytes()
	if f.check(err); f.err != nil {
		return nil, f.err
	}
	for row := range b.rows {
		unpackRow(out[row*b.columns:][:b.columns], in[row*bytes.columns:][:bytes.columns], firstBit, width)
	}
	return codes, nil
}

func unpackRow(codes, packed []byte, firstBit, width int) {
	pending, held, next := uint(packed[0])>>firstBit, 8-firstBit, 1
	for i := range codes {
		if held < width {
			pending, held, next = pending|uint(packed[next])<<held, held+8, next+1
		}
		codes[i] = byte(pending & (1<<width - 1))
		pending, held = pending>>width, held-width
	}
}

// cuBLAS wants scales in tiles of 128 rows and 4 columns. A tile holds the rows
// r, r+32, r+64 and r+96 side by side, for each r from 0 to 31.
const scaleTileRows, scaleTileColumns = 128, 4

// scales returns a box of the scales.
func (d *decoder) scales(b box, a *arena) (*tensor.Tensor, error) {
	stored := d.tensors[scalesPart]
	if !d.hasTiledScales() {
		return b.of(stored)
	}
	var f firstError
	rows, columns := matrixSides(stored.Shape())
	tiles := b.scales(block{scaleTileRows, scaleTileColumns})
	t := f.get(f.get(box{b.matrix, 0, rows, 0, columns}.of(stored)).Reshape(rows/scaleTileRows, columns/scaleTileColumns, 32, 4, scaleTileColumns))
	t = f.get(f.get(t.Narrow(0, tiles.row, tiles.rows)).Narrow(1, tiles.column, tiles.columns))
	t = f.get(a.cast(f.get(t.Permute(0, 3, 2, 1, 4)), stored.DType()))
	t = f.get(t.View(tiles.rows*scaleTileRows, -1))
	t = f.get(box{0, b.row % scaleTileRows, b.rows, b.column % scaleTileColumns, b.columns}.of(t))
	t = f.get(a.dense(t, stored.DType()))
	return t, f.err
}

// zeroPoints returns a box of the zero points as dt, with the bias that the elements have, or nil if there are none.
func (d *decoder) zeroPoints(b box, dt dtype.DType, a *arena) (*tensor.Tensor, error) {
	var f firstError
	stored, bias := d.tensors[zeroPointsPart], 0.0
	if d.biased {
		bias = math.Ldexp(1, d.bits-1)
	}
	var t *tensor.Tensor
	switch {
	case stored == nil && !d.biased:
		return nil, nil
	case stored == nil:
		t = f.get(f.get(tensor.Full(dt, bias)).BroadcastTo(b.rows, b.columns))
	case stored.DType() == dtype.I8:
		t = f.get(a.cast(f.get(b.of(stored)), dtype.F32))
		t = f.get(a.cast(f.get(ops.Add(t, t, f.get(tensor.Full(dtype.F32, bias)))), dt, dtype.Strict))
	default:
		// These are packed down the columns. Every 32 rows start at a word.
		words, skipped := b, b.row%32
		words.row, words.rows = b.row/32*d.bits, wordsFor(skipped+b.rows, d.bits)
		t = f.get(a.cast(f.get(f.get(words.of(stored)).Transpose(0, 1)), dtype.I32))
		t = f.get(unpack(f.get(t.Bitcast(dtype.U8)), box{0, 0, b.columns, skipped, b.rows}, d.bits, a))
		t = f.get(a.cast(f.get(t.Transpose(0, 1)), dt))
	}
	return t, f.err
}
