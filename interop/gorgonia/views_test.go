package gorgonia_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	gt "gorgonia.org/tensor"

	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/interop/gorgonia"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shares(x *tensor.Tensor, d *gt.Dense) bool {
	v := (*view.View)(x)
	first, _ := v.Address(v.Layout().Offset())
	return first == unsafe.Pointer(&d.Raw[0])
}

func ramp(n int) []float64 {
	data := make([]float64, n)
	for i := range data {
		data[i] = float64(i + 1)
	}
	return data
}

func randomShape(r *rand.Rand) gt.Shape {
	shape := make(gt.Shape, r.IntN(5))
	for i := range shape {
		shape[i] = 1 + r.IntN(4)
	}
	return shape
}

// checkAt requires that Gorgonia's At gives scale times each element of x.
func checkAt(t *testing.T, what string, x *tensor.Tensor, d gt.Tensor, scale float64) {
	t.Helper()
	if !slices.Equal(x.Shape(), []int(d.Shape())) {
		t.Fatalf("%s: shape %v, Gorgonia has %v", what, x.Shape(), d.Shape())
	}
	index := make([]int, x.Rank())
	for flat := range x.Len() {
		for axis := x.Rank() - 1; axis >= 0; axis-- {
			flat, index[axis] = flat/x.Dim(axis), flat%x.Dim(axis)
		}
		if got, want := must(d.At(index...)), scale*must(tensor.At[float64](x, index...)); got != want {
			t.Fatalf("%s: shape %v, strides %v, at %v: Gorgonia has %v, want %v", what, x.Shape(), x.Strides(), index, got, want)
		}
	}
}

func TestFromDenseSharesRandomViews(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		shape := randomShape(r)
		opts := []gt.ConsOpt{gt.WithShape(shape...), gt.WithBacking(ramp(shape.TotalSize()))}
		columnMajor := r.IntN(3) == 0
		if columnMajor {
			opts = append(opts, gt.AsFortran(nil))
		}
		d := gt.New(opts...)
		// Gorgonia's own T and Slice panic on a Dense that has fewer strides than axes.
		transpose := func() {
			if d.Dims() > 1 && len(d.Strides()) == d.Dims() && r.IntN(2) == 0 {
				if err := d.T(r.Perm(d.Dims())...); err != nil {
					t.Fatal(err)
				}
			}
		}
		transpose()
		if d.Dims() > 0 && len(d.Strides()) == d.Dims() && r.IntN(3) > 0 {
			cuts := make([]gt.Slice, d.Dims())
			for axis, n := range d.Shape() {
				if start := r.IntN(n); r.IntN(2) == 0 {
					cuts[axis] = gt.S(start, start+1+r.IntN(n-start), 1+r.IntN(2))
				}
			}
			d = must(d.Slice(cuts...)).(*gt.Dense)
			transpose()
		}
		x := must(gorgonia.FromDense(d))
		checkAt(t, "FromDense", x, d, 1)
		if !shares(x, d) {
			t.Fatalf("copied %v", d.Info())
		}
	}
}

func randomView(r *rand.Rand) *tensor.Tensor {
	shape := randomShape(r)
	x := must(tensor.FromSlice(ramp(shape.TotalSize()), shape...))
	for axis, n := range shape {
		if r.IntN(3) == 0 {
			x = must(x.Slice(axis, r.IntN(n), n, 1+r.IntN(2)))
		}
		if r.IntN(12) == 0 {
			x = must(x.Flip(axis))
		}
	}
	if r.IntN(2) == 0 {
		x = must(x.Permute(r.Perm(x.Rank())...))
	}
	return x
}

func checkArithmetic(t *testing.T, x *tensor.Tensor, d *gt.Dense) {
	t.Helper()
	values := must(tensor.ToSlice[float64](x))
	plain := gt.New(gt.WithShape(x.Shape()...), gt.WithBacking(values))
	checkAt(t, "At", x, d, 1)
	checkAt(t, "Materialize", x, d.Materialize(), 1)
	checkAt(t, "Add", x, must(d.Add(plain)), 2)
	checkAt(t, "Add on the right", x, must(plain.Add(d)), 2)
	checkAt(t, "MulScalar", x, must(d.MulScalar(3.0, true)), 3)
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	if x.Rank() > 0 {
		if got := must(d.Sum()).Get(0); got != sum {
			t.Fatalf("Sum of %v is %v, want %v", d.Info(), got, sum)
		}
	}
}

func TestRandomViewsToGorgonia(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		x := randomView(r)
		d := must(gorgonia.ToDense(x))
		checkArithmetic(t, x, d)
		if shares(x, d) || d.RequiresIterator() {
			t.Fatalf("shape %v, strides %v: shared is %v, as %v", x.Shape(), x.Strides(), shares(x, d), d.Info())
		}

		reversed := false
		for axis, stride := range x.Strides() {
			reversed = reversed || stride < 0 && x.Dim(axis) > 1
		}
		d, err := gorgonia.ShareDense(x)
		if reversed && errors.Is(err, tensor.ErrNoView) {
			continue
		}
		if reversed || err != nil || !shares(x, d) {
			t.Fatalf("shape %v, strides %v: wrongly shared or refused: %v", x.Shape(), x.Strides(), err)
		}
		checkArithmetic(t, x, d)
		before := must(x.Clone())
		must(d.Add(must(gorgonia.ToDense(before)), gt.UseUnsafe()))
		checkAt(t, "Add in place", before, d, 2)
		checkAt(t, "after Add in place", x, d, 1)
	}
}

// These faults of Gorgonia's are why ToDense copies.
func TestToDenseAvoidsStrideFaults(t *testing.T) {
	data := ramp(6)
	x := must(tensor.FromSlice(data, 2, 3))
	gaps, transposed := must(x.Narrow(1, 0, 2)), must(x.Transpose(0, 1))
	identity := gt.I(gt.Float64, 2, 2, 0)
	checkAt(t, "MatMul", gaps, must(must(gorgonia.ToDense(gaps)).MatMul(identity)), 1)
	checkAt(t, "MatMul of a shared transpose", transposed, must(must(gorgonia.ShareDense(transposed)).MatMul(identity)), 1)
	if must(must(gorgonia.ShareDense(gaps)).MatMul(identity)).Eq(must(gorgonia.ToDense(gaps))) {
		t.Error("Gorgonia's MatMul now honors gaps: update the documentation")
	}
	must(gorgonia.ToDense(gaps)).Zero()
	if err := must(gorgonia.ToDense(transposed)).Reshape(6); err != nil || !slices.Equal(data, ramp(6)) {
		t.Errorf("the source became %v: %v", data, err)
	}
	if err := must(gorgonia.ShareDense(transposed)).Reshape(6); err != nil || slices.Equal(data, ramp(6)) {
		t.Errorf("Gorgonia's Reshape no longer moves memory: update the documentation: %v", err)
	}
}

// The manual lists these faults of Gorgonia's, so it must change when they go.
func TestDocumentedFaultsOfSharedViews(t *testing.T) {
	data := ramp(6)
	x := must(tensor.FromSlice(data, 2, 3))
	rows := must(must(gorgonia.ShareDense(must(x.Transpose(0, 1)))).Slice(gt.S(0, 2)))
	if rows.RequiresIterator() {
		t.Error("a slice of a transpose is no longer marked contiguous")
	}
	column := must(gorgonia.ShareDense(must(x.Narrow(1, 0, 1))))
	if err := column.T(); err != nil || must(column.At(0, 1)) == data[3] {
		t.Errorf("T no longer loses a column's stride: %v", err)
	}
	must(gorgonia.ShareDense(must(x.Narrow(1, 0, 2)))).Zero()
	if data[2] != 0 {
		t.Error("Zero no longer clears the gaps")
	}
}
