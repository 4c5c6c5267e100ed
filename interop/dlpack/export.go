package dlpack

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Export returns a managed tensor that shares t's memory. Its consumer must call
// the deleter once, from any thread; if none takes it, call [Delete].
//
// The memory stays valid until then, even if t's scope, buffer or file is closed
// first. That Close does not wait, and the deleter releases the memory in its place.
//
// The read-only flag is set if t refuses writes, as a mapped file or a broadcast view does.
func Export(t *tensor.Tensor) (unsafe.Pointer, error) { return ExportLanes(t, 1) }

// ExportLanes is [Export] with each run of lanes elements along the last axis as one
// vector, which makes that axis shorter. PyTorch's float4_e2m1fn_x2 is F4E2M1 in 2 lanes.
func ExportLanes(t *tensor.Tensor, lanes int) (unsafe.Pointer, error) {
	if err := checkPlatform(); err != nil {
		return nil, err
	}
	v := (*view.View)(t)
	if err := v.Check(); err != nil {
		return nil, err
	}
	m, err := describe(v, lanes)
	if err != nil {
		return nil, fmt.Errorf("exporting %s to DLPack: %w", v.Describe(), err)
	}
	loan, err := v.Lifetime().Lend()
	if err != nil {
		return nil, fmt.Errorf("exporting %s to DLPack: %w", v.Describe(), err)
	}
	// C may keep a Go pointer only if it is pinned, as is each pointer that it leads to.
	e := &export{loan: loan}
	e.pins.Pin(m)
	e.pins.Pin(m.data)
	e.pins.Pin(m.shape)
	e.pins.Pin(m.strides)
	m.deleter = sharedDeleter()
	exports.Store(uintptr(unsafe.Pointer(m)), e)
	return unsafe.Pointer(m), nil
}

// export is what keeps a managed tensor valid.
type export struct {
	pins runtime.Pinner
	loan memory.Loan
}

// exports has each live *export, by the address of its managed tensor.
var exports sync.Map

func endExport(address uintptr) {
	if value, ok := exports.LoadAndDelete(address); ok {
		e := value.(*export)
		e.pins.Unpin()
		e.loan.Return()
	}
}

// describe returns v as a managed tensor that has no deleter yet.
func describe(v *view.View, lanes int) (*managedTensor, error) {
	dt := v.DType()
	code, ok := codes[dt]
	if !ok {
		return nil, fmt.Errorf("%w: DLPack has no code for %v", dtype.ErrElementType, dt)
	}
	if err := checkLanes(dt, lanes); err != nil {
		return nil, err
	}
	data, err := firstElement(v)
	if err != nil {
		return nil, err
	}
	axes, err := countVectors(v.Layout(), lanes)
	if err != nil {
		return nil, err
	}
	rank := v.Layout().Rank()
	m := &managedTensor{major: majorVersion, minor: minorVersion}
	m.data, m.deviceType, m.ndim = data, deviceCPU, int32(rank)
	m.dataType = dataType{code: code, bits: uint8(dt.BitSize()), lanes: uint16(lanes)}
	m.shape, m.strides = &axes[0], &axes[rank]
	if v.CheckWritable() != nil {
		m.flags = flagReadOnly
	}
	return m, nil
}

// firstElement returns the address of v's first element, or nil if it has none.
// That goes in data, with no byte offset, which not every consumer heeds.
func firstElement(v *view.View) (unsafe.Pointer, error) {
	if v.Layout().Len() == 0 {
		return nil, nil
	}
	p, bit := v.Address(v.Layout().Offset())
	if bit != 0 {
		return nil, fmt.Errorf("%w: the view starts at bit %d of a byte; call Clone first", tensor.ErrMisaligned, bit)
	}
	// Consumers read through typed pointers, which C requires to be aligned.
	if size := v.DType().Real().BitSize() / 8; size > 1 && uintptr(p)%uintptr(size) != 0 {
		return nil, fmt.Errorf("%w: %p is not a multiple of %d; call Clone first", tensor.ErrMisaligned, p, size)
	}
	return p, nil
}

// countVectors returns l's shape and then its strides, in vectors. The spare value at the end
// gives even a scalar two arrays to point at.
func countVectors(l *layout.Layout, lanes int) ([]int64, error) {
	rank := l.Rank()
	if rank == 0 && lanes > 1 {
		return nil, errLanes(l, lanes)
	}
	axes := make([]int64, 2*rank+1)
	rowMajor := 1
	for i := rank - 1; i >= 0; i-- {
		size, stride := l.Shape()[i], l.Strides()[i]
		if size == 1 || l.Len() == 0 {
			stride = rowMajor // Ours may be anything here, and PyTorch cannot take a negative one.
		}
		rowMajor *= max(size, 1)
		switch {
		case lanes > 1 && i == rank-1:
			if size%lanes != 0 || stride != 1 {
				return nil, errLanes(l, lanes)
			}
			size /= lanes
		case stride%lanes != 0 && l.Len() > 0:
			return nil, errLanes(l, lanes)
		default:
			stride /= lanes
		}
		axes[i], axes[rank+i] = int64(size), int64(stride)
	}
	return axes, nil
}

func errLanes(l *layout.Layout, lanes int) error {
	return fmt.Errorf("%w: %d lanes must divide a contiguous last axis and the other strides, but the strides are %v",
		tensor.ErrNoView, lanes, l.Strides())
}
