package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// No format marks a quantised weight, so the names and dtypes must tell: its
// narrow or packed elements lie in one module with its scales, or above them.
var (
	scaleWords  = []string{"scale", "absmax", "quant_map", "quant_state", "scb", "zero_point", "zeros", "biases"}
	packedWords = []string{"weight", "packed", "blocks", "quant"}
	// activationScales lie beside a weight, but take no part in its values.
	activationScales = []string{"input_scale", "output_scale", "activation_scale", "q_scale", "k_scale", "v_scale", "kv_scale"}
)

// splitName cuts a name into its module and its last part.
func splitName(name string) (module, leaf string) {
	dot := strings.LastIndex(name, ".")
	return name[:max(dot, 0)], name[dot+1:]
}

func leafHas(name string, words []string) bool {
	_, leaf := splitName(name)
	leaf = strings.ToLower(leaf)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(leaf, word) })
}

func isScale(e archive.Entry) bool { return leafHas(e.Name, scaleWords) }

func mayHoldCodes(e archive.Entry) bool {
	switch bits := e.DType.BitSize(); {
	case isScale(e) || !e.DType.IsValid() || e.DType == dtype.Bool:
		return false
	case bits <= 8:
		return true
	default:
		return e.DType.IsInteger() && bits <= 32 && leafHas(e.Name, packedWords)
	}
}

// isStrayPart knows the names that only a part of a quantised weight has, and whose partner is missing.
func isStrayPart(e archive.Entry, stored map[string]archive.Entry) bool {
	if _, leaf := splitName(e.Name); e.DType == dtype.U8 {
		return strings.HasSuffix(leaf, "blocks") && len(e.Shape) > 2 && e.Shape[len(e.Shape)-1] == 16 || strings.HasSuffix(leaf, "scales") && len(e.Shape) > 1
	}
	for _, suffix := range []string{"_scale_inv", "_scale", "_scale_2"} {
		if name, ok := strings.CutSuffix(e.Name, suffix); ok && (suffix == "_scale_inv" || strings.HasSuffix(name, "weight")) {
			_, found := stored[name]
			return !found
		}
	}
	return false
}

// signOfScales says why narrow floats with no scale beside them may yet have one, or returns "".
func signOfScales(path string, weights []*weight) string {
	if isShard, _ := regexp.MatchString(`-\d+-of-0*([2-9]|[1-9]\d+)\.safetensors$`, filepath.Base(path)); isShard {
		return "the file is one shard of several"
	}
	if slices.ContainsFunc(weights, func(w *weight) bool {
		return w.packing != nil || w.doubt != "" || leafHas(w.Name, []string{"input_scale"})
	}) {
		return "other tensors of the file have scales"
	}
	return ""
}

// quantisedPartners maps the name of each quantised tensor to that of a scale
// of it, and the name of each scale to that of its tensor.
func quantisedPartners(entries []archive.Entry) map[string]string {
	codes, scales := map[string]string{}, map[string]string{} // by module
	for _, e := range entries {
		if module, _ := splitName(e.Name); isScale(e) {
			scales[module] = e.Name
		} else if mayHoldCodes(e) {
			codes[module] = e.Name
		}
	}
	partners := map[string]string{}
	for _, e := range entries {
		// Scales below a tensor's own name mark it whatever its dtype:
		// bitsandbytes can store packed nibbles as BF16.
		if scale, ok := scales[e.Name]; ok && e.Name != "" {
			partners[e.Name], codes[e.Name] = scale, e.Name
		}
	}
	for _, e := range entries {
		module, _ := splitName(e.Name)
		if weight, ok := codes[module]; ok && isScale(e) {
			partners[e.Name] = weight
		} else if scale, ok := scales[module]; ok && mayHoldCodes(e) {
			partners[e.Name] = scale
		}
	}
	return partners
}
