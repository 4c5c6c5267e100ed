package quant

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A chunk of blocks is read into a tile, and stays in cache while its maxima
// are found, it is scaled, and a cast encodes and packs it.

// float is the type of a tile: float64 only for F64 values.
type float interface{ float32 | float64 }

// A job is one call.
type job struct {
	Scheme
	rule        rule
	tensorScale float32
	// valueType is the dtype that decoding rounds to.
	valueType dtype.DType
	// packing guards zero points that share bytes.
	packing sync.Mutex
}

func work[F float](q *Quantized, d direction, values *view.View, first int) (err error) {
	j := &job{Scheme: q.Scheme, rule: newRule(q.Scheme), tensorScale: 1, valueType: values.DType()}
	fused := newFused(j, q, values, first)
	if q.TensorScale != nil {
		if d == quantizing {
			amax, ok := fused.largest()
			if !ok {
				amax = largestFinite[F](values)
			}
			err = tensor.Fill(q.TensorScale, j.rule.tensorScale(amax))
		}
		if err == nil {
			j.tensorScale, err = tensor.At[float32](q.TensorScale, make([]int, q.TensorScale.Rank())...)
		}
		if err != nil {
			return err
		}
	}
	if d < decoding && (j.tensorScale <= 0 || !isFinite(j.tensorScale)) {
		return fmt.Errorf("%w: the tensor's scale must be positive and finite, not %v", ErrScheme, j.tensorScale)
	}
	if d == quantizingBlocks {
		d = quantizing
	}
	if fused.run(d) {
		return nil
	}
	for r := range q.regions(values, first) {
		p := newPass[F](j, r)
		switch {
		case d >= decoding:
			p.eachChunk(!p.chunksShareBytes(&r.values), p.decode)
		case d == encoding:
			p.eachChunk(!p.chunksShareBytes(&r.elements), p.encodeWithScales)
		case r.blockLen > tileLen:
			p.chooseLongScales()
			p.eachChunk(!p.chunksShareBytes(&r.elements), p.encodeWithScales)
		default:
			p.eachChunk(!p.chunksShareBytes(&r.elements), p.quantize)
		}
	}
	if d == quantizing && j.Block.kind < runs {
		return q.checkWideScales()
	}
	return nil
}

// checkWideScales refuses a NaN scale that serves a whole tensor or channel, which would all be lost.
func (q *Quantized) checkWideScales() error {
	stats, err := tensor.Stats(q.Scales)
	if err == nil && stats.NaNs > 0 {
		err = fmt.Errorf("%w: the values under scale %d of %v have a NaN or an Inf, which would turn them all into NaN",
			dtype.ErrRange, stats.FirstNonFinite, q.Scheme)
	}
	return err
}

// scaleNothing gives the scales of an empty tensor, if it has any, the values for a block of zeros.
func (q *Quantized) scaleNothing(d direction) error {
	if d >= encoding {
		return nil
	}
	j, t := &job{Scheme: q.Scheme, rule: newRule(q.Scheme), tensorScale: 1}, newTile[float32]()
	defer t.release()
	t.blocks, t.above[0], t.below[0] = 1, 0, 0
	chooseScales(j, t)
	set := func(part *tensor.Tensor, x float32) error {
		if part == nil || part.Len() == 0 {
			return nil
		}
		return tensor.Fill(part, x, dtype.NearestEven)
	}
	err := errors.Join(set(q.Scales, t.scales[0]), set(q.ZeroPoints, t.zeroPoints[0]))
	if err == nil && d == quantizing {
		err = set(q.TensorScale, j.tensorScale)
	}
	return err
}

// A pass goes over one region. A chunk is whole blocks, or a part of a long one.
type pass[F float] struct {
	*job
	*region
	chunks layout.Chunks
}

func newPass[F float](j *job, r *region) *pass[F] {
	limit := tileLen
	if r.blockLen <= tileLen {
		limit = max(usualChunk/padded(r.blockLen), 1) * r.blockLen
	}
	return &pass[F]{j, r, layout.NewChunks(r.values.Layout().Shape(), limit)}
}

func (p *pass[F]) eachChunk(threads bool, do func(t *tile[F], i int)) {
	run := func(first, stop int) struct{} {
		t := newTile[F]()
		defer t.release()
		for i := first; i < stop; i++ {
			do(t, i)
		}
		return struct{}{}
	}
	if threads {
		planner.Fold(p.chunks.Count(), run)
	} else {
		run(0, p.chunks.Count())
	}
}

// read puts chunk i of v in the tile.
func (p *pass[F]) read(t *tile[F], v *view.View, i int) {
	chunk := planner.Chunk(v, &p.chunks, i)
	t.read(&chunk, min(p.blockLen, chunk.Layout().Len()), p.blockRank)
}

func (p *pass[F]) write(t *tile[F], v *view.View, i int, stream bool) {
	chunk := planner.Chunk(v, &p.chunks, i)
	planner.CopyPart(&chunk, &t.view, stream)
}

func (p *pass[F]) loadScales(t *tile[F], i int) {
	load := func(dst []float32, v *view.View) {
		chunk := p.perBlock(v, &p.chunks, i)
		dense := denseView(dst, chunk.Layout().Shape())
		planner.CopyPart(&dense, &chunk, false)
	}
	load(t.scales[:], &p.scales)
	if !p.zeroPoints.IsNil() {
		load(t.zeroPoints[:], &p.zeroPoints)
	}
}

func (p *pass[F]) storeScales(t *tile[F], i int) {
	store := func(v *view.View, src []float32) {
		chunk := p.perBlock(v, &p.chunks, i)
		dense := denseView(src, chunk.Layout().Shape())
		planner.CopyPart(&chunk, &dense, false)
	}
	store(&p.scales, t.scales[:])
	if !p.zeroPoints.IsNil() {
		p.packing.Lock()
		defer p.packing.Unlock()
		store(&p.zeroPoints, t.zeroPoints[:])
	}
}

func denseView(values []float32, shape []int) (v view.View) {
	v.SetMemory(view.Pointer(values), dtype.F32)
	v.Layout().Set(0, shape, nil)
	return v
}

func (p *pass[F]) quantize(t *tile[F], i int) {
	p.read(t, &p.values, i)
	t.findExtremes(p.Rule == MinMax)
	chooseScales(p.job, t)
	p.storeScales(t, i)
	p.encode(t, i)
}

func (p *pass[F]) encodeWithScales(t *tile[F], i int) {
	p.read(t, &p.values, i)
	p.loadScales(t, i)
	p.encode(t, i)
}

func (p *pass[F]) encode(t *tile[F], i int) {
	divide(p.job, t, !p.zeroPoints.IsNil())
	p.write(t, &p.elements, i, p.streams())
}

func (p *pass[F]) decode(t *tile[F], i int) {
	p.read(t, &p.elements, i)
	p.loadScales(t, i)
	multiply(p.job, t, !p.zeroPoints.IsNil())
	canonicalizeNaNs(p.job, t)
	p.write(t, &p.values, i, p.streams())
}

func (p *pass[F]) streams() bool { return planner.Streams(&p.values, &p.elements) }

// chooseLongScales is a pass of its own, for blocks that no tile holds.
func (p *pass[F]) chooseLongScales() {
	extremes := make([][2]F, p.chunks.Count())
	p.eachChunk(true, func(t *tile[F], i int) {
		p.read(t, &p.values, i)
		t.findExtremes(p.Rule == MinMax)
		extremes[i] = [2]F{t.above[0], t.below[0]}
	})
	t := newTile[F]()
	defer t.release()
	each := len(extremes) / (p.values.Layout().Len() / p.blockLen)
	for first := 0; first < len(extremes); first += each {
		t.blocks, t.above[0], t.below[0] = 1, 0, 0
		for _, e := range extremes[first : first+each] {
			t.above[0], t.below[0] = max(t.above[0], e[0]), max(t.below[0], e[1])
		}
		chooseScales(p.job, t)
		p.storeScales(t, first)
	}
}

// largestFinite returns the largest magnitude among the values that are finite.
func largestFinite[F float](values *view.View) float64 {
	chunks := layout.NewChunks(values.Layout().Shape(), usualChunk)
	return float64(slices.Max(planner.Fold(chunks.Count(), func(first, stop int) (largest F) {
		t := newTile[F]()
		defer t.release()
		for i := first; i < stop; i++ {
			chunk := planner.Chunk(values, &chunks, i)
			t.read(&chunk, chunk.Layout().Len(), chunk.Layout().Rank())
			t.findExtremes(false)
			candidates := t.above[:1]
			if !isFinite(t.above[0]) {
				candidates = t.block(0)
			}
			for _, x := range candidates {
				if isFinite(x) {
					largest = max(largest, x, -x)
				}
			}
		}
		return largest
	})))
}

func isFinite[F float](x F) bool { return math.Abs(float64(x)) <= math.MaxFloat64 }
