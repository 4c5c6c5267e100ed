package planner

import (
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Overlap reports whether the bytes that two non-empty views span intersect.
func Overlap(a, b *view.View) bool {
	aLow, aHigh := span(a)
	bLow, bHigh := span(b)
	return aLow < bHigh && bLow < aHigh
}

func span(v *view.View) (low, high uintptr) {
	first, last := v.Layout().Span()
	bits, base := uint64(v.DType().BitSize()), uintptr(v.Base())
	return base + uintptr(uint64(first)*bits/8), base + uintptr((uint64(last+1)*bits+7)/8)
}

// SameElements reports whether two views of one shape have the same bits at each index.
func SameElements(a, b *view.View) bool {
	aByte, aBit := a.Address(a.Layout().Offset())
	bByte, bBit := b.Address(b.Layout().Offset())
	if aByte != bByte || aBit != bBit || a.DType().BitSize() != b.DType().BitSize() {
		return false
	}
	for i, n := range a.Layout().Shape() {
		if n > 1 && a.Layout().Strides()[i] != b.Layout().Strides()[i] {
			return false
		}
	}
	return true
}

// throughTemporary has write fill a new row-major view like dst, and copies that to dst.
func throughTemporary(dst *view.View, write func(between *view.View) error) error {
	var between view.View
	between.Layout().Set(0, dst.Layout().Shape(), nil)
	block, err := between.AllocateTemporary(dst.DType())
	if err != nil {
		return err
	}
	defer block.Release()
	if err := write(&between); err != nil {
		return err
	}
	return Copy(dst, &between)
}
