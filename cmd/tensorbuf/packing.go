package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/quant"
)

// A packing is how a family of published checkpoints stores a quantised matrix.
// Every scale is a multiplier, and the first of two nibbles is the low one.
type packing struct {
	name   string
	scheme quant.Scheme
	// suffixes follow the matrix's name: that of the elements, then those of the scales.
	suffixes []string
	// run is the length of a block of nibbles. A row must be whole runs.
	run int
	// stacks allows axes before those of the matrix.
	stacks bool
}

func (p *packing) String() string { return p.name }

// packings lists what is read. Of those that share a name, the first is written.
func packings() []*packing {
	return []*packing{
		{"mxfp4", quant.MXFP4, []string{".blocks", ".scales"}, 32, true},               // gpt-oss
		{"mxfp4", quant.MXFP4, []string{"_blocks", "_scales"}, 32, true},               // gpt-oss in Transformers
		{"nvfp4", quant.NVFP4, []string{"", "_scale", "_scale_2"}, 16, false},          // NVIDIA Model Optimizer
		{"fp8-block", quant.FP8Block, []string{"", "_scale_inv"}, 0, true},             // DeepSeek-V3
		{"fp8-tensor", quant.FP8(quant.PerTensor()), []string{"", "_scale"}, 0, false}, // compressed-tensors, as are the rest
		{"fp8-channel", quant.FP8(quant.PerAxis(0)), []string{"", "_scale"}, 0, false},
		{"fp8-block", quant.FP8Block, []string{"", "_scale"}, 0, false},
	}
}

func packingNames() (names []string) {
	for _, p := range packings() {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return names
}

// isExpertStack knows the tensors that Transformers holds as [expert, in, out], but packs as [expert, out, in].
func isExpertStack(e archive.Entry) bool {
	return len(e.Shape) == 3 && (strings.HasSuffix(e.Name, "experts.gate_up_proj") || strings.HasSuffix(e.Name, "experts.down_proj"))
}

// forWriting returns the variant of p in which checkpoints hold e.
func (p *packing) forWriting(e archive.Entry) *packing {
	if p.scheme == quant.MXFP4 && isExpertStack(e) {
		return packings()[1]
	}
	return p
}

func (p *packing) transposes(e archive.Entry) bool {
	return p.suffixes[0] == "_blocks" && isExpertStack(e)
}

// hasTensorScale reports whether the last part is one scale for the whole matrix.
func (p *packing) hasTensorScale() bool {
	return p.scheme.Rule == quant.TwoLevel || p.scheme.Block == quant.PerTensor()
}

// parts returns the entries that store the values of e, or why none can.
func (p *packing) parts(e archive.Entry) ([]archive.Entry, error) {
	shape, last := slices.Clone(e.Shape), len(e.Shape)-1
	if last < 1 || last > 1 && !p.stacks || slices.Contains(shape, 0) {
		return nil, fmt.Errorf("%v holds matrices with elements, not shape %v", p, e.Shape)
	}
	if p.transposes(e) {
		shape[1], shape[2] = shape[2], shape[1]
	}
	if p.run > 0 && shape[last]%p.run != 0 {
		return nil, fmt.Errorf("%v needs rows of a multiple of %d, and shape %v has rows of %d", p, p.run, e.Shape, shape[last])
	}
	scaleShape, err := p.scheme.ScaleShape(shape...)
	if err != nil {
		return nil, err
	}
	parts := []archive.Entry{{DType: p.scheme.Element, Shape: shape}, {DType: p.scheme.Scale, Shape: scaleShape}}
	switch {
	case p.scheme == quant.MXFP4:
		parts[0].DType, parts[0].Shape, parts[1].DType = dtype.U8, append(slices.Clone(scaleShape), p.run/2), dtype.U8
	case p.scheme == quant.NVFP4:
		parts[0].DType, parts[0].Shape = dtype.U8, []int{shape[0], shape[1] / 2}
		parts = append(parts, archive.Entry{DType: dtype.F32, Shape: []int{}})
	case len(scaleShape) == 1:
		parts[1].Shape = []int{shape[0], 1}
	}
	for i := range parts {
		parts[i].Name, parts[i].Shard = e.Name+p.suffixes[i], e.Shard
	}
	return parts, nil
}

// match returns the weight whose elements are in e, if the file has all its parts.
// It returns an error if they have the names and dtypes of p, but not the shapes.
func (p *packing) match(e archive.Entry, stored map[string]archive.Entry) (*weight, error) {
	name, ok := strings.CutSuffix(e.Name, p.suffixes[0])
	if _, taken := stored[name]; !ok || taken && name != e.Name || len(e.Shape) < 2 {
		return nil, nil
	}
	w := &weight{Entry: e, packing: p}
	w.Name, w.Shape, w.DType = name, slices.Clone(e.Shape), p.scheme.Element
	switch last := len(e.Shape) - 1; p.scheme {
	case quant.MXFP4:
		w.Shape = append(w.Shape[:last-1], e.Shape[last-1]*p.run)
	case quant.NVFP4:
		w.Shape[last] *= 2
	}
	if p.transposes(w.Entry) {
		w.Shape[1], w.Shape[2] = w.Shape[2], w.Shape[1]
	}
	wanted, misfit := p.parts(w.Entry)
	for i, want := range wanted {
		got, ok := stored[want.Name]
		isHalfScale := i == 1 && want.DType == dtype.F32 && (got.DType == dtype.BF16 || got.DType == dtype.F16)
		if !ok || got.DType != want.DType && !isHalfScale {
			return nil, nil
		}
		if !slices.Equal(got.Shape, want.Shape) && (len(want.Shape) > 0 || !slices.Equal(got.Shape, []int{1})) {
			misfit = fmt.Errorf("%v needs %q of shape %v, not %v", p, got.Name, want.Shape, got.Shape)
		}
		w.parts = append(w.parts, got)
	}
	switch {
	case wanted == nil:
		return nil, nil
	case misfit != nil:
		return nil, misfit
	}
	return w, nil
}
