package tensor_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// faultHasAddress writes to a page that faults, in plain Go.
func faultHasAddress(page []byte) (has bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _, has = recover().(interface{ Addr() uintptr }) }()
	page[0] = 1
	return false
}

func TestMappedFileCutShort(t *testing.T) {
	for _, size := range []int{4096, 4 << 20} { // The second is large enough for threads.
		file := must(os.Create(filepath.Join(t.TempDir(), "weights")))
		defer file.Close()
		// The file is empty, so every page of the mapping lies past its end.
		mapping := must(unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
		if !faultHasAddress(mapping) {
			t.Skip("this system, like QEMU's user mode, reports a bus error as a nil dereference")
		}
		b, x := wrapped(mapping, func() {
			if err := unix.Munmap(mapping); err != nil {
				t.Error(err)
			}
		})
		for i, err := range memoryCalls(x) {
			if !errors.Is(err, tensor.ErrFault) {
				t.Errorf("call %d on %d bytes: got %v", i, size, err)
			}
		}
		if text := x.String(); !strings.Contains(text, "memory fault") {
			t.Errorf("it prints as %s", text)
		}
		b.Close()
	}
}
