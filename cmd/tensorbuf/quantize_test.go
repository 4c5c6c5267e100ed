package main

import (
	"math"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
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
	succeeds(t, "convert . out/ --to bf16", "3 dequantized", "No value changed")
	wantAt(t, load(t, "out", "d.weight"), 6, 0, 128)
	wantAt(t, load(t, "out", "d.weight"), 12, 129, 127)
	wantAt(t, load(t, "out", "experts.down_proj"), 1, 1, 30, 1)
	wantAt(t, load(t, "out", "experts.down_proj"), -12, 1, 31, 2)
	wantAt(t, load(t, "out", "n.weight"), -9, 1, 15)
	succeeds(t, "diff . out", "3 equal, 0 different, 0 not compared")
	succeeds(t, "show .", "d.weight fp8-block [130 129] 3 24")
	succeeds(t, "show . n.weight", "Dequantized from nvfp4", "-9 0.75")
	fails(t, "convert . b.safetensors --to f8e5m2", "16 bits or more")
	fails(t, "convert . b.safetensors --to bf16 --drop *_scale_inv", "without its scales")
}

func TestFlagsReachTheLibrary(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, filled("m.0.weight", dtype.BF16, 0.25, 2, 64), filled("m.1.weight", dtype.BF16, 0.25, 2, 64))
	fails(t, "convert a.safetensors b.safetensors --to int8", "int8-channel", "--lossy")
	fails(t, "convert a.safetensors pytorch_model.bin", ".raw")
	succeeds(t, `convert a.safetensors out/ --to INT4_GROUP --group-size 32 --max-shard-size 100B --rename ^m\.(\d)=$1_\1`, "2 quantized", "will not load")
	succeeds(t, "info out", "1_1.weight_scale F32 [2 2] 16 B model-00002-of-00002.safetensors")
	succeeds(t, "convert out b.safetensors --dequantize f16", "2 dequantized")
	fails(t, "convert a.safetensors c.safetensors --max-shard-size 1GB", "folder")
	fails(t, "convert a.safetensors c/ --max-shard-size big", "5GB")
	fails(t, "convert a.safetensors c/ --rename (=", "missing closing")

	save(t, "a.safetensors", map[string]string{"_quantization_metadata": "{}"}, filled("n.weight", dtype.U8, 0xF1, 128, 32),
		filled("n.weight_scale", dtype.F8E4M3FN, 1, 128, 4), filled("n.weight_scale_2", dtype.F32, 1))
	fails(t, "convert a.safetensors c.safetensors --to f32", "plain", "tiled", "comfyui", "--packing")
	succeeds(t, "convert a.safetensors c.safetensors --to f32 --packing ComfyUI")
	wantAt(t, load(t, "c.safetensors", "n.weight"), -6, 0, 0)
}

func TestQuantizingLosesNothingInSilence(t *testing.T) {
	t.Chdir(t.TempDir())
	const convert = "convert a.safetensors b.safetensors -f --to "
	save(t, "a.safetensors", nil, filled("ok", dtype.F32, 1, 2, 32), filled("odd", dtype.F32, 1, 2, 33), filled("inf", dtype.F32, math.Inf(1), 2, 32))
	fails(t, "convert a.safetensors out/ --to mxfp4", `"inf"`, "NaN or an Inf", "--skip")
	fails(t, convert+"mxfp4 --only odd", "multiple of 32")
	succeeds(t, convert+"mxfp4 --skip inf", `Left "odd" unquantized`)
	succeeds(t, "info b.safetensors", "ok.blocks U8 [2 1 16]", "ok.scales U8 [2 1]")

	elements := filled("q.weight", dtype.F8E4M3FN, 448, 2, 2)
	save(t, "a.safetensors", nil, elements, filled("q.weight_scale_inv", dtype.F32, 1, 3, 3))
	fails(t, convert+"bf16", "3 scales do not fit 2 elements")
	succeeds(t, "show a.safetensors q.weight", "no scale applied")
	save(t, "a.safetensors", nil, elements, filled("q.weight_scale", dtype.F32, 1), filled("q.pre_quant_scale", dtype.F32, 2, 2))
	fails(t, convert+"bf16", "not in a known layout")
	save(t, "a.safetensors", nil, elements, filled("q.weight_scale", dtype.F32, 1000))
	fails(t, convert+"f16", "--saturate")
}
