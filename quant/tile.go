package quant

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

const (
	// The kernels take a scale for each group. A block is padded to whole groups.
	groupLen = 16
	// tileLen holds a 128×128 block.
	tileLen   = 16384
	maxGroups = tileLen / groupLen
	// usualChunk is as much as stays in L1 with what passes by.
	usualChunk = 4096
)

func padded(n int) int { return (n + groupLen - 1) &^ (groupLen - 1) }

// A tile holds one chunk, and what is known of each of its blocks.
type tile[F float] struct {
	values [tileLen]F
	// factors has an entry for each group, laid out as the kernels expect.
	factors struct{ short, long, zeroPoints [maxGroups]float32 }

	// above is the largest magnitude; or, with below, that of the positive and of the negative values.
	above, below       [maxGroups]F
	scales, zeroPoints [maxGroups]float32

	view          view.View // of values, in the chunk's shape
	blocks, pitch int
}

var tilePools [2]sync.Pool

func poolOf[F float]() *sync.Pool { return &tilePools[unsafe.Sizeof(F(0))/8] }

func newTile[F float]() *tile[F] {
	if t, ok := poolOf[F]().Get().(*tile[F]); ok {
		return t
	}
	return new(tile[F])
}

func (t *tile[F]) release() { poolOf[F]().Put(t) }

func (t *tile[F]) block(i int) []F { return t.values[i*t.pitch : (i+1)*t.pitch] }

// vectorized reports whether kernels can work on the tile.
func (t *tile[F]) vectorized() bool { return simd.Enabled() && unsafe.Sizeof(F(0)) == 4 }

// read casts a chunk into the tile. Its last blockRank axes make up a block of blockLen values.
func (t *tile[F]) read(chunk *view.View, blockLen, blockRank int) {
	shape := chunk.Layout().Shape()
	t.blocks, t.pitch = chunk.Layout().Len()/blockLen, padded(blockLen)
	var strides []int
	if t.pitch != blockLen {
		clear(t.values[:t.blocks*t.pitch])
		strides = make([]int, len(shape), 8+len(shape))
		for k, next := len(shape)-1, 1; k >= 0; k-- {
			if k == len(shape)-1-blockRank {
				next = t.pitch
			}
			strides[k], next = next, next*shape[k]
		}
	}
	t.view.SetMemory(unsafe.Pointer(&t.values), dtype.Of[F]())
	t.view.Layout().Set(0, shape, strides)
	planner.CopyPart(&t.view, chunk, false)
}

// run runs a kernel on n values, rounded up to whole steps, for which every array has room.
func run[D, S any](k *simd.Kernel, dst *D, src *S, n int, aux, params unsafe.Pointer) {
	k.Run(&simd.Args{Dst: unsafe.Pointer(dst), Src: unsafe.Pointer(src), Aux: aux, Params: params, N: (n + k.Step() - 1) &^ (k.Step() - 1), Rows: 1})
}

// scale runs a kernel that applies the factors.
func (t *tile[F]) scale(k *simd.Kernel) {
	run(k, &t.values, &t.values, t.blocks*t.pitch, unsafe.Pointer(&t.factors), nil)
}

// The parameters of simd.GroupMaxima. As int32s, the codes of floats that are
// not negative rise with their values, and those of NaNs come last.
var (
	magnitudes = [2]simd.Vector{1: repeated(1<<31 - 1)}
	positives  = [2]simd.Vector{1: repeated(1<<32 - 1)}
	negatives  = [2]simd.Vector{repeated(1 << 31), repeated(1<<32 - 1)}
)

func repeated(x uint64) simd.Vector { return simd.Splat(32, x) }

// findExtremes sets above, and for both signs below. A NaN in a block makes one of them NaN.
func (t *tile[F]) findExtremes(bothSigns bool) {
	switch {
	case !t.vectorized():
		for b := range t.blocks {
			var above, below F
			for _, x := range t.block(b) {
				above, below = max(above, x), max(below, -x)
			}
			if t.above[b], t.below[b] = above, below; !bothSigns {
				t.above[b] = max(above, below)
			}
		}
	case bothSigns:
		t.maxima(&t.above, &positives)
		t.maxima(&t.below, &negatives)
		for _, side := range [...][]F{t.above[:t.blocks], t.below[:t.blocks]} {
			for b, code := range view.Reinterpret[int32](side) {
				if code < 0 { // the block has no value of this sign
					side[b] = 0
				}
			}
		}
	default:
		t.maxima(&t.above, &magnitudes)
	}
}

func (t *tile[F]) maxima(out *[maxGroups]F, params *[2]simd.Vector) {
	run(&simd.GroupMaxima.Kernel, out, &t.values, t.blocks*t.pitch, nil, unsafe.Pointer(params))
	codes := view.Reinterpret[int32](out[:])
	switch groups := t.pitch / groupLen; groups {
	case 1:
	case 2:
		for b, pair := range unsafe.Slice((*[2]int32)(unsafe.Pointer(out)), t.blocks) {
			codes[b] = max(pair[0], pair[1])
		}
	default:
		for b := range t.blocks {
			codes[b] = slices.Max(codes[b*groups : (b+1)*groups])
		}
	}
}

// spread copies each block's entry to all its groups.
func (t *tile[F]) spread(groups *[maxGroups]float32, blocks []float32) {
	switch each := t.pitch / groupLen; each {
	case 1:
		copy(groups[:], blocks)
	case 2:
		pairs := unsafe.Slice((*[2]float32)(unsafe.Pointer(groups)), len(blocks))
		for b, x := range blocks {
			pairs[b] = [2]float32{x, x}
		}
	default:
		for b, x := range blocks {
			fill(groups[b*each:(b+1)*each], x)
		}
	}
}

func fill(s []float32, x float32) {
	for i := range s[:min(len(s), 8)] {
		s[i] = x
	}
	for done := 8; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// setAll gives every group the same entry.
func (t *tile[F]) setAll(groups *[maxGroups]float32, x float32) {
	fill(groups[:t.blocks*t.pitch/groupLen], x)
}
