package main

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestARequestIsRight(t *testing.T) {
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
	response, err := respond(nil, embeddings, mask)
	if err != nil {
		t.Fatal(err)
	}
	for text, sum := range sums {
		length := math.SmallestNonzeroFloat64
		for _, x := range sum {
			length = math.Hypot(length, x)
		}
		for i, x := range sum {
			got, want := dtype.Float16FromBits(binary.LittleEndian.Uint16(response[2*(text*dim+i):])).Float64(), x/length
			if !(math.Abs(got-want) <= math.Abs(want)*0x1.01p-11+0x1p-25) {
				t.Fatalf("value %d of text %d is %v, want %v", i, text, got, want)
			}
		}
	}
}
