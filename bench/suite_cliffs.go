package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var cliffsSuite = suite{name: "cliffs", about: "Builtins and reductions on awkward values and shapes, two threads", cases: cliffCases}

// A cliff is a call on x, and perhaps y, whose values come from normal ones.
type cliff struct {
	about  string
	race   opRace
	dt     dtype.DType
	shapes [][]int
	value  func(operand, i int, normal float64) float64
}

func cliffs() []cliff {
	along := func(axis int, name string) opRace {
		for _, r := range axisOps(axis, "") {
			if r.name == name {
				return r
			}
		}
		panic("no reduction is called " + name)
	}
	usual := func(_, _ int, x float64) float64 { return x }
	half := func(special float64) func(int, int, float64) float64 {
		return func(_, _ int, x float64) float64 {
			if x < 0 {
				return special
			}
			return x
		}
	}
	zeros := func(int, int, float64) float64 { return 0 }
	square, pair, image := [][]int{{1024, 1024}}, [][]int{{1024, 1024}, {1024, 1024}}, [][]int{{4, 3, 256, 256}}
	list := []cliff{
		{"rows with -Inf", along(1, "Sum"), dtype.F32, square, half(math.Inf(-1))},
		{"columns with -Inf", along(0, "Sum"), dtype.BF16, square, half(math.Inf(-1))},
		{"rows of zeros", along(1, "Dot"), dtype.F32, pair, zeros},
		{"rows that cancel", along(1, "Dot"), dtype.F32, pair, func(k, i int, _ float64) float64 { return float64(1 - 2*(i*k%2)) }},
		{"rows of zeros", along(1, "Normalize"), dtype.F32, square, zeros},
		{"ascending rows", along(1, "TopK"), dtype.F32, [][]int{{8, 128000}}, func(_, i int, _ float64) float64 { return float64(i) }},
		{"zeros", op1("Log", "log", "x", ops.Log), dtype.F32, square, half(0)},
		{"subnormals", op1("Log", "log", "x", ops.Log), dtype.F32, square, half(1e-41)},
		{"NaNs", op1("Exp", "exp", "x", ops.Exp), dtype.F32, square, half(math.NaN())},
		{"huge quotients", op2("Mod", "fmod", "x, y", ops.Mod), dtype.F32, pair, func(k, _ int, x float64) float64 { return math.Ldexp(x+float64(k), 70-70*k) }},
		{"3 channels", along(1, "Softmax"), dtype.F32, image, usual},
		{"3 channels", along(1, "ArgMax"), dtype.F32, image, usual},
		{"a query and a table", along(1, "Dot"), dtype.F16, [][]int{{20000, 384}, {384}}, usual},
	}
	for _, name := range []string{"Sum", "Max", "ArgMax", "Softmax", "Normalize"} {
		for _, n := range []int{2, 5, 8, 24, 50} {
			list = append(list, cliff{fmt.Sprint("lines of ", n), along(1, name), dtype.F32, [][]int{{1 << 19 / n, n}}, usual})
		}
	}
	return list
}

func cliffCases() (cases []raceCase) {
	for _, c := range cliffs() {
		cases = append(cases, raceCase{name: fmt.Sprintf("%s of %s, %v", c.race.name, c.about, c.dt), threads: 2, build: func() lineup {
			names := strings.Split(c.race.operands, ", ")
			return c.race.lineupOf(func(name string) *tensor.Tensor {
				k := min(strings.Compare(name, names[0]), 1)
				t := standardNormal.sample(dtype.F64, c.shapes[k]...)
				values := elementsOf[float64](t)
				for i, x := range values {
					values[i] = c.value(k, i, x)
				}
				return must(t.Cast(c.dt))
			})
		}})
	}
	return cases
}
