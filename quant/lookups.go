package quant

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A table starts with what the kernels of a code book read through their parameters. Each
// group has an index into it, and the row has all that a kernel needs of the group's scale.
type table struct {
	_    [16]simd.Vector
	rows [256][4]uint32
	// A padded step reads indices beyond the tile's, so every one stays within rows.
	indices [maxGroups + 16]uint16
	// key says what the rows hold, so that the next tile or call may find them ready.
	key tableKey
}

type tableKey struct {
	direction              direction
	values, element, scale dtype.DType
	tensorScale            uint32
}

// pickLookup returns the kernel that takes 16-bit values to or from a code book under scales of 8 bits, or nil.
func (j *job) pickLookup(values dtype.DType) *simd.Kernel {
	switch {
	case j.codeBook == nil || j.scale.BitSize() != 8 || values.BitSize() != 16 || !isFinite(float64(j.tensorScale)) || !simd.Enabled():
		return nil
	case j.direction == quantizing:
		return &simd.RankNibbles
	case j.direction == decoding:
		return &simd.LookUpNibbles
	}
	return nil
}

// lookUp takes the tile from one operand to the other by the job's lookup. It declines blocks more than two groups wide.
func (t *tile) lookUp(dst, src loop.Role) bool {
	if t.lookup == nil || t.Pitch > 2*groupLen {
		return false
	}
	tab := &loop.Kept[tables](t.Iter, tableTile).table
	if key := (tableKey{t.direction, t.Views[loop.Values].DType(), t.element, t.scale, math.Float32bits(t.tensorScale)}); tab.key != key {
		if tab.key = key; t.direction == decoding {
			t.fillMultiples(tab, t.codeBook, dtype.NearestEven)
		} else {
			t.fillThresholds(tab)
		}
	}
	if t.Pitch == groupLen {
		convert(unsafe.Pointer(&tab.indices), dtype.U16, t.Stored, dtype.U8, t.Count)
	} else {
		simd.RepeatCodes.Stage(nil).Run(unsafe.Pointer(&tab.indices), t.Stored, nil, nil, t.Count)
	}
	t.RunInPlace(t.lookup.StageWith(unsafe.Pointer(tab), nil), dst, src, unsafe.Pointer(&tab.indices))
	codes, nan := simd.Slice[byte](t.Stored, t.Count), byte(t.scale.Format().MaxBits+1)
	if bytes.IndexByte(codes, nan) >= 0 || nan < 0x80 && bytes.IndexByte(codes, nan|0x80) >= 0 {
		t.fillNaNBlocks(dst)
	}
	return true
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

// fillThresholds stores the midpoints of the code book, above which a magnitude rounds
// up. Those below an even code are lowered slightly, so that a tie rounds up to it.
func (t *tile) fillThresholds(tab *table) {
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
