package search

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestPoolIgnoresThePadding(t *testing.T) {
	const texts, tokens, dim = 8, 128, 384
	random := rand.New(rand.NewPCG(8, 3))
	values, keep := make([]dtype.Float16, texts*tokens*dim), make([]int64, texts*tokens)
	var sums [texts][dim]float64
	for i := range values {
		text, token := i/dim/tokens, i/dim%tokens
		values[i] = dtype.NewFloat16(math.NaN())
		if token < 18*text { // the first text is all padding
			values[i], keep[i/dim] = dtype.NewFloat16(random.NormFloat64()), 1
			sums[text][i%dim] += values[i].Float64()
		}
	}
	embeddings, mask := tensor.Must(tensor.FromSlice(values, texts, tokens, dim)), tensor.Must(tensor.FromSlice(keep, texts, tokens))
	vectors, err := tensor.ToSlice[float64](tensor.Must(Pool(embeddings, mask)))
	if err != nil {
		t.Fatal(err)
	}
	for text, sum := range sums {
		length := math.SmallestNonzeroFloat64
		for _, x := range sum {
			length = math.Hypot(length, x)
		}
		for i, x := range sum {
			got, want := vectors[text*dim+i], x/length
			if !(math.Abs(got-want) <= 1e-6) {
				t.Fatalf("value %d of text %d is %v, want %v", i, text, got, want)
			}
		}
	}
}
