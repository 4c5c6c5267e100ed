package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var integersSuite = suite{name: "integers", about: "Builtins and reductions of integers and Bool, two threads", cases: integerCases}

// An integerRace has a statement for each peer. Both see the operands and out.
type integerRace struct {
	opRace
	numpy  string
	dtypes []dtype.DType
}

func (r opRace) andNumPy(stmt string, dtypes ...dtype.DType) integerRace {
	return integerRace{r, stmt, dtypes}
}

// integerOperand draws the values that a name stands for. None is zero but in a mask.
func integerOperand(name string, dt dtype.DType, rows, columns int) *tensor.Tensor {
	shape, limit := []int{rows, columns}, min(uint64(1)<<(min(dt.BitSize(), 63)-1)-1, 150_000)
	switch name {
	case "scalar":
		return must(tensor.Scalar(int64(7)).Cast(dt))
	case "query":
		shape = shape[1:]
	case "hash":
		limit = 1<<63 - 1
	case "mask":
		dt = dtype.Bool
	case "none":
		return must(tensor.Zeros(dtype.Bool, shape...))
	}
	t, random := must(tensor.Zeros(dtype.I64, shape...)), rand.New(rand.NewPCG(1, uint64(name[0])))
	values := elementsOf[int64](t)
	for i := range values {
		if values[i] = 1 + int64(random.Uint64N(limit)); dt == dtype.Bool {
			values[i] &= 1
		} else if dt.IsSigned() && random.IntN(2) == 0 {
			values[i] = -values[i]
		}
	}
	return must(t.Cast(dt))
}

func (r integerRace) raceCase(dt dtype.DType, shape [2]int) raceCase {
	return raceCase{name: fmt.Sprintf("%s, %v, %d×%d", r.name, dt, shape[0], shape[1]), threads: 2, elements: shape[0] * shape[1], build: func() lineup {
		l := r.lineupOf(func(name string) *tensor.Tensor { return integerOperand(name, dt, shape[0], shape[1]) })
		if r.stmt == "" {
			l.peers = nil
		}
		l.peers = append(l.peers, contender{name: "NumPy", python: torchEnv, stmt: r.numpy})
		return l
	}}
}

func integerCases() (cases []raceCase) {
	add := func(races []integerRace, shapes ...[2]int) {
		for _, r := range races {
			for _, dt := range r.dtypes {
				for _, shape := range shapes {
					cases = append(cases, r.raceCase(dt, shape))
				}
			}
		}
	}
	small, medium, large := [2]int{4, 128}, [2]int{64, 512}, [2]int{1024, 1024}
	add(integerBuiltins(), small, medium, large)
	add(integerReductions(1, " of rows"), small, medium, large, [2]int{1, 150_000}, [2]int{50_000, 4}, [2]int{10_000, 24})
	add(integerReductions(0, " of columns"), medium, large)
	add(searches(), [2]int{1, 384}, [2]int{20_000, 32}, [2]int{20_000, 384})
	return cases
}

var commonIntegers = []dtype.DType{dtype.I64, dtype.I32, dtype.U8}

func integerBuiltins() []integerRace {
	// ufunc races r against np.NAME(operands, out=out).
	ufunc := func(r opRace, name string, dtypes ...dtype.DType) integerRace {
		return r.andNumPy(fmt.Sprintf("np.%s(%s, out=out)", name, r.operands), dtypes...)
	}
	all, long := commonIntegers, dtype.I64
	return []integerRace{
		ufunc(op2("Add", "add", "x, y", ops.Add), "add", all...),
		ufunc(op2("Add a scalar", "add", "x, scalar", ops.Add), "add", long),
		ufunc(op2("Mul", "mul", "x, y", ops.Mul), "multiply", all...),
		ufunc(op2("FloorDiv", "floor_divide", "x, y", ops.FloorDiv), "floor_divide", append(all, dtype.F32)...),
		ufunc(op2("FloorDiv by a scalar", "floor_divide", "x, scalar", ops.FloorDiv), "floor_divide", all...),
		ufunc(op2("FloorDiv of hashes", "floor_divide", "hash, y", ops.FloorDiv), "floor_divide", long),
		ufunc(op2("FloorDiv of hashes by a scalar", "floor_divide", "hash, scalar", ops.FloorDiv), "floor_divide", long),
		ufunc(op2("Mod", "fmod", "x, y", ops.Mod), "fmod", long),
		ufunc(op2("Mod by a scalar", "fmod", "x, scalar", ops.Mod), "fmod", long),
		ufunc(op1("Abs", "abs", "x", ops.Abs), "abs", long),
		ufunc(op2("FMax", "maximum", "x, y", ops.FMax), "maximum", all...),
		ufunc(op3("Clamp", "clamp", "x, y, z", ops.Clamp), "clip", long),
		ufunc(op2("Less", "lt", "x, y", ops.Less), "less", all...),
		ufunc(op2("Equal a scalar", "eq", "x, scalar", ops.Equal), "equal", all...),
		ufunc(op2("And", "bitwise_and", "x, y", ops.And), "bitwise_and", long, dtype.Bool),
		ufunc(op1("Not", "bitwise_not", "x", ops.Not), "invert", dtype.Bool),
		op3("Select", "where", "mask, x, y", ops.Select).andNumPy("np.where(mask, x, y)", long),
	}
}

func integerReductions(axis int, suffix string) []integerRace {
	along := func(name, torchName, operand string, f func(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error), dtypes ...dtype.DType) integerRace {
		// NumPy's methods cost less to call than its functions.
		return opAlong(name+suffix, torchName, operand, axis, f).andNumPy(
			fmt.Sprintf("%s.%s(%d, out=out)", operand, strings.Replace(torchName, "amax", "max", 1), axis), dtypes...)
	}
	mean := along("Mean", "mean", "x", ops.Mean, dtype.I64, dtype.U8)
	mean.stmt = fmt.Sprintf("torch.mean(x, %d, dtype=torch.float64, out=out)", axis)
	return []integerRace{
		along("Sum", "sum", "x", ops.Sum, dtype.I64, dtype.I32, dtype.Bool), mean,
		along("Max", "amax", "x", ops.Max, commonIntegers...), along("ArgMax", "argmax", "x", ops.ArgMax, commonIntegers...),
		along("Any", "any", "mask", ops.Any, dtype.Bool), along("All", "all", "mask", ops.All, dtype.Bool),
		along("Any that is false", "any", "none", ops.Any, dtype.Bool),
		along("CumSum", "cumsum", "x", ops.CumSum, dtype.I64, dtype.Bool, dtype.F32),
	}
}

// searches score one query against the rows of a table.
func searches() []integerRace {
	against := func(name string, f func(dst, x, y *tensor.Tensor, axis int) (*tensor.Tensor, error)) opRace {
		return opOf(name, "", "x, query", func(dst *tensor.Tensor, in tensors) (*tensor.Tensor, error) { return f(dst, in[0], in[1], 1) })
	}
	return []integerRace{
		against("Dot", ops.Dot).against("torch.mv(x.long(), query.long(), out=out)").
			andNumPy("np.einsum('ij,j->i', x, query, dtype=np.int64, out=out)", dtype.I8, dtype.U8, dtype.I32, dtype.I64),
		// PyTorch cannot count bits. NumPy is fastest on words.
		against("Hamming", ops.Hamming).against("").
			andNumPy("np.bitwise_count(x.view(np.uint64) ^ query.view(np.uint64)).sum(1, out=out)", dtype.U8),
	}
}
