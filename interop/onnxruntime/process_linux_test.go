package onnxruntime

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// libc calls a function of the C library, found through ONNX Runtime's own dependencies.
func libc(t *testing.T, name string, args ...uintptr) uintptr {
	return callC(must(findSymbol(must(findLibrary(testenv.ONNXRuntime(t))), name)), args)
}

func TestCSeesThatTelemetryIsOff(t *testing.T) {
	c := load(t).caller()
	defer c.done()
	if got := goString(libc(t, "getenv", c.text("ORT_DISABLE_TELEMETRY"))); got != "1" {
		t.Errorf("the variable is %q", got)
	}
}

func TestFloatModeIsRestored(t *testing.T) {
	r := load(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := readFloatMode()
	meddle := Option{apply: func(*setup) error {
		libc(t, "fesetround", map[string]uintptr{"amd64": 0xC00, "arm64": 0xC00000}[runtime.GOARCH]) // FE_TOWARDZERO
		if readFloatMode() == before {
			t.Error("the mode did not change")
		}
		return nil
	}}
	s := must(r.OpenBytes(negation().Bytes(), meddle))
	defer s.Close()
	must(s.Run(t.Context(), tensors{"x": floats(1)}))
	if after := readFloatMode(); after != before {
		t.Errorf("the mode went from %#x to %#x", before, after)
	}
}

// hammer shares runs among 8 goroutines, which force collections and check each result.
func hammer(t *testing.T, s *Session, runs int) {
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			for i := range runs / 8 {
				v := float32(worker*runs + i)
				y, err := negateOnce(t.Context(), s, must(tensor.Full(dtype.F32, v, 1024)), i%4 == 0)
				if err != nil || must(tensor.At[float32](y, -1)) != -v {
					t.Errorf("-%v gave %v, %v", v, y, err)
					return
				}
				if i%100 == 0 {
					runtime.GC()
				}
			}
		})
	}
	group.Wait()
}

func negateOnce(ctx context.Context, s *Session, x *tensor.Tensor, bound bool) (*tensor.Tensor, error) {
	if !bound {
		outputs, err := s.Run(ctx, tensors{"x": x})
		return outputs["y"], err
	}
	y := must(x.Clone())
	b := must(s.Bind(tensors{"x": x}, tensors{"y": y}))
	defer b.Close()
	return y, b.Run(ctx)
}

func TestConcurrentRuns(t *testing.T) { hammer(t, open(t, negation()), 2000) }

func TestExhaustiveRunsLeaveMemoryFlat(t *testing.T) {
	if os.Getenv("TENSORBUF_EXHAUSTIVE") == "" {
		t.Skip("set TENSORBUF_EXHAUSTIVE to run")
	}
	s := open(t, negation())
	residentAfter := func(runs int) int {
		hammer(t, s, runs)
		debug.FreeOSMemory()
		var size, resident int
		must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &size, &resident))
		return resident * os.Getpagesize()
	}
	before, after := residentAfter(20_000), residentAfter(100_000)
	t.Logf("resident: %d KiB, then %d KiB", before>>10, after>>10)
	// The smallest block that malloc could leak in each run, 32 bytes, would add 3 MiB.
	if after-before > 2<<20 {
		t.Error("resident memory grew")
	}
}
