package expr

import (
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
)

// Permute is [tensor.Tensor.Permute].
func (e Expr) Permute(axes ...int) Expr {
	axes = slices.Clone(axes)
	return Expr{e.node.View("Permute", func(dst, src *layout.Layout) error { return dst.Permute(src, axes) })}
}

// Transpose is [tensor.Tensor.Transpose].
func (e Expr) Transpose(a, b int) Expr {
	return Expr{e.node.View("Transpose", func(dst, src *layout.Layout) error { return dst.Transpose(src, a, b) })}
}

// Slice is [tensor.Tensor.Slice].
func (e Expr) Slice(axis, start, stop, step int) Expr {
	return Expr{e.node.View("Slice", func(dst, src *layout.Layout) error { return dst.Slice(src, axis, start, stop, step) })}
}

// Narrow is [tensor.Tensor.Narrow].
func (e Expr) Narrow(axis, start, length int) Expr {
	return Expr{e.node.View("Narrow", func(dst, src *layout.Layout) error { return dst.Narrow(src, axis, start, length) })}
}

// Select is [tensor.Tensor.Select].
func (e Expr) Select(axis, index int) Expr {
	return Expr{e.node.View("Select", func(dst, src *layout.Layout) error { return dst.Select(src, axis, index) })}
}

// Flip is [tensor.Tensor.Flip].
func (e Expr) Flip(axes ...int) Expr {
	axes = slices.Clone(axes)
	return Expr{e.node.View("Flip", func(dst, src *layout.Layout) error { return dst.Flip(src, axes) })}
}

// Squeeze is [tensor.Tensor.Squeeze].
func (e Expr) Squeeze(axes ...int) Expr {
	axes = slices.Clone(axes)
	return Expr{e.node.View("Squeeze", func(dst, src *layout.Layout) error { return dst.Squeeze(src, axes) })}
}

// Unsqueeze is [tensor.Tensor.Unsqueeze].
func (e Expr) Unsqueeze(axis int) Expr {
	return Expr{e.node.View("Unsqueeze", func(dst, src *layout.Layout) error { return dst.Unsqueeze(src, axis) })}
}

// BroadcastTo is [tensor.Tensor.BroadcastTo].
func (e Expr) BroadcastTo(shape ...int) Expr {
	shape = slices.Clone(shape)
	return Expr{e.node.View("BroadcastTo", func(dst, src *layout.Layout) error { return dst.BroadcastTo(src, shape) })}
}

// Reshape is [tensor.Tensor.Reshape].
func (e Expr) Reshape(shape ...int) Expr { return Expr{e.node.Reshape(shape)} }

// Flatten is Reshape(-1).
func (e Expr) Flatten() Expr { return e.Reshape(-1) }

// Bitcast is [tensor.Tensor.Bitcast].
func (e Expr) Bitcast(dt dtype.DType) Expr { return Expr{e.node.Bitcast(dt)} }
