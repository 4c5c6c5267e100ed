package stress

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const goroutines = 12

// weights is large enough for calls on it to start threads.
func weights() *tensor.Tensor {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, 384*512)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return must(must(tensor.FromSlice(values, 384, 512)).Cast(dtype.BF16))
}

type job func(x *tensor.Tensor) (*tensor.Tensor, error)

func transposing(next job) job {
	return func(x *tensor.Tensor) (*tensor.Tensor, error) {
		view, err := x.Transpose(0, 1)
		if err != nil {
			return nil, err
		}
		return next(view)
	}
}

func casting(dt dtype.DType) job {
	return func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.Cast(dt) }
}

func quantizing(s quant.Scheme) job {
	return func(x *tensor.Tensor) (*tensor.Tensor, error) {
		q, err := quant.Quantize(x, s)
		if err != nil {
			return nil, err
		}
		return q.Dequantize(dtype.BF16)
	}
}

var jobs = []job{
	casting(dtype.F32),
	casting(dtype.F6E2M3),
	transposing(casting(dtype.F8E4M3FN)),
	transposing(casting(dtype.I4)),
	quantizing(quant.MXFP4),
	quantizing(quant.NVFP4),
	transposing(quantizing(quant.Affine(dtype.U4, quant.PerAxis(0)))),
	func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Concat(1, x, x) },
	func(x *tensor.Tensor) (*tensor.Tensor, error) { return ops.Tanh(nil, x) },
	func(x *tensor.Tensor) (*tensor.Tensor, error) { return ops.FMA(nil, x, x, x) },
	func(x *tensor.Tensor) (*tensor.Tensor, error) { return ops.Sum(nil, x, 0) },
	func(x *tensor.Tensor) (*tensor.Tensor, error) { return ops.Softmax(nil, x, -1) },
	func(x *tensor.Tensor) (*tensor.Tensor, error) {
		_, indices, err := ops.TopK(nil, nil, x, -1, 5)
		return indices, err
	},
}

// alone runs every job on one thread. Other tests check those values; these check that company changes none.
func alone(x *tensor.Tensor) (results []*tensor.Tensor) {
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(1))
	for _, run := range jobs {
		results = append(results, must(run(x)))
	}
	return results
}

func together(work func(id int)) {
	var group sync.WaitGroup
	for id := range goroutines {
		group.Go(func() { work(id) })
	}
	group.Wait()
}

func expectSame(t *testing.T, got, want *tensor.Tensor) {
	t.Helper()
	if same, err := tensor.Identical(got, want); !same {
		t.Errorf("a %v result of shape %v differs (error: %v)", want.DType(), want.Shape(), err)
	}
}

func TestSharedTensor(t *testing.T) {
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(0))
	x := weights()
	var results [goroutines][]*tensor.Tensor
	// The crowd goes first, so that it also races to build the tables.
	together(func(id int) {
		for i, run := range jobs {
			tensor.SetMaxThreads((id + i) % 4)
			results[id] = append(results[id], must(run(x)))
		}
	})
	for i, want := range alone(x) {
		for _, got := range results {
			expectSame(t, got[i], want)
		}
	}
}

func TestWritersOfNeighboringColumns(t *testing.T) {
	for _, dt := range []dtype.DType{dtype.F32, dtype.F16, dtype.F8E5M2, dtype.F4E2M1} {
		const width = 42 // a whole number of bytes, but not of vectors
		x := must(weights().Narrow(1, 0, goroutines*width))
		dst := must(tensor.Zeros(dt, x.Shape()...))
		together(func(id int) {
			if err := tensor.Copy(must(dst.Narrow(1, id*width, width)), must(x.Narrow(1, id*width, width))); err != nil {
				t.Error(err)
			}
		})
		expectSame(t, dst, must(x.Cast(dt)))
	}
}

func TestSharedPool(t *testing.T) {
	var pool buffer.Pool
	together(func(id int) {
		for round := range 100 {
			n := 1000 + 700*(round%5)
			b := must(pool.Get(dtype.F16, n))
			x := must(tensor.FromBuffer(b, 0, []int{n}, nil))
			fresh := must(tensor.Stats(x))
			filling := tensor.Fill(x, id+1)
			filled := must(tensor.Stats(x))
			if err := errors.Join(filling, b.Close()); err != nil {
				t.Error(err)
			}
			if fresh.Min != 0 || fresh.Max != 0 || filled.Min != float64(id+1) || filled.Max != filled.Min {
				t.Errorf("goroutine %d saw another's values: %+v, then %+v", id, fresh, filled)
			}
			if err := tensor.Fill(x, -1); !errors.Is(err, tensor.ErrClosed) {
				t.Errorf("Fill after Close: %v", err)
			}
		}
	})
}

// Each call gives the right result or ErrClosed, whenever Close comes.
func TestCloseOfMappedFileInUse(t *testing.T) {
	x := weights()
	want := alone(x)
	for _, extension := range []string{".safetensors", ".onnx", ".tosa"} {
		path := filepath.Join(t.TempDir(), "weights"+extension)
		check(t, formats.Write(t.Context(), path, archive.Contents{Items: []archive.Item{archive.NewItem("x", x)}}))
		file := must(formats.Open(path))
		together(func(id int) {
			for round := 0; ; round++ {
				if id < 2 && round == 4 {
					if err := file.Close(); err != nil {
						t.Error(err)
					}
				}
				i := (id + round) % len(jobs)
				got, err := file.Tensor("x")
				if err == nil {
					got, err = jobs[i](got)
				}
				if err != nil {
					if !errors.Is(err, tensor.ErrClosed) {
						t.Errorf("%s, job %d: %v", extension, i, err)
						_ = file.Close() // The others stop only at Close.
					}
					return
				}
				expectSame(t, got, want[i])
			}
		})
	}
}
