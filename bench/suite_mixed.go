package main

import (
	"fmt"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var mixedSuite = suite{
	name: "mixed", about: "Builtins into a dst of another float dtype, against the builtin and then Copy, two threads",
	cases: mixedCases,
}

func mixedCases() []raceCase {
	builtins := []opRace{
		op1("Abs", "", "x", ops.Abs), op1("Sqrt", "", "positive", ops.Sqrt), op1("Exp", "", "x", ops.Exp), op1("Tanh", "", "x", ops.Tanh),
		op2("Add", "", "x, y", ops.Add), op2("Mul", "", "x, y", ops.Mul), op2("Div", "", "x, y", ops.Div), op2("FMax", "", "x, y", ops.FMax),
		op3("FMA", "", "x, y, z", ops.FMA), op3("Select", "", "mask, x, y", ops.Select),
	}
	floats := []dtype.DType{dtype.F32, dtype.F16, dtype.BF16, dtype.F64}
	var cases []raceCase
	for _, r := range builtins {
		for _, from := range floats {
			for _, to := range floats {
				if to == from {
					continue
				}
				for _, side := range []int{256, 1024} {
					cases = append(cases, raceCase{
						name: fmt.Sprintf("%s, %v to %v, %d×%[4]d", r.name, from, to, side), threads: 2, elements: side * side,
						build: func() lineup { return r.mixedLineup(to, from, side) },
					})
				}
			}
		}
	}
	return cases
}

// mixedLineup races one call against the two that a user could write instead, which round twice.
func (r opRace) mixedLineup(to, from dtype.DType, side int) lineup {
	var in tensors
	for name := range strings.SplitSeq(r.operands, ", ") {
		in = append(in, operand(name, from, side, side))
	}
	out := [2]*tensor.Tensor{must(tensor.Zeros(to, side, side))}
	temporary := [2]*tensor.Tensor{must(tensor.Zeros(from, side, side))}
	return lineup{
		ours: repeat(func() error { return r.call(&out, in) }),
		peers: []contender{{name: "builtin, then Copy", loop: repeat(func() error {
			if err := r.call(&temporary, in); err != nil {
				return err
			}
			return tensor.Copy(out[0], temporary[0])
		})}},
	}
}
