package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// A weight in an unknown layout must not pass for plain numbers, so names and
// dtypes have to tell: its narrow or packed elements lie in one module with its
// scales, or in the module above them.
var (
	scaleWords  = []string{"scale", "absmax", "quant_map", "quant_state", "scb", "zero_point", "zeros", "biases"}
	packedWords = []string{"weight", "packed", "blocks", "quant"}
)

// markDoubts sets Err on each plain weight that seems to be a part of a quantized one.
func (d *detector) markDoubts(weights []Weight, isLoneShard bool) {
	partners := quantizedPartners(slices.DeleteFunc(slices.Clone(d.file.Entries()), d.isOwned))
	hasScales := len(d.owners) > 0
	for i := range weights {
		w := &weights[i]
		if w.storage != nil || w.Err != nil {
			continue
		}
		if problem := d.problems[w.Name]; problem != nil {
			w.Err = problem
		} else if partner, ok := partners[w.Name]; ok {
			w.Err = fmt.Errorf("%w: it belongs with %q", ErrUnknownLayout, partner)
		} else if d.isStrayPart(w.Parts[0]) {
			w.Err = fmt.Errorf("%w: the rest of it may lie in another shard, so give the model's folder", ErrUnknownLayout)
		}
		hasScales = hasScales || w.Err != nil || leafHas(w.Name, []string{"input_scale"})
	}

	var sign string
	switch {
	case isLoneShard:
		sign = "the file is one shard of several"
	case hasScales:
		sign = "other tensors of the file have scales"
	case d.config.method != "":
		sign = "the model has a quantization_config"
	default:
		return
	}
	for i := range weights {
		w := &weights[i]
		isPacked := w.DType.IsInteger() && len(w.Shape) > 1 && mayHoldCodes(w.Parts[0]) && leafHas(w.Name, packedWords)
		if w.Err != nil || isMarker(w.Name) || !isNarrowFloat(w.DType) && !isPacked {
			continue
		}
		// ComfyUI marks the FP8 weights that have no scale, too.
		if marker, err := d.markers.of(w.Name); err != nil || !marker.inTensor || !strings.HasPrefix(marker.Format, "float8") || isLoneShard {
			w.Err = fmt.Errorf("%w: found no scale for it, but %s; give the model's folder if the scales lie in another shard", ErrUnknownLayout, sign)
		}
	}
}

func leafHas(name string, words []string) bool {
	_, leaf := splitName(name)
	leaf = strings.ToLower(leaf)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(leaf, word) })
}

func isScale(e archive.Entry) bool { return leafHas(e.Name, scaleWords) && !isMarker(e.Name) }

func mayHoldCodes(e archive.Entry) bool {
	switch bits := e.DType.BitSize(); {
	case isScale(e) || isMarker(e.Name) || !e.DType.IsValid() || e.DType == dtype.Bool:
		return false
	case bits <= 8:
		return true
	default:
		return e.DType.IsInteger() && bits <= 32 && leafHas(e.Name, packedWords)
	}
}

// isStrayPart knows the names that only a part of a quantized weight has, and whose partner is missing.
func (d *detector) isStrayPart(e archive.Entry) bool {
	if _, leaf := splitName(e.Name); e.DType == dtype.U8 {
		isBlocks := strings.HasSuffix(leaf, "blocks") && len(e.Shape) > 2 && e.Shape[len(e.Shape)-1] == 16
		if isBlocks || strings.HasSuffix(leaf, "scales") && len(e.Shape) > 1 {
			return true
		}
	}
	for _, suffix := range []string{"_scale_inv", "_scale", "_scale_2", "_global_scale", "_packed"} {
		if name, ok := strings.CutSuffix(e.Name, suffix); ok && (suffix == "_scale_inv" || strings.HasSuffix(name, "weight")) {
			_, found := d.stored[name]
			return !found
		}
	}
	return false
}

// quantizedPartners maps the name of each quantized tensor to that of a scale
// of it, and the name of each scale to that of its tensor.
func quantizedPartners(entries []archive.Entry) map[string]string {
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
