package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestConvertCastsFloatsAndReportsTheLoss(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", map[string]string{"format": "pt"},
		item("w", dtype.F32, 1+0x1p-12, 1e-10, math.Inf(-1)), item("norm", dtype.BF16, 1), item("ids", dtype.I16, 7))
	succeeds(t, "convert a.safetensors b.safetensors --to half", "w F32 → F16 0.000244 0.000173 0 1 0", "3 tensors", "2 cast")
	wantHalves(t, load(t, "b.safetensors", "w"), dtype.F16, 0x3c00, 0, 0xfc00)
	wantHalves(t, load(t, "b.safetensors", "ids"), dtype.I16, 7)
	succeeds(t, "info b.safetensors", "format pt")

	succeeds(t, "convert a.safetensors c.safetensors --to f16 --rounding toward-positive --skip n*")
	wantHalves(t, load(t, "c.safetensors", "w"), dtype.F16, 0x3c01, 1, 0xfc00)
	wantHalves(t, load(t, "c.safetensors", "norm"), dtype.BF16, 0x3f80)

	succeeds(t, "convert a.safetensors d.npz --to f16 --only norm --drop ids", `metadata "format"`, `Dropped "ids"`)
	succeeds(t, "info d.npz", "w F32", "norm F16", "total 2 tensors")

	for _, flag := range []string{"--only", "--skip", "--drop"} {
		fails(t, "convert a.safetensors e.npz --to f16 "+flag+" typo*", "typo*", "matches no tensor")
	}
	fails(t, "convert a.safetensors e.npz --skip w", "need a dtype or a layout")
	fails(t, "convert a.safetensors e.npz --to float", "ambiguous")
	fails(t, "convert a.safetensors e.npz --to f16 --rounding odd", "nearest-even")
	fails(t, "convert a.safetensors e.txt", "e.txt")
}

func TestConvertRefusesOverflow(t *testing.T) {
	t.Chdir(t.TempDir())
	const piece = 256 << 10
	values := make([]float64, 2*piece)
	values[piece+5] = 65536
	save(t, "a.safetensors", nil, item("big", dtype.BF16, values...))
	fails(t, "convert a.safetensors b.safetensors --to f16", `"big"`, fmt.Sprint("element ", piece+5), "--saturate")
	succeeds(t, "convert a.safetensors b.safetensors --to f16 --saturate", "big BF16 → F16 32 0.0442 1 0 0")
	succeeds(t, "show b.safetensors", "65504")
	fails(t, "convert a.safetensors c.safetensors --to f16 --rounding toward-zero", `"big"`)
	save(t, "a.safetensors", nil, item("mask", dtype.F32, 0, math.Inf(-1)))
	fails(t, "convert a.safetensors c.safetensors --to f8e4m3fn", `"mask"`, "element 1")
	fails(t, "convert a.safetensors c.safetensors --to i8", `"mask"`, "element 1")
	succeeds(t, "convert a.safetensors c.safetensors --to f8e5m2", "No value changed")
}

func TestConvertMatchesOneWholeCast(t *testing.T) {
	t.Chdir(t.TempDir())
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, 2402*1001)
	for i := range values {
		values[i] = 8*random.Float32() - 4
	}
	source := tensor.Must(tensor.FromSlice(values, 2402, 1001))
	save(t, "a.safetensors", nil, archive.NewItem("w", source))
	for _, dt := range []dtype.DType{dtype.BF16, dtype.F4E2M1} {
		want := tensor.Must(source.Cast(dt))
		loss, _ := tensor.Compare(source, want)
		succeeds(t, fmt.Sprint("convert a.safetensors b.safetensors -f --to ", dt), strings.Join(lossCells(checkpoint.Change{Name: "w", From: "F32", To: dt.String(), Loss: loss}), " "))
		if same, err := tensor.Identical(load(t, "b.safetensors", "w"), want); !same {
			t.Errorf("%v: the bits differ (%v)", dt, err)
		}
	}
}

func TestConvertReplacesOnlyWhenTold(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, item("w", dtype.BF16, 1))
	fails(t, "convert a.safetensors a.safetensors --to f16", "--force")
	wantHalves(t, load(t, "a.safetensors", "w"), dtype.BF16, 0x3f80)
	succeeds(t, "convert a.safetensors a.safetensors --to f16 --force")
	wantHalves(t, load(t, "a.safetensors", "w"), dtype.F16, 0x3c00)
}

func TestConvertKeepsShards(t *testing.T) {
	t.Chdir(t.TempDir())
	const index = "model.safetensors.index.json"
	save(t, "model-00001-of-00002.safetensors", map[string]string{"format": "pt"}, item("a", dtype.BF16, 1))
	save(t, "model-00002-of-00002.safetensors", map[string]string{"format": "pt"}, item("b", dtype.BF16, 2))
	put(t, index, `{"weight_map": {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}}`)
	succeeds(t, "convert . out/ --to f16")
	wantHalves(t, load(t, "out/model-00002-of-00002.safetensors", "b"), dtype.F16, 0x4000)
	succeeds(t, "info out", "a F16 [1] 2 B model-00001-of-00002.safetensors", "format pt")
	succeeds(t, "convert out whole.safetensors", "2 shards")
	fails(t, "convert . new/ --to u4", "U4")

	if err := os.Remove("out/" + index); err != nil {
		t.Fatal(err)
	}
	fails(t, "convert . out/"+index, "model-00001-of-00002.safetensors", "--force")
}

func TestConvertRefusesQuantizedTensors(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		weight, scale string
		dt            dtype.DType
	}{
		{"q.weight", "q.weight_scale_inv", dtype.F8E4M3FN}, {"q.weight", "q.scale_weight", dtype.F8E5M2},
		{"q.weight", "q.weight_scale_2", dtype.U8}, {"q.up_blocks", "q.up_scales", dtype.U8},
		{"q.qweight", "q.scales", dtype.I32}, {"q.weight", "q.biases", dtype.U32},
		{"q.weight", "q.weight.absmax", dtype.BF16}, {"q.weight", "q.SCB", dtype.I8},
	} {
		save(t, "a.safetensors", nil, item(c.weight, c.dt, 1), item(c.scale, dtype.F32, 2),
			item("logit_scale", dtype.F32, 1), item("ids", dtype.I64, 1), item("norm.scale", dtype.F32, 1))
		fails(t, "convert a.safetensors b.safetensors -f --to f16", c.weight, c.scale, "--skip")
		succeeds(t, "convert a.safetensors b.safetensors -f --to f16 --skip q.*", "2 cast")
		succeeds(t, "diff a.safetensors b.safetensors", c.scale+" F32 → F32", "5 equal")
	}
	save(t, "a.safetensors", nil, item("w", dtype.F8E4M3FN, 1))
	succeeds(t, "convert a.safetensors b.safetensors -f --to f16", `no scale beside "w"`)
}

func TestAnEntryWithNoDTypeIsNeverDroppedInSilence(t *testing.T) {
	t.Chdir(t.TempDir())
	const header = `{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"odd":{"dtype":"X8","shape":[1],"data_offsets":[1,2]}}`
	put(t, "a.safetensors", string(rune(len(header)))+"\x00\x00\x00\x00\x00\x00\x00"+header+"12")
	succeeds(t, "info a.safetensors", "odd X8 (unsupported)")
	succeeds(t, "info a.safetensors --json", `"dtype": null`)
	succeeds(t, "show a.safetensors", "odd X8 (unsupported)", "w U8 [1] 49")
	succeeds(t, "diff a.safetensors a.safetensors", "1 not compared")
	fails(t, "convert a.safetensors b.npz", `"odd"`, "--drop")
	succeeds(t, "convert a.safetensors b.npz --drop odd", `Dropped "odd"`)
}

func TestRawAndVoidInput(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "a.bin", "\x80\x3f\x00\x40")
	succeeds(t, "convert a.bin b.safetensors --dtype bf16 --shape 2,1 --to f16")
	succeeds(t, "show b.safetensors", "[[1.], [2.]]")
	succeeds(t, "diff a.bin b.safetensors --dtype bf16 --shape -1,1", "1 equal")
	fails(t, "info a.bin --dtype bf16 --shape 3", "a.bin")
	fails(t, "info a.bin --shape 2", "--dtype")
	fails(t, "convert a.bin c.npy --dtype bf16 --shape 2", "BF16")
	const header = "{'descr': '<V2', 'fortran_order': False, 'shape': (2,)}\n"
	put(t, "c.npy", "\x93NUMPY\x01\x00"+string(rune(len(header)))+"\x00"+header+"\x80\x3f\x00\x40")
	succeeds(t, "show c.npy --dtype bf16", "[1., 2.]")
}

func TestEveryFormatRoundTrips(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, item("w", dtype.BF16, 1, -2.5, 0x1p-20))
	for _, extension := range []string{".safetensors", ".npy", ".npz", ".pb", ".tosa"} {
		succeeds(t, "convert a.safetensors b"+extension+" --to f16", "No value changed")
		succeeds(t, "diff a.safetensors b"+extension+" --tosa-schema new", "BF16 → F16", "1 equal, 0 different")
	}
	succeeds(t, "convert a.safetensors c.npy --to f32", `cannot hold the name "w"`)
}

func TestConvertSaysWhatTheOutputLacks(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.onnx", map[string]string{"author": "me"}, item("w", dtype.F16, 1))
	for _, out := range []string{"b.npy", "b.executorch", "b.raw"} {
		succeeds(t, "convert a.onnx "+out, `metadata "author"`, `name "w"`)
	}
	if text := succeeds(t, "convert a.onnx b.tosa", `metadata "author"`); strings.Contains(text, "operator") {
		t.Errorf("weights alone lose no operator:\n%s", text)
	}
	weights, err := os.ReadFile("a.onnx")
	if err != nil {
		t.Fatal(err)
	}
	node := onnxproto.Message{}.Nested(onnxproto.GraphNode, onnxproto.Message{}.Text(onnxproto.NodeOp, "Relu"))
	put(t, "a.onnx", string(onnxproto.Message(weights).Nested(onnxproto.ModelGraph, node)))
	succeeds(t, "convert a.onnx c.onnx", "Dropped the graph of 1 operator")
	fails(t, "convert a.onnx a.onnx --force", "operators")
}
