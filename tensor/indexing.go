package tensor

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// This file holds what the indexing calls share.

// resultOf allocates a row-major tensor with stale contents, in the scope of the operands.
func resultOf(dt dtype.DType, shape []int, operands ...*Tensor) (*Tensor, error) {
	return allocateIn(view.ScopeOf(viewsOf(operands)...), dt, shape)
}

// borrowRoom gives v a row-major shape, and stale memory that lasts until the block is released.
func borrowRoom(v *view.View, dt dtype.DType, shape ...int) (*memory.Block, error) {
	if err := v.Layout().SetRowMajor(shape); err != nil {
		return nil, err
	}
	return v.AllocateTemporary(dt)
}

// checkedAxis checks t, and returns the axis counted from the start.
func checkedAxis(t *Tensor, axis int) (int, error) {
	if err := t.view().Check(); err != nil {
		return 0, err
	}
	return t.layout().Axis(axis)
}

// shapeWith appends t's shape to room, with another size for one axis.
func shapeWith(room []int, t *Tensor, axis, size int) []int {
	room = append(room, t.layout().Shape()...)
	room[axis] = size
	return room
}

// respaced returns v with other entries along one axis: size of them, from entry first on, and step entries apart.
func respaced(v *view.View, axis, first, size, step int) (other view.View) {
	l := v.Layout()
	shape, strides := append(make([]int, 0, usualRank), l.Shape()...), append(make([]int, 0, usualRank), l.Strides()...)
	offset := l.Offset() + first*strides[axis]
	shape[axis], strides[axis] = size, step*strides[axis]
	other.Share(v)
	other.Layout().Set(offset, shape, strides)
	return other
}

func overlaps(a, b *Tensor) bool {
	return a.Len() > 0 && b.Len() > 0 && planner.Overlap(a.view(), b.view())
}

// apartFrom returns t, or a clone if writing dst could change it.
func apartFrom(dst, t *Tensor) (*Tensor, error) {
	if overlaps(dst, t) {
		return t.Clone()
	}
	return t, nil
}

// densely returns a part of an operand as dense elements of dt, in a scratch tile if need be.
func densely(it *loop.Iter, tile int, part *view.View, dt dtype.DType) unsafe.Pointer {
	if p := loop.InPlace(part, dt); p != nil {
		return p
	}
	return loop.Load(it.Scratch(tile), dt, part)
}

// asBools reads integers of one byte as Bool, which saves a cast: in both, any byte but 0 is true.
func asBools(v *view.View) view.View {
	if dt := v.DType(); dt == dtype.U8 || dt == dtype.I8 {
		return v.As(dtype.Bool)
	}
	return *v
}
