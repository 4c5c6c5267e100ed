package quant

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

const (
	groupLen  = loop.GroupLen
	maxGroups = loop.TileBytes / 4 / groupLen
	// This many float32s fit in the L1 cache beside their source and their results.
	usualTileLen = 4096
	// These are the iterator's scratch tiles that the package keeps.
	buffersTile, tableTile = 0, 1
)

// A tile is one thread's current blocks, with what its steps have found out about them.
type tile struct {
	loop.Blocks
	*job
	*buffers
	steps steps
	// Some factors are the same in every tile. They are set already for this many groups.
	constantGroups int
	// hasSpread is set once the buffers have this call's spread.
	hasSpread bool
}

// buffers has what is known of each block or group of a tile.
type buffers struct {
	factors factors
	// above and below are set by findExtremes, and spare is working room.
	above, below, spare extremes
	scales, zeroPoints  [maxGroups]float32
	spread              simd.SpreadParams
	// zeros is never written.
	zeros [maxGroups]float32
}

// A chain is the steps that each tile goes through, and the operands that they write.
type chain struct {
	steps  steps
	writes [loop.Roles]bool
	start  func(tiles int) // if not nil, it runs before any tile
}

// steps run in order. One returns false if a scale is too large for its dtype, which ends the call.
type steps []func(*tile) bool

// The chains for each direction, and one that chooses scales but encodes nothing.
var (
	chains = [...]chain{
		quantizing: {steps: steps{(*tile).findExtremes, (*tile).chooseScales, (*tile).encode}, writes: [loop.Roles]bool{loop.Elements: true, loop.Scales: true, loop.ZeroPoints: true}},
		encoding:   {steps: steps{(*tile).loadScales, (*tile).encode}, writes: [loop.Roles]bool{loop.Elements: true}},
		decoding:   {steps: steps{(*tile).loadScales, (*tile).decode}, writes: [loop.Roles]bool{loop.Values: true}},
	}
	choosing = chain{steps: steps{(*tile).findExtremes, (*tile).chooseScales}, writes: [loop.Roles]bool{loop.Scales: true, loop.ZeroPoints: true}}
)

func (t *tile) chooseScales() bool {
	if t.Has(loop.ZeroPoints) { // only some rules set them
		clear(t.zeroPoints[:t.Count])
	}
	ok := t.rule.choose(t)
	t.StoreScales(t.zeroPoints[:])
	return ok
}

func (t *tile) loadScales() bool {
	t.LoadScales(t.zeroPoints[:])
	return true
}

func (t *tile) encode() bool { return t.transform(loop.Elements, loop.Values) }
func (t *tile) decode() bool { return t.transform(loop.Values, loop.Elements) }

func (t *tile) transform(dst, src loop.Role) bool {
	if !t.InPlace(dst) || !t.InPlace(src) || !t.lookUp(dst, src) && !t.runFused(dst, src) {
		t.rescale(dst, src)
	}
	return true
}

var workers loop.Pool[tile]

// run takes each tile of r through a chain.
func (j *job) run(r *loop.Region, c chain) error {
	w, tileLen := workers.Get(), usualTileLen
	defer workers.Put(w)
	w.State = tile{Region: r, Work: j.work, Result: j.result, job: j, steps: c.steps}
	if j.lookup != nil || j.fused != nil || r.IsLong(j.result) {
		tileLen *= 2 // a single kernel keeps no float32s, and a long block is read twice anyway
	}
	if err := w.State.Plan(&w.Iter, c.writes, tileLen); err != nil {
		return err
	}
	if c.start != nil {
		c.start(w.Tiles())
	}
	ok, err := w.Map(func(w *loop.Worker[tile]) bool {
		t := &w.State
		t.Begin(&w.Iter)
		t.buffers = loop.Kept[buffers](&w.Iter, buffersTile)
		return !slices.ContainsFunc(t.steps, func(step func(*tile) bool) bool { return !step(t) })
	})
	if err == nil && !ok {
		err = fmt.Errorf("%w: a block needs a scale above 65504, the largest F16; use BF16 or F32 scales", dtype.ErrRange)
	}
	return err
}

func convert(dst unsafe.Pointer, to dtype.DType, src unsafe.Pointer, from dtype.DType, n int) {
	cast.Default(to, from).Convert(dst, src, n, false)
}

// readScales returns the stored scales as float32s.
func (t *tile) readScales() []float32 {
	convert(unsafe.Pointer(&t.scales), dtype.F32, t.Stored, t.scale, t.Count)
	return t.scales[:t.Count]
}
