package checkpoint

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/quant"
)

// Layout names a way to quantize a weight. [Layouts] lists those that are
// written. Many more are read, under names such as "mxfp8" and "int3-group".
type Layout string

// The layouts that are written.
const (
	MXFP4       Layout = "mxfp4"        // FP4, with a power of two for each 32 inputs
	NVFP4       Layout = "nvfp4"        // FP4, with an FP8 scale for each 16 inputs and a float32 one for the tensor
	FP8Block    Layout = "fp8-block"    // FP8, with a scale for each 128×128 tile
	FP8Channel  Layout = "fp8-channel"  // FP8, with a scale for each output channel
	FP8Tensor   Layout = "fp8-tensor"   // FP8, with one scale
	Int8Channel Layout = "int8-channel" // signed bytes, with a scale for each output channel
	Int4Group   Layout = "int4-group"   // signed nibbles, with a scale for each group of inputs
)

// A target is all that it takes to write a layout.
type target struct {
	layout  Layout
	element dtype.DType
	rule    quant.Rule
	block   block
	// file is the spelling of a bare file. A model folder gets the spelling that
	// compressed-tensors reads, and format is that library's name for it.
	file, folder *spelling
	format       string
}

var targets = []target{
	{MXFP4, dtype.F4E2M1, quant.Floor, block{1, 32}, &gptOSS, &compressedMXFP4, "mxfp4-pack-quantized"},
	{NVFP4, dtype.F4E2M1, quant.TwoLevel, block{1, 16}, &modelOptNVFP4, &compressedNVFP4, "nvfp4-pack-quantized"},
	{FP8Block, dtype.F8E4M3FN, quant.AbsMax, block{128, 128}, &deepSeekFP8, &scaledFP8, "float-quantized"},
	{FP8Channel, dtype.F8E4M3FN, quant.AbsMax, block{1, whole}, &scaledFP8, &scaledFP8, "float-quantized"},
	{FP8Tensor, dtype.F8E4M3FN, quant.AbsMax, block{whole, whole}, &scaledFP8, &scaledFP8, "float-quantized"},
	// vLLM reads integer weights with float activations only in the packed spelling.
	{Int8Channel, dtype.I8, quant.AbsMax, block{1, whole}, &scaledInt8, &compressedInt, "pack-quantized"},
	{Int4Group, dtype.I4, quant.FullRange, block{1, 128}, &compressedInt, &compressedInt, "pack-quantized"},
}

// Layouts lists the layouts that [Convert] writes.
func Layouts() (all []Layout) {
	for _, t := range targets {
		all = append(all, t.layout)
	}
	return all
}

// Packing tells apart the layouts of NVFP4 and MXFP8 that have the same names and shapes.
type Packing string

// The packings.
const (
	// PackingPlain has the low nibble first and row-major scales, as NVIDIA's Model Optimizer writes by default.
	PackingPlain Packing = "plain"
	// PackingTiled has the low nibble first and scales in cuBLAS's 128×4 tiles, as its diffusers export can write.
	PackingTiled Packing = "tiled"
	// PackingComfyUI has the high nibble first and tiled scales.
	PackingComfyUI Packing = "comfyui"
)

// Packings lists every Packing.
func Packings() []Packing { return []Packing{PackingPlain, PackingTiled, PackingComfyUI} }
