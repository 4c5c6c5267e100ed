package checkpoint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// architecture is what a checkpoint says of its model. Both fields may be empty for a bare file.
type architecture struct {
	modelTypes []string // every model_type in config.json, the top level first
	names      []string // the name of every weight
}

var notLinear = regexp.MustCompile(`(?i)norm|emb|wte|wpe|shared\.weight|lm_head|router|\.gate\.weight|expert_gate|pooler|classifier`)

// isLinear reports whether a tensor is the [out, in] weight of an nn.Linear that is quantized by default.
func (a architecture) isLinear(name string, shape []int) bool {
	return a.canQuantize(name, shape) && !notLinear.MatchString(name)
}

// canQuantize reports whether the loader takes this tensor in quantized form.
func (a architecture) canQuantize(name string, shape []int) bool {
	return len(shape) == 2 && strings.HasSuffix(name, ".weight")
}

// ignore returns compressed-tensors' list of the modules that are not quantized.
func (a architecture) ignore(kept, quantized []string) []string {
	list := []string{"lm_head"}
	for _, name := range kept {
		list = append(list, strings.TrimSuffix(name, ".weight"))
	}
	return list
}

// whyUnloadable returns why Transformers cannot run the model in this layout, or "" if it can.
func (a architecture) whyUnloadable(layout Layout, modelDType dtype.DType) string {
	if slices.Contains(a.modelTypes, "gpt2") {
		return "its layers are Conv1D modules, and compressed-tensors loads only Linear ones"
	}
	return ""
}
