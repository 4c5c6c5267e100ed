//go:build !race

// The race detector makes sync.Pool drop items, which would count as allocations.

package tensor_test

import (
	"encoding/binary"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var kept *tensor.Tensor

// viewCalls returns the calls that share memory.
func viewCalls() map[string]func() (*tensor.Tensor, error) {
	bits := make([]uint16, 120)
	x := must(tensor.FromBlob(dtype.F16, bits, 2, 3, 1, 1, 20))
	flipped := must(x.Flip(0))
	return map[string]func() (*tensor.Tensor, error){
		"FromBlob":    func() (*tensor.Tensor, error) { return tensor.FromBlob(dtype.F16, bits, 6, 20) },
		"FromSlice":   func() (*tensor.Tensor, error) { return tensor.FromSlice(bits, 6, -1) },
		"Reshape":     func() (*tensor.Tensor, error) { return x.Reshape(6, -1) },
		"View":        func() (*tensor.Tensor, error) { return flipped.View(2, 60) },
		"Flatten":     x.Flatten,
		"Permute":     func() (*tensor.Tensor, error) { return x.Permute(4, 0, 1, 2, 3) },
		"Transpose":   func() (*tensor.Tensor, error) { return x.Transpose(0, 1) },
		"Slice":       func() (*tensor.Tensor, error) { return x.Slice(4, 1, -1, 2) },
		"Narrow":      func() (*tensor.Tensor, error) { return x.Narrow(4, 1, 2) },
		"Select":      func() (*tensor.Tensor, error) { return x.Select(1, 2) },
		"Flip":        func() (*tensor.Tensor, error) { return x.Flip(0, 1) },
		"Squeeze":     func() (*tensor.Tensor, error) { return x.Squeeze(2) },
		"Unsqueeze":   func() (*tensor.Tensor, error) { return x.Unsqueeze(0) },
		"BroadcastTo": func() (*tensor.Tensor, error) { return x.BroadcastTo(9, 2, 3, 4, 5, 20) },
		"Bitcast":     func() (*tensor.Tensor, error) { return x.Bitcast(dtype.U8) },
	}
}

func TestViewsAllocateOnce(t *testing.T) {
	for name, call := range viewCalls() {
		if n := testing.AllocsPerRun(20, func() { kept = must(call()) }); n > 1 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
	x := must(tensor.Zeros(dtype.F16, 8))
	if n := testing.AllocsPerRun(20, func() { kept = must(x.Split(0, 2, 2, 2, 2))[0] }); n > 2 {
		t.Errorf("Split allocates %v times for four views", n)
	}
}

func TestIntoFormsAllocateNothing(t *testing.T) {
	src, dst := must(tensor.Ones(dtype.F32, 8, 8)), must(tensor.Zeros(dtype.F16, 8, 8))
	row, columns := must(src.Select(0, 0)), must(dst.Transpose(0, 1))
	_, foreign := wrapped(make([]byte, 8), nil)
	values, raw := make([]float32, 64), make([]byte, 0, 128)
	for name, call := range map[string]func() error{
		"Copy":           func() error { return tensor.Copy(dst, src, dtype.TowardZero) },
		"Copy broadcast": func() error { return tensor.Copy(columns, row) },
		"Copy wrapped":   func() error { return tensor.Copy(dst, foreign) },
		"CopyToSlice":    func() error { return tensor.CopyToSlice(values, columns) },
		"AppendBytes":    func() error { return errorOf(columns.AppendBytes(raw, binary.BigEndian)) },
		"Fill":           func() error { return tensor.Fill(dst, 2.5) },
		"Set":            func() error { return tensor.Set(columns, 2.5, 1, 2) },
		"At":             func() error { return errorOf(tensor.At[float32](dst, 1, 2)) },
		"Data":           func() error { return errorOf(tensor.Data[uint16](dst)) },
		"Equal":          func() error { return errorOf(tensor.Equal(dst, columns)) },
	} {
		if n := testing.AllocsPerRun(20, func() { must(0, call()) }); n > 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

func TestLocalViewsAllocateNothing(t *testing.T) {
	if testing.CoverMode() != "" {
		t.Skip("coverage counters stop the wrappers from inlining")
	}
	x, dst := must(tensor.Zeros(dtype.F16, 8, 8)), must(tensor.Zeros(dtype.F32, 8, 4))
	n := testing.AllocsPerRun(20, func() {
		top := tensor.Must(tensor.Must(x.Slice(0, 0, 4, 1)).Reshape(8, 4))
		bottom := tensor.Must(tensor.Must(x.Narrow(0, 4, 4)).Permute(1, 0))
		must(0, tensor.Copy(dst, top))
		must(0, tensor.Copy(dst, bottom))
	})
	if n > 0 {
		t.Errorf("local views allocate %v times", n)
	}
}

func BenchmarkViews(b *testing.B) {
	for name, call := range viewCalls() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				kept, _ = call()
			}
		})
	}
}

func BenchmarkSmallCopy(b *testing.B) {
	src, dst := must(tensor.Ones(dtype.F32, 4, 4)), must(tensor.Zeros(dtype.F16, 4, 4))
	for b.Loop() {
		must(0, tensor.Copy(dst, src))
	}
}
