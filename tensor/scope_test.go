package tensor_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A scopedCall makes a contiguous tensor in s from an F32 matrix that is not in s.
type scopedCall func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error)

var scopedCalls = map[string]scopedCall{
	"Zeros": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return s.Zeros(dtype.U2, x.Shape()...)
	},
	"Full": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) { return s.Full(dtype.I4, 3, x.Len()) },
	"PadBatch": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		_, mask, err := s.PadBatch([][]int32{make([]int32, x.Len()), {1}}, 0, tensor.PadLeft)
		return mask, err
	},
	"Cast":        func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) { return s.Use(x).Cast(dtype.F16) },
	"packed Cast": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) { return s.Use(x).Cast(dtype.I4) },
	"Contiguous": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return s.Use(tensor.Must(x.Transpose(0, 1))).Contiguous()
	},
	"Reshape": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return s.Use(tensor.Must(x.Transpose(0, 1))).Reshape(-1)
	},
	"Concat": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Concat(1, x, s.Use(x)) },
	"Stack":  func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Stack(0, s.Use(x), x) },
	"Pad": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.Pad(s.Use(tensor.Must(x.Cast(dtype.U2))), []int{1, 2}, []int{1, 0}, 0)
	},
	"Take": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.Take(x, 0, s.Use(tensor.Must(tensor.FromSlice([]int64{1, 0, 1}, -1))))
	},
	"Add": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) { return ops.Add(nil, x, s.Use(x)) },
	"Sum": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) { return ops.Sum(nil, s.Use(x), 0) },
	"empty Sum": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.Sum(nil, s.Use(tensor.Must(x.Narrow(0, 0, 0))), 0)
	},
	"TopK": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		_, indices, err := ops.TopK(nil, nil, s.Use(x), 1, 2)
		return indices, err
	},
	"TakeAlong": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.TakeAlong(s.Use(x), 1, tensor.Must(tensor.Ones(dtype.I32, x.Shape()...)))
	},
	"NonZero": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.NonZero(s.Use(x))
	},
	"Compress": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.Compress(x, 0, s.Use(tensor.Must(tensor.Ones(dtype.Bool, x.Dim(0)))))
	},
	"PackBits": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.PackBits(s.Use(tensor.Must(x.Cast(dtype.Bool))), 0)
	},
	"UnpackBits": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.UnpackBits(s.Use(tensor.Must(x.Cast(dtype.U8))), 1, 11)
	},
	"CumSum": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.CumSum(nil, s.Use(x), 0)
	},
	"Sort": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		_, indices, err := ops.Sort(nil, nil, s.Use(x), 1, true)
		return indices, err
	},
	"Eval": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		return expr.Of(x).Sub(expr.Of(s.Use(x)).Sum(0)).Eval()
	},
	"Quantize": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		q, err := quant.Quantize(s.Use(x), quant.NVFP4)
		if err != nil {
			return nil, err
		}
		return q.Elements, nil
	},
	"Dequantize": func(s *tensor.Scope, x *tensor.Tensor) (*tensor.Tensor, error) {
		q, err := quant.Quantize(x, quant.NVFP4)
		if err != nil {
			return nil, err
		}
		q.Scales = s.Use(q.Scales)
		return q.Dequantize(dtype.BF16)
	},
}

func randomMatrix(rows, columns int) *tensor.Tensor {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(random.NormFloat64() * 3)
	}
	return tensor.Must(tensor.FromSlice(values, rows, columns))
}

func TestScopedResultsAreTheSameAndEnd(t *testing.T) {
	for name, call := range scopedCalls {
		for _, x := range []*tensor.Tensor{randomMatrix(3, 5), randomMatrix(301, 333)} {
			want, _ := tensor.Must(call(nil, x)).Bytes()
			for range 3 {
				s := tensor.NewScope()
				result := tensor.Must(call(s, x))
				kept := tensor.Must(result.Clone())
				got, _ := result.Bytes()
				if !bytes.Equal(got, want) || cap(got) > len(got) {
					t.Errorf("%s shows other bytes in a scope", name)
				}
				copy(got, bytes.Repeat([]byte{0xFF}, len(got))) // The next round gets this memory.
				s.Close()
				if got, _ := kept.Bytes(); !bytes.Equal(got, want) {
					t.Errorf("the clone of %s did not outlive the scope", name)
				}
				if _, err := result.Bytes(); !errors.Is(err, tensor.ErrClosed) {
					t.Errorf("after Close, the result of %s gave %v", name, err)
				}
				if result, err := call(s, x); result != nil || !errors.Is(err, tensor.ErrClosed) {
					t.Errorf("after Close, %s gave %v", name, err)
				}
			}
		}
	}
}

func identical(a, b *tensor.Tensor) bool {
	same, err := tensor.Identical(a, b)
	return same && err == nil
}

// A call that wrote after Close would spoil the result of another request, which has that memory by then.
func TestScopeCloseRacesWithCalls(t *testing.T) {
	x, rounds := randomMatrix(65, 129), 20
	if testing.Short() {
		rounds = 4
	}
	for name, call := range scopedCalls {
		want := tensor.Must(call(nil, x))
		for round := range rounds {
			s, started := tensor.NewScope(), make(chan bool, 2)
			var users sync.WaitGroup
			for range 2 {
				users.Go(func() {
					started <- true
					for range 20 {
						got, err := call(s, x)
						if err == nil {
							got, err = got.Clone()
						}
						if err == nil && !identical(got, want) || err != nil && !errors.Is(err, tensor.ErrClosed) {
							t.Errorf("%s gave a wrong result, or %v", name, err)
						}
					}
				})
			}
			<-started
			if round%2 == 0 {
				users.Go(s.Close)
			}
			s.Close()
			next := tensor.NewScope()
			mine := tensor.Must(next.Full(want.DType(), 1, want.Shape()...))
			users.Wait()
			if !identical(mine, tensor.Must(tensor.Ones(want.DType(), want.Shape()...))) {
				t.Errorf("%s wrote to memory that its scope had given up", name)
			}
			next.Close()
		}
	}
}

func TestUseOfMemoryThatHasItsOwnEnd(t *testing.T) {
	for _, closesScope := range []bool{false, true} {
		b, _ := new(buffer.Pool).Get(dtype.F32, 4)
		x, outer, inner := tensor.Must(tensor.FromBuffer(b, 0, []int{4}, nil)), tensor.NewScope(), tensor.NewScope()
		used := inner.Use(outer.Use(x))
		inOuter, inInner := tensor.Must(ops.Add(nil, outer.Use(x), used)), tensor.Must(ops.Add(nil, used, outer.Use(x)))
		if closesScope {
			outer.Close()
		} else {
			_ = b.Close()
		}
		var closed []bool
		for _, t := range []*tensor.Tensor{x, used, inOuter, inInner} {
			_, err := t.Clone()
			closed = append(closed, errors.Is(err, tensor.ErrClosed))
		}
		if want := []bool{!closesScope, true, closesScope, false}; !slices.Equal(closed, want) {
			t.Errorf("the buffer, its view and the two results are closed as %v, not %v", closed, want)
		}
		// Each would wait forever for a hold that a failed call had left.
		inner.Close()
		outer.Close()
		_ = b.Close()
	}
}

func TestWhatOutlivesAScope(t *testing.T) {
	var s tensor.Scope
	x := tensor.Must(tensor.FromSlice([]float32{1, 2, 3}, 1, 3))
	cache, _ := tensor.NewKVCache(tensor.Must(tensor.Zeros(dtype.F16, 4, 3)), 0)
	values, _ := tensor.ToSlice[float32](s.Use(x))
	dst := tensor.Must(ops.Neg(tensor.Must(x.Clone()), s.Use(x)))
	if err := cache.Append(tensor.Must(s.Use(x).Cast(dtype.F16))); err != nil {
		t.Fatal(err)
	}
	s.Close()
	tensor.Must(tensor.NewScope().Full(dtype.F32, 9, 3))
	cached, _ := tensor.ToSlice[float32](tensor.Must(cache.View()))
	negated, _ := tensor.ToSlice[float32](dst)
	if got := slices.Concat(values, cached, negated); !slices.Equal(got, []float32{1, 2, 3, 1, 2, 3, -1, -2, -3}) {
		t.Errorf("a slice, a cache and a dst hold %v", got)
	}
}

func TestScopeRefusesBadInput(t *testing.T) {
	for _, s := range []*tensor.Scope{nil, tensor.NewScope()} {
		_, ofNil := s.Use(nil).Cast(dtype.F16)
		_, ofZero := s.Use(new(tensor.Tensor)).Cast(dtype.F16)
		_, shape := s.Zeros(dtype.F32, -2)
		_, invalid := s.Zeros(0, 2)
		_, huge := s.Zeros(dtype.U8, buffer.AllocationLimit()+1)
		_, strict := s.Use(tensor.Must(tensor.Full(dtype.F32, 1e9, 2))).Cast(dtype.F16, dtype.Strict)
		got := []error{ofNil, ofZero, shape, invalid, huge, strict}
		if !slices.EqualFunc(got, []error{tensor.ErrNil, tensor.ErrNil, tensor.ErrShape, dtype.ErrInvalid, tensor.ErrTooLarge, dtype.ErrRange}, errors.Is) {
			t.Errorf("the errors are %v", got)
		}
		s.Close()
		s.Close()
	}
}

// serveRequest marks its results with its id, and reports whether they kept that.
func serveRequest(s *tensor.Scope, input *tensor.Tensor, n int, id float32) bool {
	defer s.Close()
	x := tensor.Must(s.Use(tensor.Must(input.Narrow(0, 0, n))).Cast(dtype.F32))
	y := tensor.Must(ops.Add(nil, x, tensor.Must(s.Full(dtype.F32, id, n))))
	values, err := tensor.Data[float32](tensor.Must(tensor.Concat(0, y, x)))
	return err == nil && values[0] == id+1 && values[n-1] == id+1 && values[n] == 1 && values[2*n-1] == 1
}

// serve runs requests of mixed sizes on eight goroutines. It returns how many collections they caused.
func serve(t *testing.T, requests int, newScope func() *tensor.Scope) (collections uint32) {
	const goroutines = 8
	input := tensor.Must(tensor.Ones(dtype.F16, 32<<10))
	var before, after runtime.MemStats
	var servers sync.WaitGroup
	runtime.ReadMemStats(&before)
	for g := range goroutines {
		servers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(g), 0))
			for id := g; id < requests; id += goroutines {
				if n := 1 + random.IntN(input.Len()>>random.IntN(6)); !serveRequest(newScope(), input, n, float32(id)) {
					t.Errorf("request %d has another's values", id)
					return
				}
			}
		})
	}
	servers.Wait()
	runtime.ReadMemStats(&after)
	return after.NumGC - before.NumGC
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC() // One collection leaves the idle blocks.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestScopesSpareTheCollector(t *testing.T) {
	requests := 100_000
	switch {
	case testing.Short() && simdtest.Race:
		requests = 400
	case testing.Short() || simdtest.Race:
		requests = 5000
	}
	// Requests without scopes are slow and collect at a steady rate, so a sample of them will do.
	sample := min(requests, 5000)
	runtime.GC()
	start := liveBytes()
	without := serve(t, sample, func() *tensor.Scope { return nil }) * uint32(requests/sample)
	var with uint32
	for range 4 {
		with += serve(t, requests/4, tensor.NewScope)
		// Eight of the largest requests take 5 MiB.
		if grown := liveBytes() - start; grown > 16<<20 {
			t.Errorf("the heap has grown by %d bytes", grown)
		}
	}
	t.Logf("%d collections with scopes, and %d without", with, without)
	// Under the race detector, sync.Pool drops workers and their tiles at random.
	if with*10 >= without && !simdtest.Race {
		t.Error("scopes must cause under a tenth of the collections")
	}
}
