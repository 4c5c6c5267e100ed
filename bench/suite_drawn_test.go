package main

import (
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestDrawnCasesRepeatAndRun(t *testing.T) {
	for i := range uint64(1000) {
		d := drawCase(1, i)
		if again := drawCase(1, i); again.name != d.name {
			t.Fatalf("drew %s, and then %s", d.name, again.name)
		}
		switch n := product(d.shape); {
		case n < 200 || n > 5<<20:
			t.Errorf("%s has %d elements", d.name, n)
		case n < 4096:
			if err := d.lineup().ours(2); err != nil {
				t.Errorf("%s: %v", d.name, err)
			}
		}
	}
}

func TestDrawnLayoutsAreWhatThePeersAreTold(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 2)), standardNormal.sample(dtype.F32, 2, 3, 4)
	for range 100 {
		l := drawLayout(random, 3)
		memory, view, offset := l.place(values)
		last := []int{1, 2, 3}
		for axis, stride := range view.Strides() {
			offset += last[axis] * stride
		}
		if l.kind == "broadcast" {
			last[l.axis] = 0
		}
		if want := must(tensor.At[float32](values, last...)); elementsOf[float32](memory)[offset] != want {
			t.Errorf("%v: the last element is not at %d", l, offset)
		}
	}
}
