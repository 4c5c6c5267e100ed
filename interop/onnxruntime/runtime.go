// Package onnxruntime runs ONNX models on tensors, through the C API of ONNX
// Runtime 1.17 or later. It needs no cgo. It is written for Linux, macOS and Windows,
// on amd64 and arm64, and tested only on linux/amd64. Elsewhere it builds, and [Load] fails.
//
// The runtime reads a contiguous, aligned input in place. Any other view is
// packed first. [Session.Run] returns new tensors of whatever shapes the model
// produces; a [Binding] has the runtime write into tensors of yours.
// [Session.RunValues] also takes and returns strings, sequences and maps.
//
// Nothing is cast on the way: a tensor must have the dtype that the model declares.
package onnxruntime

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// The causes of failure, for errors.Is. A tensor of the wrong shape gives
// tensor.ErrShape, one of the wrong dtype gives dtype.ErrElementType, and a
// canceled run gives the context's error.
var (
	// ErrLibrary reports a library that is missing, too old, or not ONNX Runtime.
	ErrLibrary = errors.New("cannot load ONNX Runtime")
	// ErrModel reports a model that cannot be opened with the given options.
	ErrModel = errors.New("cannot open model")
	// ErrName reports an input or output that is missing, or that the model lacks.
	ErrName = errors.New("missing or unknown name")
	// ErrRun reports a failure inside the runtime, in its own words.
	ErrRun = errors.New("run failed")
	// ErrClosed reports a use of a Session or Binding after its Close.
	ErrClosed = errors.New("session or binding is closed")
)

// Runtime is a loaded library. It is safe for concurrent use, and stays loaded
// until the process ends.
type Runtime struct {
	version string
	minor   int // of version
	library uintptr
	api     []uintptr // the library's table of functions, as far as it is used

	env, allocator, cpuMemory uintptr

	// The number that creates a tensor of each dtype that the library has.
	creationCodes map[dtype.DType]uintptr
	callers       sync.Pool
}

// loaded holds one Runtime for each library handle.
var loaded struct {
	sync.Mutex
	runtimes map[uintptr]*Runtime
}

// Load loads the ONNX Runtime shared library. An empty path stands for the
// variable ONNXRUNTIME_LIB or, if that is empty too, the system's own search.
// On Windows that search leaves out the system's folder, whose copy is old.
// Loading a library again returns the same Runtime.
//
// Load turns the library's telemetry off, for which it also sets
// ORT_DISABLE_TELEMETRY in the environment. It silences the library's log,
// since failures come back as errors; [WithLogger] gives a session one.
func Load(libraryPath string) (*Runtime, error) {
	loaded.Lock()
	defer loaded.Unlock()
	// Both the library's initializers and its environment run foreign code.
	defer saveFloatMode().restore()

	// Some builds send telemetry as they start, before any call could forbid it.
	if err := os.Setenv("ORT_DISABLE_TELEMETRY", "1"); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLibrary, err)
	}
	handle, err := findLibrary(cmp.Or(libraryPath, os.Getenv("ONNXRUNTIME_LIB")))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLibrary, err)
	}
	if r := loaded.runtimes[handle]; r != nil {
		return r, nil
	}
	r := new(Runtime)
	if err := r.start(handle); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLibrary, err)
	}
	if loaded.runtimes == nil {
		loaded.runtimes = map[uintptr]*Runtime{}
	}
	loaded.runtimes[handle] = r
	return r, nil
}

// Version returns the library's version, such as "1.30.0".
func (r *Runtime) Version() string { return r.version }

// readAPI finds the version and the table of functions.
func (r *Runtime) readAPI(handle uintptr) error {
	getAPIBase, err := findSymbol(handle, "OrtGetApiBase")
	if err != nil {
		return fmt.Errorf("the file is some other library: %w", err)
	}
	base := (*struct{ getAPI, getVersionString uintptr })(foreign(callC(getAPIBase, nil)))
	r.version = goString(callC(base.getVersionString, nil))

	// Asking for an API that the library lacks would make it print a complaint.
	var major, minor int
	if _, err := fmt.Sscanf(r.version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("version %q: %w", r.version, err)
	}
	r.library, r.minor = handle, minor
	version, last := uintptr(oldestAPI), lastOfOldestAPI
	if major > 1 || minor >= shapeReferenceAPI {
		version, last = shapeReferenceAPI, getShapeReference
	} else if minor >= adapterAPI {
		version, last = adapterAPI, addAdapter
	} else if minor < oldestAPI {
		return fmt.Errorf("version %s is older than 1.%d", r.version, oldestAPI)
	}
	table := callC(base.getAPI, []uintptr{version})
	if table == 0 {
		return fmt.Errorf("version %s lacks version %d of the C API", r.version, version)
	}
	r.api = foreignSlice[uintptr](table, int(last)+1)
	return nil
}

// start makes what all sessions share.
func (r *Runtime) start(handle uintptr) (err error) {
	if err := r.readAPI(handle); err != nil {
		return err
	}
	c := r.caller()
	defer c.done()
	if r.env, err = c.get(createEnv, logFatalOnly, c.text("tensorbuf")); err != nil {
		return err
	}
	if err := c.try(disableTelemetry, r.env); err != nil {
		return err
	}
	if r.allocator, err = c.get(getDefaultAllocator); err != nil {
		return err
	}
	if r.cpuMemory, err = c.get(createCPUMemoryInfo, deviceAllocator, defaultMemory); err != nil {
		return err
	}
	r.creationCodes = c.probeCreationCodes()
	return nil
}
