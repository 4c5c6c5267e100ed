package main

import (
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
