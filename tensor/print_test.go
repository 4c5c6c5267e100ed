package tensor_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestPrintsAsNumPyDoes(t *testing.T) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/numpy_cases.jsonl"))) {
		var c struct {
			DType         dtype.DType
			Data          []byte
			Stored, Shape []int
			Text          string
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		x := must(must(tensor.FromBlob(c.DType, c.Data, c.Stored...)).BroadcastTo(c.Shape...))
		got, _, _ := strings.Cut(fmt.Sprint(x), "shape=")
		if want := "tensor(" + c.Text + ","; strings.TrimSpace(got) != want {
			t.Errorf("%v: got\n%s\nwant\n%s", c.DType, got, want)
		}
	}
}

func TestPrintsWhatNumPyLacks(t *testing.T) {
	for got, want := range map[string]string{
		fmt.Sprint(must(tensor.FromBlob(dtype.F8E4M3FN, []byte{0x7E, 0xFF}, 2))): "tensor([448.,  nan], shape=(2,), dtype=F8E4M3FN)",
		fmt.Sprint(must(tensor.FromBlob(dtype.I4, []byte{0x78}, 2))):             "tensor([-8,  7], shape=(2,), dtype=I4)",
		fmt.Sprint(must(tensor.Full(dtype.BF16, 0.1))):                           "tensor(0.100098, shape=(), dtype=BF16)",
		fmt.Sprintf("%.2f", must(tensor.Full(dtype.F64, 2.0/3))):                 "tensor(0.67, shape=(), dtype=F64)",
		fmt.Sprint((*tensor.Tensor)(nil)):                                        "<nil>",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	manyAxes := must(must(tensor.Ones(dtype.U8)).BroadcastTo(slices.Repeat([]int{2}, 30)...))
	if n := strings.Count(manyAxes.String(), "1"); n != 4096 {
		t.Errorf("printed %d of 2^30 elements", n)
	}
}
