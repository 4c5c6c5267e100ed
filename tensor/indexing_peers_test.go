package tensor_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestIndexingMatchesNumPy(t *testing.T) {
	python, path := testenv.Torch(t), filepath.Join(t.TempDir(), "cases.safetensors")
	if output, err := exec.CommandContext(t.Context(), python, "testdata/indexing.py", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	file := must(formats.Open(path))
	t.Cleanup(func() { must(0, file.Close()) })
	compared := map[string]int{}
	for _, e := range file.Entries() {
		name, isResult := strings.CutSuffix(e.Name, "/want")
		if !isResult {
			continue
		}
		part := func(part string) *tensor.Tensor { return must(file.Tensor(name + "/" + part)) }
		call, _, _ := strings.Cut(name, "/")
		if got, err := runIndexingCase(call, part); err != nil || !must(tensor.Identical(got, part("want"))) {
			t.Errorf("%s %v: got %v, %v, want %v", name, part("args"), got, err, part("want"))
		}
		compared[call]++
	}
	if t.Log(compared); len(compared) != 7 {
		t.Error("a call has no cases")
	}
}

func runIndexingCase(call string, part func(name string) *tensor.Tensor) (*tensor.Tensor, error) {
	args := must(tensor.ToSlice[int](part("args")))
	switch call {
	case "Arange":
		return tensor.Arange(part("want").DType(), args[0], args[1], args[2])
	case "TakeAlong":
		return tensor.TakeAlong(part("x"), args[0], part("indices"))
	case "PutAlong":
		dst := must(part("x").Clone())
		return dst, tensor.PutAlong(dst, args[0], part("indices"), part("values"))
	case "NonZero":
		return tensor.NonZero(part("x"))
	case "Compress":
		return tensor.Compress(part("x"), args[0], part("mask"))
	case "PackBits":
		return tensor.PackBits(part("x"), args[0], tensor.BitOrder(args[1]))
	}
	return tensor.UnpackBits(part("x"), args[0], append(args, tensor.AllBits)[2], tensor.BitOrder(args[1]))
}
