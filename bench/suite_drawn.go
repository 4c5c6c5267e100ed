package main

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var (
	drawnSeed  = flag.Uint64("seed", 1, "draw the cases of the suite drawn from this `number`")
	drawnCount = flag.Uint64("count", 300, "draw this `many` of them")
)

var drawnSuite = suite{
	name: "drawn", about: "Calls, dtypes, shapes, layouts and values drawn from a seed: 256 to 4 Mi elements, two threads",
	cases: func() (cases []raceCase) {
		for i := range *drawnCount {
			d := drawCase(*drawnSeed, i)
			cases = append(cases, raceCase{name: d.name, threads: 2, elements: product(d.shape), rounds: 4, build: d.lineup})
		}
		return cases
	},
}

// A drawnCase has all the choices of one case, and no data.
type drawnCase struct {
	name     string
	call     drawnCall
	dt       dtype.DType
	shape    []int
	axis     int
	operands []drawnOperand
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func product(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// drawCase gives each case a stream of its own, so that it depends on neither the count nor the filter.
func drawCase(seed, index uint64) *drawnCase {
	random := rand.New(rand.NewPCG(seed, index))
	d := &drawnCase{shape: drawShape(random)}
	d.axis = random.IntN(len(d.shape))
	d.call = pick(random, pick(random, callFamilies...)(random, d.shape, d.axis)...)
	d.dt = pick(random, d.call.dtypes...)
	d.drawOperands(random)
	d.name = fmt.Sprintf("Seed %d #%d: %s, %v %v", seed, index, d.call.name, d.dt, d.shape)
	for _, o := range d.operands {
		d.name += "; " + o.String()
	}
	return d
}

// drawShape shares a log-uniform size unevenly among the axes, so that short ones are common.
func drawShape(random *rand.Rand) []int {
	shape := make([]int, pick(random, 1, 2, 2, 2, 3, 3, 4, 5))
	bits, inPowersOfTwo := 8+14*random.Float64(), random.IntN(3) == 0
	for i := range shape {
		share := bits
		if later := float64(len(shape) - 1 - i); later > 0 { // Each axis gets at least one bit.
			share = 1 + max(bits-later-1, 0)*(1-math.Pow(random.Float64(), 1/later))
		}
		if inPowersOfTwo {
			share = math.Round(share)
		}
		shape[i] = max(2, int(math.Round(math.Exp2(share))))
		bits -= math.Log2(float64(shape[i]))
	}
	return shape
}

func (d *drawnCase) lineup() lineup {
	l := lineup{inputs: inputs{}}
	var in tensors
	var numpySetup, torchSetup string
	for _, o := range d.operands {
		memory, t, offset := o.layout.place(o.values())
		l.inputs[o.name], in = memory, append(in, t)
		numpySetup += fmt.Sprintf("%s = strided(%[1]s, %s, %s, %d)\n", o.name, pythonList(t.Shape()), pythonList(t.Strides()), offset)
		torchSetup += fmt.Sprintf("%s = as_torch(%[1]s).as_strided(%s, %s, %d)\n", o.name, pythonList(t.Shape()), pythonList(t.Strides()), offset)
	}
	var out [2]*tensor.Tensor
	l.ours = repeat(func() error { return d.call.call(&out, in) })
	if d.call.allocates {
		first := in[0]
		l.ours = inScope(func(s *tensor.Scope) (*tensor.Tensor, error) {
			in[0], out = s.Use(first), [2]*tensor.Tensor{}
			return nil, d.call.call(&out, in)
		})
	}
	// A first call shows whether the peer has this one for the dtype.
	add := func(name, setup, stmt, lacks string) {
		if stmt != "" {
			setup += fmt.Sprintf("with %s:\n    %s", lacks, stmt)
			l.peers = append(l.peers, contender{name: name, python: torchEnv, setup: setup, stmt: stmt})
		}
	}
	add("PyTorch", torchSetup, d.call.stmt, `unsupported_if(NotImplementedError, "not implemented for")`)
	add("NumPy", numpySetup, d.call.numpy, `unsupported_if(AttributeError, "module 'numpy' has no"), unsupported_if(TypeError, "cast")`)
	return l
}

func pythonList(values []int) string { return strings.ReplaceAll(fmt.Sprint(values), " ", ", ") }

// withAxis returns the shape with another size on one axis.
func withAxis(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}
