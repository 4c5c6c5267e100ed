package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var sortingSuite = suite{name: "sorting", about: "Sort and TopK with indices, two threads", cases: sortingCases}

// A valuePattern changes normal values in place.
type valuePattern struct {
	name  string
	apply func(v []float64)
}

var (
	shuffled      = valuePattern{"random", func([]float64) {}}
	valuePatterns = []valuePattern{
		{"ascending", slices.Sort[[]float64]},
		{"descending", func(v []float64) { slices.Sort(v); slices.Reverse(v) }},
		{"nearly ascending", func(v []float64) {
			for i := range v {
				v[i] += float64(i) / 100
			}
		}},
		{"constant", func(v []float64) { clear(v) }},
		{"mostly -Inf", func(v []float64) {
			for i, x := range v {
				if x < 2.5 {
					v[i] = math.Inf(-1)
				}
			}
		}},
	}
)

func randomIDs(limit int64) valuePattern {
	return valuePattern{fmt.Sprint("ids under ", limit), func(v []float64) {
		random := rand.New(rand.NewPCG(1, 2))
		for i := range v {
			v[i] = float64(random.Int64N(limit))
		}
	}}
}

func sortingCases() (cases []raceCase) {
	const sortAll, toSort, toSelect, batch = 0, 150_000, 128_000, 1 << 18
	add := func(k int, a valuePattern, dt dtype.DType, axis, rows, columns int) {
		name := "Sort"
		if k != sortAll {
			name = fmt.Sprint("Top ", k)
		}
		cases = append(cases, raceCase{
			name: fmt.Sprintf("%s of %d×%d along %d, %v, %s", name, rows, columns, axis, dt, a.name), threads: 2, elements: rows * columns,
			build: func() lineup {
				x := standardNormal.sample(dtype.F64, rows, columns)
				a.apply(elementsOf[float64](x))
				return sortingLineup(must(x.Cast(dt)), axis, k)
			},
		})
	}
	for _, dt := range []dtype.DType{dtype.F32, dtype.F16, dtype.BF16, dtype.F64} {
		add(sortAll, shuffled, dt, 1, 1, toSort)
		add(50, shuffled, dt, 1, 1, toSelect)
	}
	for _, a := range valuePatterns {
		add(sortAll, a, dtype.F32, 1, 1, toSort)
	}
	add(sortAll, shuffled, dtype.F32, 1, 1, 16<<20)
	for _, a := range []valuePattern{randomIDs(toSort), randomIDs(1 << 62)} {
		add(sortAll, a, dtype.I64, 1, 1, toSort)
		add(sortAll, a, dtype.I64, 1, batch/64, 64)
		add(50, a, dtype.I64, 1, 1, toSelect)
	}
	for _, k := range []int{1, 5, 1000} {
		add(k, shuffled, dtype.F32, 1, 1, toSelect)
	}
	for _, a := range valuePatterns {
		for _, k := range []int{1, 5, 50, 1000} {
			add(k, a, dtype.F32, 1, 1, toSelect)
		}
	}
	for _, line := range []struct{ k, n int }{{sortAll, 2}, {sortAll, 8}, {sortAll, 64}, {sortAll, 256}, {sortAll, 1000}, {2, 8}, {8, 256}} {
		add(line.k, shuffled, dtype.F32, 1, batch/line.n, line.n)
		add(line.k, shuffled, dtype.F32, 0, line.n, batch/line.n)
	}
	return cases
}

// sortingLineup races TopK, or Sort if k is zero.
func sortingLineup(x *tensor.Tensor, axis, k int) lineup {
	var values, indices *tensor.Tensor
	l := lineup{ours: repeat(func() (err error) {
		if k == 0 {
			values, indices, err = ops.Sort(values, indices, x, axis, false)
		} else {
			values, indices, err = ops.TopK(values, indices, x, axis, k)
		}
		return err
	})}
	must(0, l.ours(1))
	l.inputs = inputs{"x": x, "values": values, "indices": indices}
	torch := contender{name: "PyTorch", python: torchEnv, setup: "t, out = as_torch(x), (as_torch(values), as_torch(indices))"}
	if k == 0 {
		torch.stmt = fmt.Sprintf("torch.sort(t, dim=%d, stable=True, out=out)", axis)
		l.peers = []contender{{name: "NumPy", python: torchEnv, stmt: fmt.Sprintf("x.argsort(%d)", axis)}}
	} else {
		torch.stmt = fmt.Sprintf("torch.topk(t, %d, dim=%d, out=out)", k, axis)
	}
	l.peers = append(l.peers, torch)
	return l
}
