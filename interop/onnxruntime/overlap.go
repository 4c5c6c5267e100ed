package onnxruntime

import (
	"cmp"
	"slices"

	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// reaches reports whether C uses any byte of a contiguous tensor. It overlooks
// the operand named past, if that has the very same elements.
func (o *operands) reaches(t *tensor.Tensor, past string) bool {
	return slices.ContainsFunc(o.list, func(op operand) bool {
		if op.passed == nil || !spansMeet(op.passed, t) {
			return false
		}
		a, b := (*view.View)(op.passed), (*view.View)(t)
		return op.port.Name != past || !a.Layout().SameShape(b.Layout()) || !planner.SameElements(a, b)
	})
}

func spansMeet(a, b *tensor.Tensor) bool {
	return a.Len() > 0 && b.Len() > 0 && planner.Overlap((*view.View)(a), (*view.View)(b))
}

// A stride is a distance in bits, which may be taken from 0 to most times.
type stride struct{ bits, most int64 }

// collide reports whether two tensors share a bit. Views may interleave, as columns do.
// They collide if steps up from the first bit of one, and down from the last bit of the other,
// can add up to the distance between those bits.
func collide(a, b *tensor.Tensor) bool {
	if !spansMeet(a, b) {
		return false
	}
	strides := make([]stride, 0, 16)
	var ends [2]int64
	slack := int64(a.DType().BitSize() + b.DType().BitSize() - 2) // the steps within two elements
	for i, v := range [...]*view.View{(*view.View)(a), (*view.View)(b)} {
		l, width := v.Layout(), int64(v.DType().BitSize())
		low, high := l.Span()
		p, bit := v.Address([...]int{low, high}[i])
		ends[i] = int64(uintptr(p))*8 + int64(bit)
		for axis, size := range l.Shape() {
			step := int64(l.Strides()[axis]) * width
			step = max(step, -step)
			if j := slices.IndexFunc(strides, func(s stride) bool { return s.bits == step }); j >= 0 {
				strides[j].most += int64(size - 1)
			} else if size > 1 && step > 0 {
				strides = append(strides, stride{step, int64(size - 1)})
			}
		}
	}
	slices.SortFunc(strides, func(x, y stride) int { return cmp.Compare(y.bits, x.bits) })
	return addsUp(strides, slack, ends[1]+int64(b.DType().BitSize()-1)-ends[0])
}

// addsUp reports whether strides, longest first, and up to slack single bits can make distance.
// For views of one array, the bounds leave only a choice or two for each stride.
func addsUp(strides []stride, slack, distance int64) bool {
	if distance < 0 || len(strides) == 0 {
		return distance >= 0 && distance <= slack
	}
	first, divisor, reach := strides[0], strides[0].bits, slack
	for _, s := range strides[1:] {
		reach += s.bits * s.most
		for rest := s.bits; rest != 0; {
			divisor, rest = rest, divisor%rest
		}
	}
	if distance%divisor > slack {
		return false
	}
	for n := min(first.most, distance/first.bits); n >= 0 && distance-n*first.bits <= reach; n-- {
		if addsUp(strides[1:], slack, distance-n*first.bits) {
			return true
		}
	}
	return false
}
