//go:build ((linux && !android) || darwin || windows) && (amd64 || arm64)

package dlpack

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var (
	deletions atomic.Int32
	// countingDeleter also spoils the data, so that a late read shows.
	countingDeleter = purego.NewCallback(func(m *managedTensor) uintptr {
		if m.data != nil {
			*(*[8]byte)(m.data) = [8]byte{}
		}
		deletions.Add(1)
		return 0
	})
)

// foreign returns a U8 tensor of shape [2 2] with null strides, as edit leaves it. Its nibbles count from 0.
func foreign(edit func(m *managedTensor)) unsafe.Pointer {
	m := &managedTensor{major: 1, deleter: countingDeleter}
	m.data = unsafe.Pointer(&[8]byte{0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE})
	m.deviceType, m.ndim, m.shape = 1, 2, array(2, 2)
	m.setType(1, 8, 1)
	edit(m)
	deletions.Store(0)
	return unsafe.Pointer(m)
}

func array(values ...int64) *int64 { return &values[0] }

func (m *managedTensor) setType(code, bits uint8, lanes uint16) {
	m.dataType = dataType{code: code, bits: bits, lanes: lanes}
}

func TestImport(t *testing.T) {
	type m = managedTensor
	square, plain := []int{2, 2}, []float64{0x10, 0x32, 0x54, 0x76}
	for name, c := range map[string]struct {
		edit   func(*m)
		shape  []int
		values []float64
	}{
		"null strides":  {func(*m) {}, square, plain},
		"newer minor":   {func(m *m) { m.minor, m.flags = 99, 2 }, square, plain},
		"pinned":        {func(m *m) { m.deviceType = 3 }, square, plain},
		"padded bytes":  {func(m *m) { m.flags = 4 }, square, plain},
		"byte offset":   {func(m *m) { m.byteOffset, m.strides = 4, array(-4, 1) }, square, []float64{0x98, 0xBA, 0x10, 0x32}},
		"scalar":        {func(m *m) { m.ndim, m.shape = 0, nil }, nil, plain[:1]},
		"empty":         {func(m *m) { m.data, m.shape, m.strides = nil, array(0, 2), array(math.MinInt64, 9) }, []int{0, 2}, nil},
		"unused stride": {func(m *m) { m.shape, m.strides = array(1, 2), array(math.MinInt64, 1) }, []int{1, 2}, plain[:2]},
		"packed":        {func(m *m) { m.setType(1, 4, 1) }, square, []float64{0, 1, 2, 3}},
		"backward":      {func(m *m) { m.setType(1, 4, 1); m.byteOffset, m.strides = 2, array(-2, -1) }, square, []float64{4, 3, 2, 1}},
		"padded":        {func(m *m) { m.setType(17, 4, 1); m.flags = 4 }, square, []float64{0, 1, 2, 4}},
		"lanes":         {func(m *m) { m.setType(1, 4, 2); m.strides = array(4, 1) }, []int{2, 4}, []float64{0, 1, 2, 3, 8, 9, 10, 11}},
		"one vector":    {func(m *m) { m.setType(1, 8, 4); m.ndim = 0 }, []int{4}, plain},
		// The first four 6-bit codes are 0x10, 0x08, 0x03 and 0x15.
		"e2m3": {func(m *m) { m.setType(15, 6, 1) }, square, []float64{2, 1, 0.375, 3.25}},
		"e3m2": {func(m *m) { m.setType(16, 6, 1) }, square, []float64{2, 0.5, 0.1875, 5}},
	} {
		x, owner, err := Import(foreign(c.edit))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if got := must(tensor.ToSlice[float64](x)); !slices.Equal(got, c.values) || !slices.Equal(x.Shape(), c.shape) {
			t.Errorf("%s: got %v of shape %v, want %v of shape %v", name, got, x.Shape(), c.values, c.shape)
		}
		check(owner.Close())
		if n := deletions.Load(); n != 1 {
			t.Errorf("%s: %d deletions", name, n)
		}
	}
}

func TestImportRefusesAndDeletes(t *testing.T) {
	type m = managedTensor
	for want, edits := range map[error][]func(*m){
		ErrVersion: {func(m *m) { m.major, m.ndim = 2, -1 }, func(m *m) { m.major = 0 }},
		ErrDevice:  {func(m *m) { m.deviceType = 2 }, func(m *m) { m.deviceType = 0 }},
		dtype.ErrInvalid: {
			func(m *m) { m.setType(7, 8, 1) },
			func(m *m) { m.setType(17, 8, 1) },
			func(m *m) { m.setType(2, 32, 0) },
			func(m *m) { m.setType(15, 6, 2) },
		},
		tensor.ErrNil: {func(m *m) { m.data = nil }},
		tensor.ErrNoView: {
			func(m *m) { m.setType(15, 6, 1); m.flags = 4 },
			func(m *m) { m.setType(17, 4, 2); m.flags = 4 },
			func(m *m) { m.setType(17, 4, 2); m.strides = array(1, 2) },
		},
		tensor.ErrShape: {
			func(m *m) { m.ndim = -1 },
			func(m *m) { m.ndim = 65 },
			func(m *m) { m.shape = nil },
			func(m *m) { m.shape = array(-1, 2) },
			func(m *m) { m.shape = array(1<<40, 1<<40) },
			func(m *m) { m.setType(1, 8, 4); m.shape = array(1, 1<<62) },
			func(m *m) { m.strides = array(math.MinInt64, 1) },
			func(m *m) { m.strides = array(math.MaxInt64, math.MaxInt64) },
			func(m *m) { m.strides = array(-1<<58, 1) },
			func(m *m) { m.byteOffset = math.MaxUint64 },
		},
	} {
		for i, edit := range edits {
			x, owner, err := Import(foreign(edit))
			if x != nil || owner != nil || !errors.Is(err, want) || deletions.Load() != 1 {
				t.Errorf("case %d of %q: got %v and %d deletions", i, want, err, deletions.Load())
			}
		}
	}
	if _, _, err := Import(nil); !errors.Is(err, tensor.ErrNil) || !errors.Is(Delete(nil), tensor.ErrNil) {
		t.Errorf("a nil pointer gave %v", err)
	}
}

func TestNullDeleter(t *testing.T) {
	_, owner, err := Import(foreign(func(m *managedTensor) { m.deleter = 0 }))
	check(errors.Join(err, owner.Close()))
}

func TestNoReadFollowsTheDeleter(t *testing.T) {
	for range 100 {
		x, owner, err := Import(foreign(func(*managedTensor) {}))
		check(err)
		var wg sync.WaitGroup
		wg.Go(func() { check(owner.Close()) })
		wg.Go(func() { check(owner.Close()) })
		for err == nil {
			var value uint8
			if value, err = tensor.At[uint8](x, 1, 1); err == nil && value != 0x76 {
				t.Fatalf("read %#x", value)
			}
		}
		wg.Wait()
		if !errors.Is(err, tensor.ErrClosed) || deletions.Load() != 1 {
			t.Fatalf("got %v and %d deletions", err, deletions.Load())
		}
	}
}
