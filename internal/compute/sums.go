package compute

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// The vector sums of floats. A row is added in 32 lanes, each term to the next lane in turn. A column is added in order.

// sumParams is what the kernels and their loops know of a sum.
type sumParams struct {
	simd.LaneSumParams
	terms fold
	dt    dtype.DType
}

func (p *sumParams) stages() (rows, columns simd.Stage) {
	type kernel = *simd.With[simd.LaneSumParams]
	r := byDType[kernel](p.dt, &simd.DotRowsF16, &simd.DotRowsBF16, &simd.DotRowsF32, nil)
	c := byDType(p.dt, &simd.DotColumnsF16, &simd.DotColumnsBF16, &simd.DotColumnsF32, &simd.DotColumnsF64)
	switch p.terms {
	case sumFold:
		r = byDType(p.dt, &simd.SumRowsF16, &simd.SumRowsBF16, &simd.SumRowsF32, nil)
		c = byDType(p.dt, &simd.SumColumnsF16, &simd.SumColumnsBF16, &simd.SumColumnsF32, &simd.SumColumnsF64)
	case sizeFold:
		r, c = byDType(p.dt, nil, &simd.SizeRowsBF16, &simd.SizeRowsF32, nil), byDType(p.dt, nil, &simd.SizeColumnsBF16, &simd.SizeColumnsF32, nil)
	}
	if r == nil {
		return rows, c.Stage(&p.LaneSumParams, addToColumns[float64])
	}
	return r.Stage(&p.LaneSumParams, addAlongRow), c.Stage(&p.LaneSumParams, addToColumns[float32])
}

// termAt returns term i of x, or of x and y.
func termAt[F float32 | float64](p *sumParams, x, y unsafe.Pointer, i int) F {
	offset := i * p.dt.BitSize() / 8
	a := F(valueAt(p.dt, unsafe.Add(x, offset)))
	if p.terms == sumFold {
		return F(a * *(*F)(unsafe.Pointer(&p.Scale))) //nolint:unconvert // It keeps the compiler from fusing the product.
	}
	b := F(valueAt(p.dt, unsafe.Add(y, offset)))
	rounded := F(a * b) //nolint:unconvert // as above
	if product := math.Abs(float64(rounded)); p.terms == sizeFold && a != 0 && b != 0 {
		if (math.Float32bits(float32(a))|math.Float32bits(float32(b)))<<20 != 0 || product != max(math.Trunc(product), 1) {
			return exactSums
		}
		return F(product)
	}
	return rounded
}

func addAlongRow(out, x, y, _, params unsafe.Pointer, n int) {
	var totals [lanes]float32
	for i := range n {
		totals[i%lanes] += termAt[float32]((*sumParams)(params), x, y, i)
	}
	*(*[lanes]float32)(out) = totals
}

func addToColumns[F float32 | float64](out, x, y, _, params unsafe.Pointer, n int) {
	p, totals := (*sumParams)(params), simd.Slice[F](out, n)
	for i := range totals {
		if totals[i] += termAt[F](p, x, y, i); p.terms == sumFold {
			totals[i] += termAt[F](p, y, nil, i)
		}
	}
}

// sum adds each line's terms, which for a plain sum it scales. It uses the first half of the folder's room.
func (f *folder) sum(out []float64, terms fold, scale float64) {
	p, sums := sumParams{terms: terms, dt: f.dt}, dtype.F32
	if p.Scale = simd.SplatFloat32(float32(scale)); f.dt == dtype.F64 {
		p.Scale, sums = simd.SplatFloat64(scale), dtype.F64
	}
	rows, columns := p.stages()
	if !f.sideBySide {
		f.sumRows(out, terms, rows, columns)
		return
	}
	inGroups(len(out), f.room, sums.BitSize()/8, func(totals unsafe.Pointer, first, n int) {
		x, y := f.x, f.y
		x.Data, y.Data, x.Count = x.At(f.dt, first), y.At(f.dt, first), n
		if terms == sumFold { // which takes two rows at a time
			// A lone row has no next one, and the collector allows no pointer past an operand.
			y.Data, y.Pitch, x.Pitch, x.N = x.At(f.dt, min(x.N-1, 1)*x.Pitch), 2*x.Pitch, 2*x.Pitch, x.N/2
		}
		if downColumns(columns, totals, f.dt, &x, &y); terms == sumFold && f.x.N%2 != 0 {
			columns.Run(totals, x.At(f.dt, x.N*x.Pitch), unsafe.Pointer(&zeroRow), nil, n)
		}
	})
	toDoubles(out, f.room, sums)
}

// zeroRow stands in for the partner of an odd row.
var zeroRow [loop.MaxLines]float64

// inGroups has add fill totals, of so many bytes each, from zeros, for runs of columns that are whole groups
// of lanes. A block of fewer has room after its last column. In any other, the last group overlaps the one before.
func inGroups(count int, totals unsafe.Pointer, size int, add func(totals unsafe.Pointer, first, n int)) {
	run := func(first, n int) {
		at := unsafe.Add(totals, first*size)
		clear(simd.Slice[byte](at, n*size))
		add(at, first, n)
	}
	whole := max(count&^(lanes-1), lanes)
	if run(0, whole); count > whole {
		run(count-lanes, lanes)
	}
}

// sumRows takes the whole steps of some rows in one call. Their ends are then padded with zeros, and added as columns.
func (f *folder) sumRows(out []float64, terms fold, rows, columns simd.Stage) {
	const most = loop.MaxLines / lanes
	room := (*struct {
		totals [most][lanes]float32
		ends   [2][most * lanes * 4]byte
	})(f.room)
	whole, size := f.x.N&^(lanes-1), f.dt.BitSize()/8
	for first := 0; first < len(out); first += most {
		group := out[first:min(first+most, len(out))]
		rows.RunRows(simd.Rows{Data: f.room, Stride: 4 * lanes}, rowsFrom(&f.x, f.dt, first*f.x.Pitch, 1), rowsFrom(&f.y, f.dt, first*f.y.Pitch, 1), whole, len(group), false)
		if whole < f.x.N {
			padded := func(b *loop.Block, ends []byte) unsafe.Pointer {
				clear(ends[:len(group)*lanes*size])
				for i := range group {
					copy(ends[i*lanes*size:], simd.Slice[byte](unsafe.Add(b.Data, ((first+i)*b.Pitch+whole)*size), (f.x.N-whole)*size))
				}
				return unsafe.Pointer(&ends[0])
			}
			x, y := padded(&f.x, room.ends[0][:]), unsafe.Pointer(&zeroRow)
			if terms != sumFold {
				y = padded(&f.y, room.ends[1][:])
			}
			columns.Run(f.room, x, y, nil, len(group)*lanes)
		}
		for line := range group {
			t := &room.totals[line]
			quarter := func(i int) float64 { return float64((t[i] + t[i+8]) + (t[i+16] + t[i+24])) }
			group[line] = ((quarter(0) + quarter(1)) + (quarter(2) + quarter(3))) + ((quarter(4) + quarter(5)) + (quarter(6) + quarter(7)))
		}
	}
}

// rowsFrom returns every step-th row of a block, from an element on.
func rowsFrom(b *loop.Block, dt dtype.DType, first, step int) simd.Rows {
	return simd.Rows{Data: b.At(dt, first), Stride: step * b.Pitch * dt.BitSize() / 8}
}
