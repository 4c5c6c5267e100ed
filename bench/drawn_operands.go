package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A drawnOperand is named as in operand and integerOperand, or else is one of these:
//
//	same     equal to the first operand, and laid out alike
//	src      values that fit both dtypes of a cast
//	dst      written by the call
//	line     a dst that is a vector of all the elements
//	picks    an index along the axis for each element
//	indices  a vector of such indices
//	keep     a mask for the axis
type drawnOperand struct {
	name    string
	dt, to  dtype.DType // its own, and that of a cast
	shape   []int
	layout  drawnLayout
	pattern valuePattern // if its values are not the usual ones
	density float64      // of a mask
	limit   int          // of indices
	like    string       // the operand whose values it has
}

func (o drawnOperand) String() string {
	text := o.name + " " + o.layout.String()
	if o.density != 0 {
		return fmt.Sprintf("%s, %.0f%% true", text, 100*o.density)
	}
	if o.pattern.apply != nil {
		text += ", " + o.pattern.name
	}
	return text
}

func (d *drawnCase) drawOperands(random *rand.Rand) {
	shared, hasPattern := drawLayout(random, len(d.shape)), false
	for name := range strings.SplitSeq(d.call.operands, ", ") {
		o := drawnOperand{name: name, like: name, dt: d.dt, to: d.call.to, shape: d.shape, layout: shared}
		if len(d.operands) > 0 && random.IntN(2) == 0 {
			o.layout = drawLayout(random, len(d.shape))
		}
		switch name {
		case "same":
			o = d.operands[0]
			o.name = name
		case "dst":
			for o.dt = cmp.Or(d.call.to, d.dt); o.layout.kind == "broadcast"; {
				o.layout = drawLayout(random, len(d.shape))
			}
		case "line":
			o.shape = []int{product(d.shape)}
		case "scalar":
			o.shape = nil
		case "bias":
			o.shape = d.shape[len(d.shape)-1:]
		case "indices":
			o.shape, o.limit = d.shape[d.axis:][:1], d.shape[d.axis]
		case "picks":
			o.limit = d.shape[d.axis]
		case "keep":
			o.shape, o.density = d.shape[d.axis:][:1], pick(random, 0.01, 0.5, 0.99)
		case "mask":
			o.density = pick(random, 0.01, 0.5, 0.99)
		case "none":
		default: // Only the first gets a pattern, so that no integer divisor is zero.
			if !hasPattern {
				o.pattern, hasPattern = drawPattern(random, d.dt), true
			}
		}
		if len(o.shape) != len(d.shape) || name == "line" {
			o.layout = drawnLayout{kind: "contiguous"}
		}
		for d.call.needsStrides && o.layout.kind == "contiguous" {
			o.layout = drawLayout(random, len(d.shape))
		}
		d.operands = append(d.operands, o)
	}
}

// drawPattern gives the usual values half of the time.
func drawPattern(random *rand.Rand, dt dtype.DType) valuePattern {
	each := func(name string, f func(x float64, random *rand.Rand) float64) valuePattern {
		return valuePattern{name, func(v []float64) {
			random := rand.New(rand.NewPCG(3, 4))
			for i, x := range v {
				v[i] = f(x, random)
			}
		}}
	}
	replaced := func(name string, with ...float64) valuePattern {
		percent := pick(random, 1, 50, 99)
		return each(fmt.Sprintf("%d%% %s", percent, name), func(x float64, random *rand.Rand) float64 {
			if random.IntN(100) < percent {
				return pick(random, with...)
			}
			return x
		})
	}
	patterns := []valuePattern{{"zero", func(v []float64) { clear(v) }}, replaced("zero", 0), pick(random, valuePatterns[:2]...)}
	if dt.IsFloat() && dt != dtype.F8E8M0 {
		// The least normal value has the first code past the mantissa.
		least, _ := dtype.ConvertBits(dtype.F64, dt, 1<<dt.Format().MantissaBits, dtype.Mode{})
		patterns = append(patterns, replaced("-Inf", math.Inf(-1)), replaced("not finite", math.NaN(), math.Inf(1), math.Inf(-1)),
			each("subnormal", func(x float64, _ *rand.Rand) float64 { return x / 4 * math.Float64frombits(least) }))
	}
	return pick(random, valuePattern{}, pick(random, patterns...))
}

// values returns the operand as a contiguous tensor.
func (o drawnOperand) values() *tensor.Tensor {
	n := product(o.shape)
	var t *tensor.Tensor
	switch {
	case o.name == "dst" || o.name == "line":
		return must(tensor.Ones(o.dt, o.shape...))
	case o.density != 0:
		return randomMask(o.density, o.shape...)
	case o.limit != 0:
		t = must(tensor.Zeros(dtype.F64, o.shape...))
		randomIDs(int64(o.limit)).apply(elementsOf[float64](t))
		return must(t.Cast(dtype.I64))
	case o.name == "src":
		t = pair{o.dt, o.to}.source(n)
	case o.dt.IsFloat():
		const shortest = 1 << 14 // operand rotates its values by up to this many.
		t = operand(o.like, o.dt, 1, max(n, shortest))
	default:
		t = integerOperand(o.like, o.dt, 1, n)
	}
	if t = must(must(t.Flatten()).Narrow(0, 0, n)); o.pattern.apply != nil {
		wide := must(t.Cast(dtype.F64))
		o.pattern.apply(elementsOf[float64](wide))
		t = must(wide.Cast(o.dt))
	}
	return must(t.Reshape(o.shape...))
}

// A drawnLayout is a way to lay out values of any shape of one rank.
type drawnLayout struct {
	kind  string
	axis  int
	order []int // of the axes in memory, if they are not in their own
}

func drawLayout(random *rand.Rand, rank int) drawnLayout {
	kinds := []string{"contiguous", "contiguous", "contiguous", "sliced", "stepped", "broadcast", "transposed", "permuted"}
	l := drawnLayout{kind: pick(random, kinds[:min(5+rank, len(kinds))]...), axis: random.IntN(rank)}
	switch l.kind {
	case "transposed":
		l.order = random.Perm(rank)
		slices.Sort(l.order)
		slices.Reverse(l.order[rank-2:])
	case "permuted":
		for slices.IsSorted(l.order) {
			l.order = random.Perm(rank)
		}
	case "sliced": // A slice of the first axis is contiguous.
		if l.axis = max(l.axis, 1); rank == 1 {
			l.kind = "contiguous"
		}
	}
	return l
}

func (l drawnLayout) String() string {
	switch l.kind {
	case "contiguous", "transposed":
		return l.kind
	case "permuted":
		return fmt.Sprint("stored in the order ", l.order)
	}
	return fmt.Sprint(l.kind, " along ", l.axis)
}

// place returns contiguous memory, and a view of it that starts at offset and has the values.
// A broadcast view repeats the first of them.
func (l drawnLayout) place(values *tensor.Tensor) (memory, view *tensor.Tensor, offset int) {
	shape := values.Shape()
	switch l.kind {
	case "transposed", "permuted":
		back := make([]int, len(l.order))
		for i, axis := range l.order {
			back[axis] = i
		}
		memory = must(must(values.Permute(l.order...)).Clone())
		return memory, must(memory.Permute(back...)), 0
	case "broadcast":
		memory = must(must(values.Narrow(l.axis, 0, 1)).Clone())
		return memory, must(memory.BroadcastTo(shape...)), 0
	case "sliced":
		memory = must(tensor.Zeros(values.DType(), withAxis(shape, l.axis, shape[l.axis]+3)...))
		view, offset = must(memory.Narrow(l.axis, 1, shape[l.axis])), memory.Strides()[l.axis]
	case "stepped":
		memory = must(tensor.Zeros(values.DType(), withAxis(shape, l.axis, 2*shape[l.axis])...))
		view = must(memory.Slice(l.axis, 0, math.MaxInt, 2))
	default:
		return values, values, 0
	}
	return must(memory, tensor.Copy(view, values)), view, offset
}
