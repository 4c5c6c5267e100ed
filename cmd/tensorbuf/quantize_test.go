package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func filled(name string, dt dtype.DType, value float64, shape ...int) archive.Item {
	return archive.NewItem(name, tensor.Must(tensor.Full(dt, value, shape...)))
}

func wantAt(t *testing.T, got *tensor.Tensor, want float64, index ...int) {
	t.Helper()
	if x, err := tensor.At[float64](got, index...); err != nil || x != want {
		t.Errorf("at %v of %v: got %v, %v; want %v", index, got.Shape(), x, err, want)
	}
}

func TestPublishedLayoutsAreRead(t *testing.T) {
	t.Chdir(t.TempDir())
	const first, second = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
	tiles := archive.NewItem("d.weight_scale_inv", tensor.Must(tensor.FromSlice([]float32{1, 2, 4, 8}, 2, 2)))
	// The nibbles of 0xF1 are 0.5 and then -6.
	save(t, first, nil, filled("d.weight", dtype.F8E4M3FN, 3, 130, 129),
		filled("experts.down_proj_blocks", dtype.U8, 0xF1, 2, 3, 1, 16), filled("experts.down_proj_scales", dtype.U8, 128, 2, 3, 1),
		filled("n.weight", dtype.U8, 0xF1, 2, 8), filled("n.weight_scale", dtype.F8E4M3FN, 3, 2, 1),
		filled("n.weight_scale_2", dtype.F32, 0.5), filled("n.input_scale", dtype.F32, 1))
	save(t, second, nil, tiles)
	fails(t, "convert "+first+" b.safetensors --to bf16", "d.weight", "another shard")
	fails(t, "convert "+second+" b.safetensors --to bf16", "d.weight_scale_inv", "another shard")
	index := ""
	for _, name := range []string{"d.weight", "experts.down_proj_blocks", "experts.down_proj_scales", "n.weight", "n.weight_scale", "n.weight_scale_2", "n.input_scale"} {
		index += `"` + name + `":"` + first + `",`
	}
	put(t, "model.safetensors.index.json", `{"weight_map":{`+index+`"d.weight_scale_inv":"`+second+`"}}`)
	succeeds(t, "convert . out/ --to bf16", "3 dequantised", "No value changed")
	wantAt(t, load(t, "out", "d.weight"), 6, 0, 128)
	wantAt(t, load(t, "out", "d.weight"), 12, 129, 127)
	wantAt(t, load(t, "out", "experts.down_proj"), 1, 1, 30, 1)
	wantAt(t, load(t, "out", "experts.down_proj"), -12, 1, 31, 2)
	wantAt(t, load(t, "out", "n.weight"), -9, 1, 15)
	succeeds(t, "diff . out", "4 equal, 0 different, 0 not compared")
	succeeds(t, "show .", "d.weight fp8-block [130 129] 3 24")
	succeeds(t, "show . n.weight", "Dequantised from nvfp4", "-9 0.75")
	fails(t, "convert . b.safetensors --to f8e5m2", "wide float")
	fails(t, "convert . b.safetensors --to bf16 --drop *_scale_inv", "without its scales")
}

func TestQuantisingInBandsMatchesTheWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, 608*512)
	for i := range values {
		values[i] = (random.Float32() - 0.5) * float32(1+i/5000)
	}
	source := tensor.Must(tensor.Must(tensor.FromSlice(values, 608, 512)).Cast(dtype.BF16))
	save(t, "a.safetensors", nil, archive.NewItem("q.weight", source), filled("embed.weight", dtype.BF16, 1, 2, 32), item("q.bias", dtype.BF16, 1))
	for _, name := range packingNames() {
		var f planFlags
		if err := f.setTarget(name); err != nil {
			t.Fatal(err)
		}
		whole, err := quant.Quantize(source, f.packing.scheme)
		if err != nil {
			t.Fatal(err)
		}
		loss, _ := tensor.Compare(source, tensor.Must(whole.Dequantize(dtype.F64)))
		row := strings.Join(lossCells("q.weight", dtype.BF16, f.packing, loss), " ")
		succeeds(t, "convert a.safetensors b.safetensors -f --to "+name, "1 quantised", row)
		succeeds(t, "diff a.safetensors b.safetensors", row, "2 equal, 1 different, 0 not compared")
		succeeds(t, "convert b.safetensors c.safetensors -f --to bf16")
		if same, err := tensor.Identical(load(t, "c.safetensors", "q.weight"), tensor.Must(whole.Dequantize(dtype.BF16))); !same {
			t.Errorf("%s: the bits differ (%v)", name, err)
		}
	}

	stack := tensor.Must(source.Reshape(1, 608, 512))
	save(t, "a.safetensors", nil, archive.NewItem("experts.down_proj", stack))
	succeeds(t, "convert a.safetensors b.safetensors -f --to MXFP4")
	if shape := load(t, "b.safetensors", "experts.down_proj_blocks").Shape(); !slices.Equal(shape, []int{1, 512, 19, 16}) {
		t.Errorf("the blocks have shape %v", shape)
	}
	succeeds(t, "convert b.safetensors c.safetensors -f --to bf16")
	whole, _ := quant.Quantize(stack, quant.MXFP4.WithBlock(quant.Runs(1, 32)))
	if same, err := tensor.Identical(load(t, "c.safetensors", "experts.down_proj"), tensor.Must(whole.Dequantize(dtype.BF16))); !same {
		t.Errorf("the experts differ (%v)", err)
	}
}

func TestQuantisingLosesNothingInSilence(t *testing.T) {
	t.Chdir(t.TempDir())
	const convert = "convert a.safetensors b.safetensors -f --to "
	save(t, "a.safetensors", nil, filled("ok", dtype.F32, 1, 2, 32), filled("odd", dtype.F32, 1, 2, 33), filled("inf", dtype.F32, math.Inf(1), 2, 32))
	fails(t, convert+"mxfp4", `"inf"`, "64 Inf")
	fails(t, convert+"mxfp4 --only odd", "multiple of 32")
	succeeds(t, convert+"mxfp4 --skip inf", `Left "odd" unquantised`)
	succeeds(t, "info b.safetensors", "ok.blocks U8 [2 1 16]", "ok.scales U8 [2 1]")

	elements := filled("q.weight", dtype.F8E4M3FN, 448, 2, 2)
	save(t, "a.safetensors", nil, elements, filled("q.weight_scale_inv", dtype.F32, 1, 2, 2))
	fails(t, convert+"bf16", "shape [1 1], not [2 2]")
	succeeds(t, "show a.safetensors q.weight", "no scale applied")
	save(t, "a.safetensors", nil, elements, filled("q.weight_scale", dtype.F32, 1), filled("q.pre_quant_scale", dtype.F32, 2, 2))
	fails(t, convert+"bf16", "not in a known layout")
	save(t, "a.safetensors", nil, elements, filled("q.weight_scale", dtype.F32, 1000))
	fails(t, convert+"f16", "--saturate")
}
