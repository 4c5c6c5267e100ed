package quant_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtest"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// wantEqual compares values, so the dtypes and the signs of zeros may differ.
func wantEqual(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if !must(tensor.Equal(must(got.Cast(dtype.F32)), must(want.Cast(dtype.F32)))) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wrapONNX joins elements to the scales and zero points of a case.
func wrapONNX(t *testing.T, c onnxtest.Case, elements *tensor.Tensor) *quant.Quantized {
	q := &quant.Quantized{Elements: elements, Scales: c.Input(1), ZeroPoints: c.Input(2)}
	q.Scheme = quant.Scheme{Element: elements.DType(), Scale: q.Scales.DType(), Rule: quant.AbsMax}
	if size := c.Int("block_size", 0); size > 0 {
		q.Scheme.Block = quant.Runs(c.Int("axis", 1), size)
	} else if q.Scales.Len() > 1 {
		q.Scheme.Block = quant.PerAxis(c.Int("axis", 1))
	}
	if q.ZeroPoints != nil && elements.DType().IsFloat() { // ONNX allows only zeros here
		wantEqual(t, "zero points", q.ZeroPoints, must(tensor.Zeros(dtype.F32, q.ZeroPoints.Shape()...)))
		q.ZeroPoints = nil
	}
	return q
}

func TestONNXConformance(t *testing.T) {
	onnxtest.Run(t, "test_quantizelinear*", 13, func(t *testing.T, c onnxtest.Case) {
		simdtest.OnEachTier(t, func() {
			q := wrapONNX(t, c, must(tensor.Ones(c.Outputs[0].DType(), c.Inputs[0].Shape()...)))
			must(0, quant.EncodeInto(q, c.Inputs[0]))
			wantEqual(t, "elements", q.Elements, c.Outputs[0])
		})
	})
	onnxtest.Run(t, "test_dequantizelinear*", 14, func(t *testing.T, c onnxtest.Case) {
		simdtest.OnEachTier(t, func() {
			if got := must(wrapONNX(t, c, c.Inputs[0]).Dequantize(c.Outputs[0].DType())); !must(tensor.Identical(got, c.Outputs[0])) {
				t.Errorf("got %v, want %v", got, c.Outputs[0])
			}
		})
	})
}

func openFile(t *testing.T, path string) archive.File {
	f := must(formats.Open(path))
	t.Cleanup(func() { must(0, f.Close()) })
	return f
}

func TestTrainedWeightsMatchPyTorch(t *testing.T) {
	python, model := testenv.Torch(t), openFile(t, filepath.Join(testenv.Corpus(t), "safetensors", "burn", "mnist.safetensors"))
	var contents archive.Contents
	for _, e := range model.Entries() {
		if len(e.Shape) < 2 {
			continue
		}
		matrix := must(must(model.Tensor(e.Name)).Reshape(e.Shape[0], -1))
		for _, dt := range []dtype.DType{dtype.F32, dtype.BF16} {
			contents.Items = append(contents.Items, archive.Item{
				Name: e.Name + "/" + dt.String(), DType: dt, Shape: matrix.Shape(),
				Produce: func(write func(*tensor.Tensor, ...dtype.Option) error) error { return write(matrix) },
			})
		}
	}
	in, out := filepath.Join(t.TempDir(), "in.safetensors"), filepath.Join(t.TempDir(), "out.safetensors")
	must(0, formats.Write(t.Context(), in, contents))
	if output, err := exec.CommandContext(t.Context(), python, "testdata/reference.py", in, out).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	weights, reference, compared := openFile(t, in), openFile(t, out), 0
	for _, e := range weights.Entries() {
		for name, s := range published {
			rules := []quant.Rule{s.Rule}
			if s.Rule == quant.Floor && e.DType == dtype.BF16 {
				rules = append(rules, quant.Ceil, quant.Even, quant.RCeil)
			}
			for _, rule := range rules {
				key, q := e.Name+"/"+name+"/"+rule.String(), must(quant.Quantize(must(weights.Tensor(e.Name)), s.WithRule(rule)))
				wantEqual(t, key+" scales", q.Scales, must(reference.Tensor(key+"/scales")))
				if want := must(reference.Tensor(key + "/values")); !must(tensor.Identical(must(q.Dequantize(want.DType())), want)) {
					t.Errorf("%s: the values differ", key)
				}
				compared += 2
			}
		}
	}
	if compared == 0 || compared != len(reference.Entries()) {
		t.Errorf("compared %d tensors of %d", compared, len(reference.Entries()))
	}
}

var published = map[string]quant.Scheme{
	"MXFP8E4M3": quant.MXFP8E4M3, "MXFP8E5M2": quant.MXFP8E5M2, "MXFP6E2M3": quant.MXFP6E2M3, "MXFP6E3M2": quant.MXFP6E3M2,
	"MXFP4": quant.MXFP4, "MXINT8": quant.MXINT8, "NVFP4": quant.NVFP4,
}
