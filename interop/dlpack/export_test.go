//go:build ((linux && !android) || darwin || windows) && (amd64 || arm64)

package dlpack

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func liveExports() (n int) {
	for range exports.Range {
		n++
	}
	return n
}

func address(x *tensor.Tensor) uintptr {
	v := (*view.View)(x)
	p, _ := v.Address(v.Layout().Offset())
	return uintptr(p)
}

func TestRandomViewsComeBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	data := buffer.Allocate[byte](1 << 14)
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	for _, dt := range dtype.All() {
		b := must(buffer.FromBlob(dt, data))
		for range 40 {
			lanes := 1
			shape, strides := make([]int, rng.IntN(4)), []int{}
			if len(shape) > 0 && rng.IntN(2) == 0 {
				lanes = 4 * (1 + rng.IntN(3))
			}
			for i := range shape {
				shape[i], strides = rng.IntN(5), append(strides, (rng.IntN(9)-4)*lanes)
			}
			if last := len(shape) - 1; lanes > 1 {
				shape[last], strides[last] = shape[last]*lanes, 1
			}
			x := must(tensor.FromBuffer(b, 500+4*rng.IntN(8), shape, strides))
			y, owner, err := Import(must(ExportLanes(x, lanes)))
			check(err)
			overlaps := (*view.View)(x).Layout().SelfOverlaps()
			if !must(tensor.Identical(x, y)) || x.Len() > 0 && address(x) != address(y) || y.ReadOnly() != overlaps {
				t.Fatalf("%v %v with strides %v in %d lanes came back as %v with strides %v", dt, shape, strides, lanes, y, y.Strides())
			}
			check(owner.Close())
		}
	}
	if n := liveExports(); n != 0 {
		t.Errorf("%d exports are live", n)
	}
}

func TestExportRefuses(t *testing.T) {
	nibbles := must(tensor.Zeros(dtype.F4E2M1, 4, 6))
	scope := tensor.NewScope()
	closed := scope.Use(nibbles)
	scope.Close()
	unowned := must(buffer.Wrap(dtype.U8, unsafe.Pointer(new(byte)), 1, nil))
	for name, c := range map[string]struct {
		x     *tensor.Tensor
		lanes int
		want  error
	}{
		"nil":           {nil, 1, tensor.ErrNil},
		"closed":        {closed, 1, tensor.ErrClosed},
		"inside a byte": {must(nibbles.Narrow(1, 1, 2)), 1, tensor.ErrMisaligned},
		"misaligned":    {must(tensor.FromBlob(dtype.F32, buffer.Allocate[byte](5)[1:], 1)), 1, tensor.ErrMisaligned},
		"no lanes":      {nibbles, 0, dtype.ErrInvalid},
		"ragged lanes":  {nibbles, 3, dtype.ErrInvalid},
		"many lanes":    {nibbles, 1 << 16, dtype.ErrInvalid},
		"short axis":    {nibbles, 4, tensor.ErrNoView},
		"transposed":    {must(nibbles.Transpose(0, 1)), 2, tensor.ErrNoView},
		"scalar":        {tensor.Scalar(1), 2, tensor.ErrNoView},
		"odd stride":    {must(must(tensor.Zeros(dtype.U4, 2, 3)).Narrow(1, 0, 2)), 2, tensor.ErrNoView},
		"no release":    {must(tensor.FromBuffer(unowned, 0, nil, nil)), 1, ErrNoRelease},
	} {
		if p, err := ExportLanes(c.x, c.lanes); p != nil || !errors.Is(err, c.want) || liveExports() != 0 {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestExportOutlivesClose(t *testing.T) {
	const n = 1 << 16
	want := must(tensor.Full(dtype.I32, 7, n))
	mapped := func() (*tensor.Tensor, func()) {
		path := filepath.Join(t.TempDir(), "x.safetensors")
		check(safetensors.Write(t.Context(), path, archive.Contents{Items: []archive.Item{archive.NewItem("x", want)}}))
		f := must(safetensors.Open(path))
		return must(f.Tensor("x")), func() { check(f.Close()) }
	}
	for name, open := range map[string]func() (*tensor.Tensor, func()){
		"scope": func() (*tensor.Tensor, func()) {
			s := tensor.NewScope()
			return must(s.Full(dtype.I32, 7, n)), s.Close
		},
		"pool": func() (*tensor.Tensor, func()) {
			b := must(new(buffer.Pool).Get(dtype.I32, n))
			x := must(tensor.FromBuffer(b, 0, []int{n}, nil))
			check(tensor.Fill(x, 7))
			return x, func() { check(b.Close()) }
		},
		"file": mapped,
		"file in a scope": func() (*tensor.Tensor, func()) {
			x, end := mapped()
			return tensor.NewScope().Use(x), end
		},
	} {
		x, end := open()
		p := must(Export(x))
		end()
		end()
		if _, err := Export(x); !errors.Is(err, tensor.ErrClosed) {
			t.Errorf("%s: after Close, got %v", name, err)
		}
		runtime.GC()
		next := tensor.NewScope()
		must(next.Full(dtype.I32, 9, n)) // This would reuse a block that was freed.
		y, owner, err := Import(p)
		check(err)
		if !must(tensor.Identical(y, want)) {
			t.Errorf("%s: the memory changed", name)
		}
		next.Close()
		var wg sync.WaitGroup
		wg.Go(end)
		check(owner.Close())
		wg.Wait()
	}
}

func TestDeleterHandsAScopesBlocksBack(t *testing.T) {
	// The free lists may drop a block, so one reuse is proof enough.
	for range 50 {
		s := tensor.NewScope()
		x := must(s.Zeros(dtype.U8, 5000))
		p := must(Export(x))
		s.Close()
		check(Delete(p))
		s = tensor.NewScope()
		reused := address(must(s.Zeros(dtype.U8, 5000))) == address(x)
		s.Close()
		if reused {
			return
		}
	}
	t.Error("no block was used again")
}

func TestExportKeepsWhatAScopeAdopted(t *testing.T) {
	s, freed := tensor.NewScope(), 0
	x := must(s.Zeros(dtype.U8, 1))
	view.ScopeOf((*view.View)(x)).Adopt(func() { freed++ })
	p := must(Export(x))
	s.Close()
	early := freed
	check(Delete(p))
	s.Close()
	if early != 0 || freed != 1 {
		t.Errorf("freed %d times before the deleter, and %d in all", early, freed)
	}
}

func TestReleaseRunsOnceAfterEveryExport(t *testing.T) {
	for range 200 {
		var released atomic.Int32
		b := must(buffer.Wrap(dtype.U8, unsafe.Pointer(new(byte)), 1, func() { released.Add(1) }))
		x := must(tensor.FromBuffer(b, 0, nil, nil))
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				if p, err := Export(x); err == nil {
					runtime.Gosched()
					if released.Load() != 0 {
						t.Error("released while exported")
					}
					check(Delete(p))
				}
			})
		}
		runtime.Gosched()
		check(b.Close())
		wg.Wait()
		if n := released.Load(); n != 1 {
			t.Fatalf("released %d times", n)
		}
	}
}

func TestUnusedStridesAreRowMajor(t *testing.T) {
	p := must(Export(must(must(tensor.Zeros(dtype.F32, 1, 3)).Flip(0))))
	if got := ints((*managedTensor)(p).strides, 2); !slices.Equal(got, []int{3, 1}) {
		t.Errorf("strides %v", got)
	}
	check(Delete(p))
}
