package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// Change is how the values of one weight differ between two models.
type Change struct {
	Name string
	// From and To are the weight's [Weight.Kind] in each.
	From, To string
	tensor.Loss
}

// IsExact reports whether every value is the same.
func (c Change) IsExact() bool { return c.Loss == tensor.Loss{Finite: c.Finite} }

// Comparison is the result of [Diff].
type Comparison struct {
	// Changes has a row for each pair of weights, equal or not, in the first model's order.
	Changes []Change
	// Unpaired lists the weights that could not be compared.
	Unpaired []Unpaired
}

// Unpaired is a weight that has no partner, or one of another shape or an unknown type.
type Unpaired struct {
	Name string
	// Reason calls the models A and B. It may hold text from the files, in quotes.
	Reason string
}

// Diff measures the error of each weight of b against that of a, whatever their
// dtypes and layouts. Weights pair by name; two models of one weight each always pair.
func Diff(ctx context.Context, a, b *Model) (*Comparison, error) {
	waiting := map[string]*Weight{}
	for i := range b.weights {
		waiting[b.weights[i].Name] = &b.weights[i]
	}
	if len(a.weights) == 1 && len(b.weights) == 1 {
		waiting = map[string]*Weight{a.weights[0].Name: &b.weights[0]}
	}
	c, workers := new(Comparison), newPipeline(ctx)
	defer workers.Drain()
	for i := range a.weights {
		x := &a.weights[i]
		y := waiting[x.Name]
		delete(waiting, x.Name)
		if reason := whyUnpaired(x, y); reason != "" {
			c.Unpaired = append(c.Unpaired, Unpaired{x.Name, reason})
			continue
		}
		loss, err := compare(workers, a, b, x, y)
		if err != nil {
			return nil, inTensor(x.Name, err)
		}
		c.Changes = append(c.Changes, Change{x.Name, x.Kind(), y.Kind(), loss})
	}
	for _, y := range b.weights {
		if waiting[y.Name] != nil {
			c.Unpaired = append(c.Unpaired, Unpaired{y.Name, "only in B"})
		}
	}
	return c, nil
}

func whyUnpaired(x, y *Weight) string {
	switch {
	case y == nil:
		return "only in A"
	case errors.Is(x.Err, ErrNoDType) || errors.Is(y.Err, ErrNoDType):
		return fmt.Sprintf("type %q in A, %q in B", x.Parts[0].Type, y.Parts[0].Type)
	case (x.Err == nil) != (y.Err == nil) && x.DType != y.DType:
		return fmt.Sprintf("quantized on one side, and %v", errors.Join(x.Err, y.Err))
	case !slices.Equal(x.Shape, y.Shape):
		return fmt.Sprintf("shape %v in A, %v in B", x.Shape, y.Shape)
	}
	return ""
}

func compare(workers *pipeline, a, b *Model, x, y *Weight) (tensor.Loss, error) {
	want, err := a.source(x, false)
	if err != nil {
		return tensor.Loss{}, err
	}
	got, err := b.source(y, false)
	if err != nil {
		return tensor.Loss{}, err
	}
	isComplex := x.DType.IsComplex() || y.DType.IsComplex()
	if want.plain != nil && got.plain != nil && !isComplex {
		return tensor.Compare(want.plain, got.plain)
	}
	p := cut(x.Shape, usualRowStep)
	all, err := workers.run(&task{Count: p.Count(), Fill: func(i int, s *slot, temporary *arena) (err error) {
		var f firstError
		u, v := f.get(want.piece(p, i, temporary)), f.get(got.piece(p, i, temporary))
		if isComplex {
			u, v = f.get(complexParts(u, temporary)), f.get(complexParts(v, temporary))
		}
		s.Loss, err = tensor.Compare(u, v)
		f.check(err)
		return f.err
	}}, func(*slot) error { return nil })
	return all.Loss, err
}

// Check returns an error unless every weight was compared, no absolute error is
// above the tolerance, and the same values are finite in both models.
func (c *Comparison) Check(tolerance float64) error {
	var names []string
	for _, change := range c.Changes {
		if change.MaxError > tolerance || change.Overflowed+change.NonFiniteChanged > 0 {
			names = append(names, change.Name)
		}
	}
	if names != nil {
		return fmt.Errorf("the difference is more than %v in %s", tolerance, Abridge(names))
	}
	for _, u := range c.Unpaired {
		names = append(names, u.Name)
	}
	if names != nil {
		return fmt.Errorf("could not compare %s", Abridge(names))
	}
	return nil
}
