//go:build !android && (amd64 || arm64)

package dlpack

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestDeleterOnAThreadOfC(t *testing.T) {
	libc, err := purego.Dlopen("libc.so.6", purego.RTLD_NOW)
	if err != nil {
		t.Skip(err)
	}
	var create func(thread *uintptr, attributes, start uintptr, arg unsafe.Pointer) int32
	var join func(thread, result uintptr) int32
	purego.RegisterLibFunc(&create, libc, "pthread_create")
	purego.RegisterLibFunc(&join, libc, "pthread_join")

	var released atomic.Int32
	b := must(buffer.Wrap(dtype.U8, unsafe.Pointer(new([8]byte)), 8, func() { released.Add(1) }))
	p := must(Export(must(tensor.FromBuffer(b, 0, []int{8}, nil))))
	b.Close()
	var thread uintptr
	if create(&thread, 0, (*managedTensor)(p).deleter, p) != 0 || join(thread, 0) != 0 {
		t.Fatal("the thread did not run")
	}
	if released.Load() != 1 || liveExports() != 0 {
		t.Errorf("%d releases and %d live exports, want 1 and 0", released.Load(), liveExports())
	}
}

// TestExhaustivePeers runs testdata/peers.py inside a Go process. That is a child,
// because a process can start and end NumPy only once.
func TestExhaustivePeers(t *testing.T) {
	if os.Getenv("TENSORBUF_EXHAUSTIVE") == "" {
		t.Skip("set TENSORBUF_EXHAUSTIVE=1 to exchange tensors with NumPy and PyTorch")
	}
	python := testenv.Torch(t)
	const libraryVariable = "TENSORBUF_TEST_LIBPYTHON"
	if library := os.Getenv(libraryVariable); library != "" {
		runPeers(t, python, library)
		return
	}
	const query = "import sysconfig as s; print(s.get_config_var('LIBDIR') + '/libpython' + s.get_config_var('LDVERSION') + '.so.1.0')"
	library := strings.TrimSpace(string(must(exec.CommandContext(t.Context(), python, "-c", query).Output())))
	child := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^TestExhaustivePeers$")
	// PyTorch finds MKL by the search path in Python's own executable, which ours lacks.
	child.Env = append(os.Environ(), libraryVariable+"="+library, "LD_LIBRARY_PATH="+filepath.Dir(library))
	output, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "all exchanged") {
		t.Fatalf("%v\n%s", err, output)
	}
}

func runPeers(t *testing.T, python, library string) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var pythonMain func(argc int32, argv []*byte) int32
	purego.RegisterLibFunc(&pythonMain, must(purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)), "Py_BytesMain")

	var s server
	serve := purego.NewCallback(s.serve)
	var argv []*byte
	for _, arg := range []string{python, "-I", filepath.Join("testdata", "peers.py"), fmt.Sprint(serve)} {
		argv = append(argv, &append([]byte(arg), 0)[0])
	}
	if status := pythonMain(int32(len(argv)), append(argv, nil)); status != 0 {
		t.Fatalf("Python ended with status %d", status)
	}
}

// server does what the script asks to one tensor at a time.
type server struct {
	tensor *tensor.Tensor
	owner  io.Closer
}

type request struct {
	Do             string
	DType          dtype.DType
	Values         []float64
	Shape, Strides []int
	Offset, Lanes  int
	ReadOnly       bool
}

type reply struct {
	Error            string
	DType            string
	Values           []float64
	Shape, Strides   []int
	Address, Managed uintptr
	ReadOnly         bool
	Exports          int
	Heap             uint64
}

// serve reads a request from text, and writes the reply over it.
func (s *server) serve(text *[1 << 16]byte, n int, managed unsafe.Pointer) int {
	var r request
	var out reply
	err := json.Unmarshal(text[:n], &r)
	if err == nil {
		out, err = s.answer(r, managed)
	}
	if err != nil {
		out.Error = err.Error()
	}
	return copy(text[:], must(json.Marshal(out)))
}

func (s *server) answer(r request, managed unsafe.Pointer) (out reply, err error) {
	switch r.Do {
	case "make":
		s.make(r)
	case "export":
		managed, err = ExportLanes(s.tensor, r.Lanes)
		out.Managed = uintptr(managed)
	case "import":
		s.tensor, s.owner, err = Import(managed)
	case "fill":
		err = tensor.Fill(s.tensor, r.Values[0])
	case "close":
		err = s.owner.Close()
	case "read":
		return s.read()
	case "collect":
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		out.Exports, out.Heap = liveExports(), stats.HeapAlloc
	}
	return out, err
}

// make builds a view of the request's values, or of zeros, in Go's heap or in a pool.
func (s *server) make(r request) {
	var b *buffer.Buffer
	if r.Values == nil {
		b = must(buffer.New(r.DType, must(tensor.Scalar(0).BroadcastTo(r.Shape...)).Len()))
	} else {
		b = must(new(buffer.Pool).Get(r.DType, len(r.Values)))
		flat := must(tensor.FromBuffer(b, 0, []int{b.Len()}, nil))
		check(tensor.Copy(flat, must(tensor.FromSlice(r.Values, b.Len()))))
	}
	if r.ReadOnly {
		b = must(buffer.WrapReadOnly(r.DType, view.Pointer(must(b.Bytes())), b.Len(), func() {}))
	}
	s.tensor, s.owner = must(tensor.FromBuffer(b, r.Offset, r.Shape, r.Strides)), b
}

func (s *server) read() (reply, error) {
	x := s.tensor
	out := reply{DType: x.DType().String(), Shape: x.Shape(), Strides: x.Strides(), ReadOnly: x.ReadOnly(), Address: address(x)}
	values, err := tensor.ToSlice[complex128](x)
	for _, value := range values {
		out.Values = append(out.Values, real(value))
	}
	return out, err
}
