package main

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func row(values ...float32) *tensor.Tensor { return tensor.Must(tensor.FromSlice(values, -1)) }

func TestHalfvecLayout(t *testing.T) {
	got, err := appendHalfvec(nil, tensor.Must(toHalf(row(1, -2, 0.1))))
	// Python's struct.pack(">HH3e", 3, 0, 1, -2, 0.1).
	if want := "000300003c00c0002e66"; err != nil || hex.EncodeToString(got) != want {
		t.Errorf("got %x, %v; want %s", got, err, want)
	}
}

func TestWhatPgvectorRefuses(t *testing.T) {
	for _, value := range []float64{math.NaN(), math.Inf(-1), 65520} {
		if _, err := toHalf(row(0, float32(value))); err == nil {
			t.Errorf("%v was accepted", value)
		}
	}
	for _, dim := range []int{0, 16001} {
		if _, err := appendHalfvec(nil, tensor.Must(tensor.Zeros(dtype.F16, dim))); err == nil {
			t.Errorf("%d values were accepted", dim)
		}
	}
}
