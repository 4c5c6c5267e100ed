package onnxruntime

import "runtime"

// floatMode is a thread's floating-point control register. C code may set it to
// flush subnormals or to round another way, and Go never sets it back, so every
// goroutine that later ran on that thread would compute wrong results.
type floatMode uint64

// saveFloatMode keeps the goroutine on its thread until restore.
func saveFloatMode() floatMode {
	runtime.LockOSThread()
	return readFloatMode()
}

func (m floatMode) restore() {
	if readFloatMode() != m {
		writeFloatMode(m)
	}
	runtime.UnlockOSThread()
}
