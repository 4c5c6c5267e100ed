// Package dlpack shares tensors with PyTorch, NumPy and other libraries in the same
// process, with no copy. It speaks DLPack 1.x: each unsafe.Pointer here is the
// address of a DLManagedTensorVersioned.
//
// It needs no cgo, and works on Linux, macOS and Windows, on amd64 and arm64.
// Elsewhere, every call returns an error that wraps [errors.ErrUnsupported].
package dlpack

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The causes of failure, for errors.Is, beside those of packages tensor and dtype.
var (
	// ErrVersion reports a major version of DLPack other than 1.
	ErrVersion = errors.New("unsupported DLPack version")
	// ErrDevice reports memory on another device, such as a GPU.
	ErrDevice = errors.New("not host memory")
	// ErrNoRelease reports the export of memory that buffer.Wrap was given no release function for.
	ErrNoRelease = memory.ErrNoRelease
)

// Delete calls the deleter of a managed tensor that you own, such as one from
// [Export] that no consumer took. The pointer must not be used again.
func Delete(managed unsafe.Pointer) error {
	m, err := managedAt(managed)
	if err == nil {
		m.delete()
	}
	return err
}

func managedAt(p unsafe.Pointer) (*managedTensor, error) {
	if err := checkPlatform(); err != nil {
		return nil, err
	}
	if p == nil {
		return nil, fmt.Errorf("%w: the DLPack tensor", tensor.ErrNil)
	}
	return (*managedTensor)(p), nil
}

func (m *managedTensor) delete() {
	if m.deleter != 0 {
		callDeleter(m)
	}
}
