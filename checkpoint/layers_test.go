package checkpoint

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestChoiceOfLayers(t *testing.T) {
	for _, c := range []struct {
		modelType, name      string
		byDefault, onRequest bool
	}{
		{"llama", "model.layers.0.self_attn.q_proj.weight", true, true},
		{"llama", "model.layers.0.mlp.gate_proj.weight", true, true},
		{"llama", "model.embed_tokens.weight", false, false},
		{"llama", "lm_head.weight", false, true},
		{"gpt_neox", "embed_out.weight", false, true},
		{"mixtral", "model.layers.0.block_sparse_moe.experts.3.w1.weight", true, true},
		{"mixtral", "model.layers.0.block_sparse_moe.gate.weight", false, false},
		{"gpt_oss", "model.layers.0.self_attn.q_proj.weight", false, false},
		{"mamba", "backbone.layers.0.mixer.A_log", false, false},
		{"mamba", "backbone.layers.0.mixer.dt_proj.weight", false, false},
		{"mamba", "backbone.layers.0.mixer.in_proj.weight", true, true},
		{"t5", "encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight", false, false},
		{"bert", "cls.predictions.transform.dense.weight", false, false},
		{"llava", "vision_tower.encoder.layers.0.mlp.fc1.weight", false, true},
	} {
		a, shape := architecture{modelTypes: []string{c.modelType}}, []int{64, 64}
		if byDefault, onRequest := a.isLinear(c.name, shape), a.canQuantize(c.name, shape); byDefault != c.byDefault || onRequest != c.onRequest {
			t.Errorf("%s of %s: quantized by default %v, and on request %v", c.name, c.modelType, byDefault, onRequest)
		}
	}
}

func TestTiedHeadCannotBeQuantized(t *testing.T) {
	if (architecture{tiedHead: true}).canQuantize("lm_head.weight", []int{64, 64}) {
		t.Error("the loader could not tie a quantized head to the embeddings")
	}
}

func TestIgnoreListUsesTheLoadersNames(t *testing.T) {
	list := architecture{}.ignore(
		[]string{"language_model.model.layers.1.mlp.up_proj.weight", "proj.weight"},
		[]string{"language_model.model.layers.11.mlp.up_proj.weight", "language_model.model.layers.1.attn.proj.weight"})
	for module, want := range map[string]bool{
		"model.language_model.layers.1.mlp.up_proj":  true,
		"model.language_model.layers.11.mlp.up_proj": false,
		"model.proj": true,
		"model.language_model.layers.1.attn.proj": false,
		"lm_head":           true,
		"bert.pooler.dense": true,
	} {
		// compressed-tensors anchors a pattern at the start of the name.
		got := slices.ContainsFunc(list, func(entry string) bool {
			return regexp.MustCompile("^" + strings.TrimPrefix(entry, "re:")).MatchString(module)
		})
		if got != want {
			t.Errorf("%s: ignored is %v, want %v, by %q", module, got, want, list)
		}
	}
}
