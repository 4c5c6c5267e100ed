package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var callsSuite = suite{
	name: "calls", about: "The other calls that touch data: 8×8 and 256×256 on one thread, 2048×2048 on two",
	cases: func() (cases []raceCase) {
		for _, c := range slices.Concat(makingCalls(), copyingCalls(), readingCalls(), mathCalls(), fileCalls()) {
			for _, a := range c.arrangements {
				for _, side := range []int{8, 256, hugeSide} {
					cases = append(cases, c.raceCase(a, side))
				}
			}
		}
		return cases
	},
}

const hugeSide = 2048

// An arrangement lays a square of values out in memory, in Go and in NumPy.
type arrangement struct {
	name    string
	arrange func(*tensor.Tensor) (*tensor.Tensor, error)
	numpy   string // an expression in a
}

var (
	contiguous = arrangement{"contiguous", (*tensor.Tensor).Contiguous, "a"}
	transposed = arrangement{"transposed", func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Transpose(0, 1) }, "a.T"}
	misaligned = arrangement{"misaligned", func(t *tensor.Tensor) (*tensor.Tensor, error) {
		return tensor.FromBlob(t.DType(), append([]byte{0}, bytesOf(t)...)[1:], t.Shape()...)
	}, "np.frombuffer(bytearray(1) + a.tobytes(), a.dtype, offset=1).reshape(a.shape)"}
	stepped = arrangement{"stepped", func(t *tensor.Tensor) (*tensor.Tensor, error) {
		return must(tensor.Concat(1, t, t)).Slice(1, 0, math.MaxInt, 2)
	}, "np.concatenate([a, a], 1)[:, ::2]"}
	reversed  = arrangement{"reversed", func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Flip(1) }, "a[:, ::-1]"}
	broadcast = arrangement{"broadcast", func(t *tensor.Tensor) (*tensor.Tensor, error) {
		return must(t.Narrow(1, 0, 1)).BroadcastTo(t.Shape()...)
	}, "np.lib.stride_tricks.as_strided(a, strides=(a.strides[0], 0))"}

	denseOnly = []arrangement{contiguous}
	standard  = []arrangement{contiguous, transposed, misaligned}
)

// squares are what a call works on: x and y are equal and arranged alike, and
// out is contiguous. Python has them under these names, with the side as n.
type squares struct {
	x, y, out *tensor.Tensor
	side      int
	path      string // of a file in a new folder, without its extension
}

// A callRace is one call of ours, and the statements of those peers that have it.
type callRace struct {
	name         string
	from, to     dtype.DType // of x and y, and of out; F32 if not given
	arrangements []arrangement
	ours         func(s *squares) error
	torch, numpy string
	partial      bool // it touches only a few elements
	files        bool // it needs a path, at which x is stored beforehand in each format
}

func (c callRace) raceCase(a arrangement, side int) raceCase {
	r := raceCase{name: fmt.Sprintf("%s, %s, %d×%[3]d", c.name, a.name, side), threads: 1}
	if !c.partial {
		r.elements = side * side
		if side == hugeSide {
			r.threads = 2
		}
	}
	r.build = func() lineup { return c.lineup(a, side) }
	return r
}

func (c callRace) lineup(a arrangement, side int) lineup {
	orF32 := func(dt dtype.DType) dtype.DType {
		if dt == 0 {
			return dtype.F32
		}
		return dt
	}
	values := standardNormal.sample(orF32(c.from), side, side)
	s := &squares{
		x: must(a.arrange(values)), y: must(a.arrange(must(values.Clone()))),
		out: must(tensor.Ones(orF32(c.to), side, side)), side: side,
	}
	l := lineup{inputs: inputs{"values": values}, ours: repeat(func() error { return c.ours(s) })}
	setup := fmt.Sprintf("n = %d\nout = zeros((n, n), %q)\nx, y = (%s for a in (values, values.copy()))\n", side, orF32(c.to), a.numpy)
	if c.files {
		s.path, l.cleanUp = storeInEachFormat(s.x)
		setup += fmt.Sprintf("import os, safetensors.numpy as st\npath = %q\n", s.path)
	}
	// PyTorch has no negative strides.
	if c.torch != "" && a.name != reversed.name {
		l.peers = append(l.peers, contender{
			name: "PyTorch", python: torchEnv, setup: setup + "x, y, out = map(torch.from_numpy, (x, y, out))", stmt: c.torch,
		})
	}
	if c.numpy != "" {
		l.peers = append(l.peers, contender{name: "NumPy", python: torchEnv, setup: setup, stmt: c.numpy})
	}
	return l
}

func errorOf[T any](_ T, err error) error { return err }

func makingCalls() []callRace {
	return []callRace{
		// np.zeros is left out: it puts the work off until the memory is first used.
		{name: "Zeros", arrangements: denseOnly, torch: "torch.zeros(n, n)",
			ours: func(s *squares) error { return errorOf(tensor.Zeros(dtype.F32, s.side, s.side)) }},
		{name: "Full", arrangements: denseOnly, torch: "torch.full((n, n), 1.5)", numpy: "np.full((n, n), 1.5, np.float32)",
			ours: func(s *squares) error { return errorOf(tensor.Full(dtype.F32, 1.5, s.side, s.side)) }},
		{name: "Fill", arrangements: []arrangement{contiguous, stepped, misaligned}, torch: "x.fill_(1.5)", numpy: "x.fill(1.5)",
			ours: func(s *squares) error { return tensor.Fill(s.x, 1.5) }},
		{name: "Set", arrangements: denseOnly, partial: true, numpy: "x[3, 5] = 1.5",
			ours: func(s *squares) error { return tensor.Set(s.x, 1.5, 3, 5) }},
	}
}

func copyingCalls() []callRace {
	var room []byte
	appendIn := func(order binary.ByteOrder) func(*squares) error {
		return func(s *squares) (err error) {
			room, err = s.x.AppendBytes(room[:0], order)
			return err
		}
	}
	return []callRace{
		{name: "Clone", arrangements: []arrangement{contiguous, misaligned}, torch: "x.clone()", numpy: "x.copy()",
			ours: func(s *squares) error { return errorOf(s.x.Clone()) }},
		{name: "Contiguous", arrangements: []arrangement{transposed}, torch: "x.contiguous()", numpy: "x.copy()",
			ours: func(s *squares) error { return errorOf(s.x.Contiguous()) }},
		{name: "Cast to F16", arrangements: standard, torch: "x.to(torch.half, memory_format=torch.contiguous_format)",
			ours: func(s *squares) error { return errorOf(s.x.Cast(dtype.F16)) }},
		{name: "ToSlice of F16", from: dtype.F16, arrangements: standard, torch: "x.to(torch.float, memory_format=torch.contiguous_format)",
			ours: func(s *squares) error { return errorOf(tensor.ToSlice[float32](s.x)) }},
		{name: "AppendBytes", arrangements: standard, numpy: "x.tobytes()", ours: appendIn(binary.LittleEndian)},
		{name: "AppendBytes, big-endian", arrangements: standard, numpy: "np.copyto(out.view('>f4'), x)", ours: appendIn(binary.BigEndian)},
		{name: "Copy from", arrangements: []arrangement{stepped, reversed, broadcast}, torch: "out.copy_(x)", numpy: "np.copyto(out, x)",
			ours: func(s *squares) error { return tensor.Copy(s.out, s.x) }},
		{name: "Copy into", arrangements: []arrangement{stepped, transposed, misaligned}, torch: "x.copy_(out)", numpy: "np.copyto(x, out)",
			ours: func(s *squares) error { return tensor.Copy(s.x, s.out) }},
		// PyTorch checks nothing.
		{name: "Strict Copy to F16", to: dtype.F16, arrangements: standard, torch: "out.copy_(x)",
			ours: func(s *squares) error { return tensor.Copy(s.out, s.x, dtype.Strict) }},
	}
}

func readingCalls() []callRace {
	equal := func(s *squares) error { return errorOf(tensor.Equal(s.x, s.y)) }
	return []callRace{
		{name: "Data[bool]", from: dtype.Bool, arrangements: denseOnly, numpy: "x.view(np.uint8).max() > 1",
			ours: func(s *squares) error { return errorOf(tensor.Data[bool](s.x)) }},
		{name: "At", arrangements: denseOnly, partial: true, numpy: "x.item(3, 5)",
			ours: func(s *squares) error { return errorOf(tensor.At[float64](s.x, 3, 5)) }},
		{name: "Values", arrangements: denseOnly, numpy: "for v in memoryview(x.ravel()): pass",
			ours: func(s *squares) error {
				for _, err := range tensor.Values[float64](s.x) {
					if err != nil {
						return err
					}
				}
				return nil
			}},
		{name: "Equal", arrangements: standard, torch: "torch.equal(x, y)", numpy: "np.array_equal(x, y)", ours: equal},
		{name: "Equal of F16", from: dtype.F16, arrangements: denseOnly, torch: "torch.equal(x, y)", ours: equal},
		{name: "Identical", arrangements: standard, numpy: "np.array_equal(x.view(np.uint32), y.view(np.uint32))",
			ours: func(s *squares) error { return errorOf(tensor.Identical(s.x, s.y)) }},
		{name: "AllClose", arrangements: standard, torch: "torch.allclose(x, y)", numpy: "np.allclose(x, y)",
			ours: func(s *squares) error { return errorOf(tensor.AllClose(s.x, s.y, 1e-5, 1e-8)) }},
		// The peers find only some of what these two do.
		{name: "Stats", arrangements: standard, torch: "x.aminmax(), x.mean()", numpy: "x.min(), x.max(), x.mean()",
			ours: func(s *squares) error { return errorOf(tensor.Stats(s.x)) }},
		{name: "Compare", arrangements: standard, torch: "d = (x - out).abs_(); d.max(), d.norm()", numpy: "d = abs(x - out); d.max(), np.linalg.norm(d)",
			ours: func(s *squares) error { return errorOf(tensor.Compare(s.x, s.out)) }},
		{name: "String", arrangements: denseOnly, partial: true, numpy: "str(x)",
			ours: func(s *squares) error { _ = s.x.String(); return nil }},
	}
}

func mathCalls() []callRace {
	add := func(s *squares) error { return errorOf(ops.Add(s.out, s.x, s.y)) }
	return []callRace{
		{name: "Add", arrangements: standard, torch: "torch.add(x, y, out=out)", numpy: "np.add(x, y, out=out)", ours: add},
		{name: "Add of F16", from: dtype.F16, to: dtype.F16, arrangements: []arrangement{transposed, stepped}, torch: "torch.add(x, y, out=out)", ours: add},
		{name: "Exp", arrangements: denseOnly, torch: "torch.exp(x, out=out)", numpy: "np.exp(x, out=out)",
			ours: func(s *squares) error { return errorOf(ops.Exp(s.out, s.x)) }},
		{name: "Sum of rows", arrangements: []arrangement{contiguous, transposed}, torch: "x.sum(1)", numpy: "x.sum(1)",
			ours: func(s *squares) error { return errorOf(ops.Sum(nil, s.x, 1)) }},
		{name: "Softmax of rows", arrangements: denseOnly, torch: "torch.softmax(x, 1, out=out)",
			ours: func(s *squares) error { return errorOf(ops.Softmax(s.out, s.x, 1)) }},
	}
}
