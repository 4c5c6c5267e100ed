package quant

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A lookup is a kernel that does the scaling and both casts in one stage. Each
// group has an index into a table, whose row holds all that the kernel needs of
// its scale. It gives the same bits as [tile.rescale], which takes any tile that it declines.
type lookup struct {
	kernel *simd.Kernel
	// directions and suits say which calls the kernel serves.
	directions []direction
	suits      func(s *storage, values dtype.DType) bool
	// fill sets the part of the table that is the same for every tile.
	fill func(t *tile, tab *table)
	// index points each group of the tile at its row, or reports false to decline the tile.
	index func(t *tile, tab *table) bool
}

var lookups = [...]lookup{
	{&simd.RankNibbles, []direction{quantizing}, hasCodeBook, fillThresholds, indexByScale},
	{&simd.LookUpNibbles, []direction{decoding}, hasCodeBook, fillProducts, indexByScale},
	{&simd.MultiplyToFloat8.Kernel, []direction{quantizing}, isMXFloat8, fillPowers, indexByScale},
	{&simd.MultiplyFloat8.Kernel, []direction{decoding}, isMXFloat8, fillPowers, indexByScale},
	{&simd.DivideToFloat8.Kernel, []direction{quantizing, encoding}, isScaledFloat8, fillParams, indexByBlock},
	{&simd.MultiplyFloat8.Kernel, []direction{decoding}, isScaledFloat8, fillParams, indexByBlock},
}

func hasCodeBook(s *storage, values dtype.DType) bool {
	return s.codeBook != nil && s.scale.BitSize() == 8 && values.BitSize() == 16
}

func isFloat8(s *storage, values dtype.DType) bool {
	return values == dtype.BF16 && (s.element == dtype.F8E4M3FN || s.element == dtype.F8E5M2)
}

func isMXFloat8(s *storage, values dtype.DType) bool { return isFloat8(s, values) && s.scalesArePowers }

func isScaledFloat8(s *storage, values dtype.DType) bool {
	return isFloat8(s, values) && s.scale.BitSize() > 8
}

// pickLookup returns the index of the kernel for a call, or -1.
func (j *job) pickLookup(values dtype.DType) int {
	return slices.IndexFunc(lookups[:], func(l lookup) bool {
		stage := l.kernel.Stage(nil)
		return slices.Contains(l.directions, j.direction) && l.suits(&j.storage, values) && stage.CanRun() && isFinite(float64(j.tensorScale))
	})
}

// A table starts with what a kernel reads through its parameters.
type table struct {
	params [16]simd.Vector
	rows   [maxGroups][4]uint32
	// A padded step reads indices beyond the tile's, so every one stays within rows.
	indices [maxGroups + 16]uint16
	// key and blockIndices say what the table holds, so that the next tile or call may find it ready.
	key          tableKey
	blockIndices struct{ pitch, width int }
}

type tableKey struct {
	lookup                 int
	values, element, scale dtype.DType
	tensorScale            uint32
}

// lookUp takes the tile from one operand to the other by the job's lookup, and reports whether it could.
func (t *tile) lookUp(dst, src loop.Role) bool {
	if t.lookup < 0 || !t.InPlace(dst) || !t.InPlace(src) {
		return false
	}
	l, tab := &lookups[t.lookup], loop.Kept[table](t.Iter, tableTile)
	if key := (tableKey{t.lookup, t.Views[loop.Values].DType(), t.element, t.scale, math.Float32bits(t.tensorScale)}); tab.key != key {
		l.fill(t, tab)
		tab.key, tab.blockIndices.width = key, 0
	}
	if !l.index(t, tab) {
		return false
	}
	t.RunInPlace(l.kernel.StageWith(unsafe.Pointer(tab), nil), dst, src, unsafe.Pointer(&tab.indices))
	return true
}

// indexByScale serves scales of 8 bits, which have a row for each code. It
// declines a tile with a NaN scale, or with blocks more than two groups wide.
func indexByScale(t *tile, tab *table) bool {
	codes, nan := simd.Slice[byte](t.Stored, t.Count), byte(t.scale.Format().MaxBits+1)
	switch {
	case t.Pitch > 2*groupLen || bytes.IndexByte(codes, nan) >= 0 || nan < 0x80 && bytes.IndexByte(codes, nan|0x80) >= 0:
		return false
	case t.Pitch == groupLen:
		convert(unsafe.Pointer(&tab.indices), dtype.U16, t.Stored, dtype.U8, t.Count)
	default:
		simd.RepeatCodes.Stage(nil).Run(unsafe.Pointer(&tab.indices), t.Stored, nil, nil, t.Count)
	}
	return true
}

// indexByBlock gives each block a row with its scale, which must be in the safe range.
func indexByBlock(t *tile, tab *table) bool {
	scales := t.readScales()
	for b, scale := range scales {
		if !isSafe(float64(scale)) {
			return false
		}
		tab.setFactor(b, scale)
	}
	if t.direction == encoding { // scales that were given do not keep the quotients finite
		t.findExtremes()
		for b, amax := range t.widen(&t.spare, &t.above) {
			if isModest := amax <= 0x1p30*float64(scales[b]); !isModest {
				return false
			}
		}
	}
	if held := &tab.blockIndices; held.pitch != t.Pitch || held.width < t.Width {
		held.pitch, held.width = t.Pitch, t.Width
		for g := range t.Width / groupLen {
			tab.indices[g] = uint16(g * groupLen / t.Pitch)
		}
	}
	return true
}

func (tab *table) setFactor(row int, factor float32) {
	bits := math.Float32bits(factor)
	tab.rows[row] = [4]uint32{bits, bits, bits, bits}
}

// everyScale returns the value of each code of an 8-bit scale, times the tensor's scale.
func (t *tile) everyScale() (scales [256]float64) {
	var codes [256]byte
	for i := range codes {
		codes[i] = byte(i)
	}
	convert(unsafe.Pointer(&scales), dtype.F64, unsafe.Pointer(&codes), t.scale, len(codes))
	for i := range scales {
		scales[i] *= float64(t.tensorScale)
	}
	return scales
}

func fillParams(t *tile, tab *table) {
	if encode, decode := cast.Float8Params(t.element); t.direction == decoding {
		*(*simd.DecodeParams)(unsafe.Pointer(tab)) = *decode
	} else {
		*(*simd.EncodeParams)(unsafe.Pointer(tab)) = *encode
	}
}

func fillPowers(t *tile, tab *table) {
	fillParams(t, tab)
	for code, scale := range t.everyScale() {
		if t.direction != decoding {
			scale = 1 / scale
		}
		tab.setFactor(code, float32(scale))
	}
}

func fillProducts(t *tile, tab *table) { t.fillMultiples(tab, t.codeBook, dtype.NearestEven) }

// fillThresholds stores the midpoints of the code book, above which a magnitude rounds
// up. Those below an even code are lowered slightly, so that a tie rounds up to it.
func fillThresholds(t *tile, tab *table) {
	var midpoints [8]float64
	for i := 1; i < len(midpoints); i++ {
		midpoints[i] = (t.codeBook[i-1] + t.codeBook[i]) / 2
		if i%2 == 0 {
			midpoints[i] *= 1 - 0x1p-40
		}
	}
	t.fillMultiples(tab, &midpoints, dtype.TowardZero)
}

// fillMultiples gives each scale its products with 8 numbers, in the values' dtype.
func (t *tile) fillMultiples(tab *table, numbers *[8]float64, rounding dtype.Option) {
	var products [256][8]float64
	for code, scale := range t.everyScale() {
		for i, x := range numbers {
			products[code][i] = x * scale
		}
	}
	p, _ := cast.Lookup(t.Views[loop.Values].DType(), dtype.F64, rounding)
	p.Convert(unsafe.Pointer(&tab.rows), unsafe.Pointer(&products), 256*8, false)
}
