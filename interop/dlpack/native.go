//go:build ((linux && !android) || darwin || windows) && (amd64 || arm64)

package dlpack

import (
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

func checkPlatform() error { return nil }

// sharedDeleter returns the C function that ends any export. A process can make
// only so many callbacks, and never frees one. Windows requires that they have a result.
var sharedDeleter = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(address uintptr) uintptr {
		endExport(address)
		return 0
	})
})

func callDeleter(m *managedTensor) { purego.SyscallN(m.deleter, uintptr(unsafe.Pointer(m))) }
