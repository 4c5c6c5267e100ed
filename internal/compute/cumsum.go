package compute

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// CumSum gives the running sums along an axis. Those of integers and Bool are I64, and
// wrap. Floats are added in order in float64, and each sum is rounded once.
var CumSum = Reduction{name: "CumSum", args: "x", takes: numbers, fuses: true, run: cumulate}

// cumulating is the state of a call of CumSum. Operand 0 is dst.
type cumulating struct {
	// x is read as the dtype of the sums, or as U64 for I64.
	x    source
	sums dtype.DType
}

type cumulator = loop.Worker[cumulating]

var cumulators loop.Pool[cumulating]

func cumulate(c axisCall, dst *tensor.Tensor) (*tensor.Tensor, error) {
	w := cumulators.Get()
	defer cumulators.Put(w)
	result, work, sums := dtype.I64, dtype.I64, dtype.I64
	switch dt := c.dtype(); {
	case dt.IsFloat():
		result, work, sums = dt, dtype.F64, dtype.F64
	case dt == dtype.U64: // which a cast would saturate
		work = dt
	}
	dst, err := c.addOutput(&w.Iter, dst, result, c.length)
	if err != nil || dst.Len() == 0 {
		return dst, err
	}
	w.State = cumulating{c.plan(&w.Iter, loop.LineTiling{DType: work, Arrangement: loop.RowsOrColumns, Cost: tableCost})[0], sums}
	if s := &w.State; result == dtype.F32 && dst.DType() == result && !w.SideBySide && s.x.fused == nil {
		s.x.dt, s.sums = result, result // A row waits on each addition, which leaves time to convert for nothing.
	}
	_, err = w.Map(cumulateBatch)
	return dst, err
}

func cumulateBatch(w *cumulator) bool {
	s, totals := &w.State, w.Scratch(tallyScratch)
	start := uint64(0)
	if s.sums.IsFloat() {
		start = signCode(dtype.F64) // -0, which leaves a first term of -0 as it is
	}
	for i := range w.Len {
		simd.Slice[uint64](totals, w.Len)[i] = start
	}
	for segment := range w.Segments() {
		x, dst := s.x.read(&w.Iter, segment), w.Segment(0, segment)
		out := w.OwnBlock(0, &dst, s.sums)
		isFinal := out.Data != nil
		if !isFinal {
			out = w.BlockAt(w.LargeScratch(1), &dst)
		}
		switch {
		case w.SideBySide:
			cumulateColumns(&out, &x, s.sums, totals)
		case s.sums == dtype.I64:
			cumulateRows[int64](&out, &x, simd.Slice[int64](totals, w.Len))
		case s.sums == dtype.F32:
			cumulateRows[float32](&out, &x, simd.Slice[float64](totals, w.Len))
		default:
			cumulateRows[float64](&out, &x, simd.Slice[float64](totals, w.Len))
		}
		if !isFinal {
			w.StoreBlock(&dst, out.Data, s.sums)
		}
	}
	return true
}

// cumulateColumns adds each row to the sums before it.
func cumulateColumns(out, x *loop.Block, dt dtype.DType, totals unsafe.Pointer) {
	add := addIntegers(dtype.I64)
	if dt == dtype.F64 {
		add = simd.AddF64.Stage(addDoubles)
	}
	add.Run(out.Data, x.Data, totals, nil, x.Count)
	for row, most := 1, simd.MaxCallBytes/(8*x.Count); row < x.N; row += most {
		add.RunRows(rowsFrom(out, dt, row*out.Pitch, 1), rowsFrom(x, dt, row*x.Pitch, 1), rowsFrom(out, dt, (row-1)*out.Pitch, 1), x.Count, min(x.N-row, most), false)
	}
	copy(simd.Slice[uint64](totals, x.Count), simd.Slice[uint64](out.At(dt, (x.N-1)*out.Pitch), x.Count))
}

func addDoubles(out, first, second, _, _ unsafe.Pointer, n int) {
	results, x, y := operandsOf[float64, float64](out, first, second, n)
	for i := range results {
		results[i] = canonical(x[i] + y[i])
	}
}

// cumulateRows takes two rows at once where it can, so that one's additions fill the other's waits.
func cumulateRows[T int64 | float32 | float64, Total int64 | float64](out, x *loop.Block, totals []Total) {
	for line := 0; line < len(totals); line += 2 {
		if line+1 < len(totals) {
			totals[line], totals[line+1] = twoRunningSums(rowOf[T](out, line), rowOf[T](out, line+1), rowOf[T](x, line), rowOf[T](x, line+1), totals[line], totals[line+1])
		} else {
			totals[line] = runningSums(rowOf[T](out, line), rowOf[T](x, line), totals[line])
		}
	}
	for line, total := range totals {
		if !math.IsNaN(float64(total)) { // and so neither is any sum before it
			continue
		}
		for i, sum := range rowOf[T](out, line) {
			rowOf[T](out, line)[i] = T(canonical(float64(sum)))
		}
	}
}

func runningSums[T int64 | float32 | float64, Total int64 | float64](out, x []T, total Total) Total {
	for i, term := range x[:len(out)] {
		total += Total(term)
		out[i] = T(total)
	}
	return total
}

func twoRunningSums[T int64 | float32 | float64, Total int64 | float64](out0, out1, x0, x1 []T, total0, total1 Total) (_, _ Total) {
	out1, x0, x1 = out1[:len(out0)], x0[:len(out0)], x1[:len(out0)]
	for i := range out0 {
		total0, total1 = total0+Total(x0[i]), total1+Total(x1[i])
		out0[i], out1[i] = T(total0), T(total1)
	}
	return total0, total1
}
