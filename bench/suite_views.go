package main

import (
	gorgonia "gorgonia.org/tensor"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// kept takes every result, so that neither side can leave it on the stack.
var kept struct {
	view   *tensor.Tensor
	views  []*tensor.Tensor
	theirs gorgonia.Tensor
}

func keep(t *tensor.Tensor, err error) error {
	kept.view = t
	return err
}

var viewsSuite = suite{
	name: "views", about: "FromBlob against gorgonia's New, and each view of an 8×1×24×64 tensor against its Slice",
	cases: viewCases,
}

func viewCases() []raceCase {
	bits := buffer.AllocateHalf(8 * 24 * 64)
	wrap := func() (*tensor.Tensor, error) { return tensor.FromBlob(dtype.F16, bits, 8, 1, 24, 64) }
	theirWrap := func() *gorgonia.Dense {
		return gorgonia.New(gorgonia.WithShape(8, 1, 24, 64), gorgonia.WithBacking(bits))
	}
	t, theirs, rows := must(wrap()), theirWrap(), gorgonia.S(2, 6)
	theirSlice := contender{name: "gorgonia Slice", loop: repeat(func() (err error) {
		kept.theirs, err = theirs.Slice(rows)
		return err
	})}
	against := func(peer contender, name string, ours func() error) raceCase {
		return raceCase{name: name, threads: 1, build: func() lineup {
			return lineup{ours: repeat(ours), peers: []contender{peer}}
		}}
	}
	view := func(name string, ours func() error) raceCase { return against(theirSlice, name, ours) }
	return []raceCase{
		against(contender{name: "gorgonia New", loop: always(func() { kept.theirs = theirWrap() })},
			"FromBlob", func() error { return keep(wrap()) }),
		view("Reshape", func() error { return keep(t.Reshape(192, -1)) }),
		view("View", func() error { return keep(t.View(192, -1)) }),
		view("Flatten", func() error { return keep(t.Flatten()) }),
		view("Permute", func() error { return keep(t.Permute(0, 2, 3, 1)) }),
		view("Transpose", func() error { return keep(t.Transpose(2, 3)) }),
		view("Slice", func() error { return keep(t.Slice(0, 2, 6, 1)) }),
		view("Narrow", func() error { return keep(t.Narrow(0, 2, 4)) }),
		view("Select", func() error { return keep(t.Select(0, 2)) }),
		view("Flip", func() error { return keep(t.Flip(2)) }),
		view("Squeeze", func() error { return keep(t.Squeeze(1)) }),
		view("Unsqueeze", func() error { return keep(t.Unsqueeze(0)) }),
		view("BroadcastTo", func() error { return keep(t.BroadcastTo(8, 12, 24, 64)) }),
		view("Bitcast", func() error { return keep(t.Bitcast(dtype.U16)) }),
		// Two views come of it, so gorgonia makes two as well.
		against(contender{name: "gorgonia Slice, twice", loop: func(calls int) error { return theirSlice.loop(2 * calls) }},
			"Split", func() (err error) {
				kept.views, err = t.Split(0, 4, 4)
				return err
			}),
	}
}
