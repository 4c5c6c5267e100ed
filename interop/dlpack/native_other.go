//go:build !(((linux && !android) || darwin || windows) && (amd64 || arm64))

package dlpack

import (
	"errors"
	"fmt"
	"runtime"
)

func checkPlatform() error {
	return fmt.Errorf("%w on %s/%s: DLPack takes Linux, macOS or Windows, on amd64 or arm64",
		errors.ErrUnsupported, runtime.GOOS, runtime.GOARCH)
}

// Nothing reaches the rest.

func sharedDeleter() uintptr     { return 0 }
func callDeleter(*managedTensor) {}
