package main

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestRowOfAKnownBlock(t *testing.T) {
	// The scale is 1, and 5 is a tie that goes to 4: an error of 1 against a
	// norm of 5, in two elements of 4 bits and a scale of 8.
	var out strings.Builder
	err := printTable(&out, tensor.Must(tensor.FromSlice([]float32{5, 0}, 2)))
	got := strings.Join(strings.Fields(out.String()), " ")
	if want := "| MXFP4 | 8.000 | 20.00% | 1.00e+00 |"; err != nil || !strings.Contains(got, want) {
		t.Errorf("got %s, %v; want the row %s", got, err, want)
	}
}

func TestWeightsWithNoRelativeError(t *testing.T) {
	for _, values := range [][]float64{{}, {0, 0}, {1, math.NaN()}, {1, math.Inf(1)}} {
		if printTable(io.Discard, tensor.Must(tensor.FromSlice(values, len(values)))) == nil {
			t.Errorf("%v was accepted", values)
		}
	}
}
