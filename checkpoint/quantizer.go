package checkpoint

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// mostHeldScales bounds the scales that wait in memory while their elements are
// written. Past it, a weight is quantized a second time for its scales.
const mostHeldScales = 48 << 20

// A quantizer stores one weight in a layout, and measures what that loses.
type quantizer struct {
	name   string
	weight *Weight
	*storage
	scheme quant.Scheme
	// sides is the block, with numbers for its whole sides.
	sides  block
	pieces *pieces
	input  lazy[*source]
	// largest is the weight's largest magnitude.
	largest func() (float64, error)
	// fused lists the weights that share a tensor scale with this one, itself included.
	fused []*quantizer
	// tensorScale is nil but for NVFP4.
	tensorScale lazy[*tensor.Tensor]
	// early holds all the scales if a block spans several pieces, and else nil.
	early lazy[*tensor.Tensor]
}

func newQuantizer(m *Model, w *Weight, name string, s *storage, rule quant.Rule) *quantizer {
	q := &quantizer{name: name, weight: w, storage: s, scheme: s.scheme().WithRule(rule), sides: s.block.within(s.matrix())}
	q.fused, q.pieces = []*quantizer{q}, cut(s.shape, max(s.block.rows, 1))
	if s.transposed {
		q.pieces = cut(s.shape, usualRowStep)
	}
	q.input.compute = func() (*source, error) { return m.source(w, s.transposed) }
	q.largest = sync.OnceValues(func() (float64, error) {
		source, err := q.input.get()
		if err != nil {
			return 0, err
		}
		if len(q.fused) > 1 && w.size() > lookAheadBytes {
			defer q.input.forget() // so that the decoded inputs of a group are not all in memory at once
		}
		rows, columns := s.matrix()
		return source.largest(box{rows: rows, columns: columns}, new(arena))
	})
	q.tensorScale.compute, q.early.compute = q.chooseTensorScale, q.chooseEarlyScales
	return q
}

func (q *quantizer) chooseTensorScale() (*tensor.Tensor, error) {
	if !q.has(tensorScalePart) {
		return nil, nil
	}
	var amax float64
	for _, member := range q.fused {
		largest, err := member.largest()
		if err != nil && member != q {
			err = fmt.Errorf("it shares its scale with %w", inTensor(member.weight.Name, err))
		}
		if err != nil {
			return nil, err
		}
		amax = max(amax, largest)
	}
	scale := q.scheme.TensorScale(amax)
	if q.dividing {
		scale = max(scale, 0x1p-126) // so that its reciprocal is finite
	}
	return tensor.Full(dtype.F32, scale)
}

// blocksSpanPieces reports whether some block lies in more than one piece.
func (q *quantizer) blocksSpanPieces() bool {
	rows, columns := q.matrix()
	for b := range q.pieces.boxes(0) {
		return b.rows < rows && b.rows%q.sides.rows != 0 || b.columns < columns && b.columns%q.sides.columns != 0
	}
	return false
}

// chooseEarlyScales finds the largest magnitude of each block, which is all that its scale depends on.
func (q *quantizer) chooseEarlyScales() (*tensor.Tensor, error) {
	source, err := q.input.get()
	if err != nil || !q.blocksSpanPieces() {
		return nil, err
	}
	rows, columns := q.matrix()
	down, across := q.block.grid(rows, columns)
	var f firstError
	var temporary arena
	shape := withSides(q.shape, down, across)
	maxima := make([]float64, elementCount(shape))
	for i := 0; i < len(maxima) && f.err == nil; i++ {
		b := box{matrix: i / across / down, row: i / across % down * q.sides.rows, column: i % across * q.sides.columns}
		b.rows, b.columns = min(q.sides.rows, rows-b.row), min(q.sides.columns, columns-b.column)
		maxima[i], err = source.largest(b, &temporary)
		f.check(err)
	}
	each, err := quant.Quantize(f.get(tensor.FromBlob(dtype.F64, maxima, shape...)), q.scheme.WithBlock(quant.Runs(-1, 1)))
	if err := cmp.Or(f.err, err); err != nil {
		return nil, err
	}
	return each.Scales, nil
}

func (q *quantizer) prepare() error {
	_, err := q.tensorScale.get()
	if err == nil {
		_, err = q.early.get()
	}
	return err
}

// fill quantizes piece i.
func (q *quantizer) fill(i int, out *slot, temporary *arena) error {
	source, err := q.input.get()
	if err != nil {
		return err
	}
	var f firstError
	values := f.get(source.piece(q.pieces, i, temporary))
	if values = f.get(temporary.dense(values, values.DType())); values.Rank() == 1 {
		values = f.get(values.Unsqueeze(0))
	}
	elements, restored := f.get(out.arena.tensor(q.elementType, values.Shape()...)), f.get(temporary.tensor(dtype.F32, values.Shape()...))
	if f.err != nil {
		return f.err
	}
	if early := f.get(q.early.get()); early != nil {
		f.check(q.encode(i, early, elements, values, restored))
	} else {
		shape, err := q.scheme.ScaleShape(values.Shape()...)
		f.check(err)
		out.scales = f.get(out.arena.tensor(q.scheme.Scale, shape...))
		piece := quant.Quantized{Scheme: q.scheme, Elements: elements, Scales: out.scales, TensorScale: f.get(q.tensorScale.get())}
		f.check(quant.QuantizeBlocksInto(&piece, values))
		f.check(piece.DequantizeInto(restored))
	}
	out.Loss, err = tensor.Compare(values, restored)
	if f.check(err); f.err == nil && out.Finite < values.Len() {
		return q.explainNotFinite(values)
	}
	out.piece = f.get(q.pack(elements))
	return f.err
}

// encode quantizes piece i under scales that are known already.
func (q *quantizer) encode(i int, scales, elements, values, restored *tensor.Tensor) error {
	var f firstError
	for inWhole, inPiece := range q.pieces.boxes(i) {
		for _, b := range inWhole.split(q.sides) {
			at := b.inside(inWhole)
			at.matrix = inPiece.matrix
			part := quant.Quantized{Scheme: q.scheme, Elements: f.get(at.of(elements)), Scales: f.get(b.scales(q.sides).of(scales))}
			f.check(quant.EncodeInto(&part, f.get(at.of(values))))
			f.check(part.DequantizeInto(f.get(at.of(restored))))
		}
	}
	return f.err
}

func (q *quantizer) explainNotFinite(values *tensor.Tensor) error {
	stats, err := tensor.Stats(values)
	if err != nil || stats.NaNs+stats.Infs > 0 {
		return cmp.Or(err, errNotFinite)
	}
	return fmt.Errorf("%w: magnitudes up to %g are too large for %v", ErrUnquantizable, max(-stats.Min, stats.Max), q.layout())
}

// signBits flips the sign bits of packed integers, by their width, which adds half their range.
var signBits = map[int]func() []byte{
	4: sync.OnceValue(func() []byte { return bytes.Repeat([]byte{0x88}, 4096) }),
	8: sync.OnceValue(func() []byte { return bytes.Repeat([]byte{0x80}, 4096) }),
}

// pack turns dense elements into the words of their part, in place.
func (q *quantizer) pack(elements *tensor.Tensor) (*tensor.Tensor, error) {
	data, err := elements.Bytes()
	if err != nil {
		return nil, err
	}
	for rest := data; q.biased && len(rest) > 0; {
		rest = rest[subtle.XORBytes(rest, rest, signBits[q.bits]()):]
	}
	return tensor.FromBlob(q.parts[elementsPart].DType, data, -1)
}

// items returns the weight's parts. A format may ask for them in any order, but
// the usual one is that of the list, in which the weight is quantized only once.
func (q *quantizer) items(j *job) (items []archive.Item) {
	t := &task{Count: q.pieces.Count(), Prepare: q.prepare, Fill: q.fill}
	j.schedule(t, q.weight)
	scales := q.parts[scalesPart]
	scalesSize := elementCount(scales.Shape) * int64(scales.DType.BitSize()/8)
	var held []byte
	var scalesWritten bool

	var produce [roleCount]func(writeFunc) error
	produce[elementsPart] = func(write writeFunc) error {
		defer q.input.forget()
		if !scalesWritten && !q.blocksSpanPieces() && j.heldScales+scalesSize <= mostHeldScales {
			held, j.heldScales = make([]byte, 0, scalesSize), j.heldScales+scalesSize
		}
		lost, err := j.pipeline.run(t, func(out *slot) error {
			defer j.advance(q.weight.size(), out.index, t.Count)
			if held != nil {
				data, _ := out.scales.Bytes() // they are dense
				held = append(held, data...)
			}
			return write(out.piece)
		})
		j.changes = append(j.changes, Change{q.name, q.weight.Kind(), string(q.layout()), lost.Loss})
		if q.parts[elementsPart].Name != q.weight.Name && errors.Is(err, ErrUnquantizable) {
			return fmt.Errorf("from %q: %w", q.weight.Name, err) // which is the name that the user can skip
		}
		return err
	}
	produce[scalesPart] = func(write writeFunc) error {
		var f firstError
		switch scalesWritten = true; {
		case held != nil:
			f.check(write(f.get(tensor.FromBlob(scales.DType, held, -1))))
			held, j.heldScales = nil, j.heldScales-scalesSize
		case q.blocksSpanPieces():
			f.check(write(f.get(q.early.get())))
			q.early.forget()
		default:
			defer q.input.forget()
			_, err := j.pipeline.run(&task{Count: t.Count, Prepare: q.prepare, Fill: q.fill}, func(out *slot) error {
				return write(f.get(out.scales.Bitcast(scales.DType)))
			})
			f.check(err)
		}
		return f.err
	}
	produce[tensorScalePart] = func(write writeFunc) error {
		var f firstError
		scale, err := tensor.At[float32](f.get(q.tensorScale.get()))
		if f.check(err); q.dividing {
			scale = 1 / scale
		}
		f.check(write(f.get(tensor.Full(dtype.F32, scale))))
		return f.err
	}
	produce[shapePart] = func(write writeFunc) error {
		rows, columns := q.matrix()
		return write(tensor.Must(tensor.FromSlice([]int64{int64(rows), int64(columns)}, 2)))
	}
	for r, part := range q.parts {
		if part.Name != "" {
			items = append(items, archive.Item{Name: part.Name, DType: part.DType, Shape: part.Shape, Produce: produce[r]})
		}
	}
	return items
}
