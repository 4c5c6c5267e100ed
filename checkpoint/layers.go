package checkpoint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// architecture is what a checkpoint says of its model. It may be empty for a bare file.
//
// A checkpoint does not record which modules are nn.Linear, nor what the loader will
// call them, so names decide. The tables in this file hold for Transformers 5.27 with
// compressed-tensors 0.21. A model type that they do not name is taken to be built like Llama.
type architecture struct {
	modelTypes []string // every model_type in config.json, the top level first
	names      []string // the name of every weight
	tiedHead   bool     // config.json does not say that tie_word_embeddings is false
}

// These patterns are searched for in a dotted name.
var (
	// embeddings and routers hold a matrix called weight, and most are not nn.Linear.
	embeddings = regexp.MustCompile(`(?i)(^|\.)([^.]*emb[^.]*|[^.]*norm[^.]*|wte|wpe|shared|[^.]*_tokens?|codebook|` +
		`relative_attention_bias|bias_values|pe_k|query_feat|queries_features|reference_points|objective)(\.\d+)*$`)
	routers = regexp.MustCompile(`(^|\.)(gate|router|[^.]*expert_gate)(\.(layer|linear|classifier|gate|wg))?$`)

	// The loader dequantizes these, and then stacks the experts of a layer into one parameter.
	experts = regexp.MustCompile(`(^|\.)experts\.\d+\.`)

	vocabularyHeads = regexp.MustCompile(`(^|\.)(lm_head|embed_out)$`)
)

// heads name the modules on top of a model. The loader may add one that the checkpoint
// lacks, because it is tied to the embeddings or is new, so all are ignored, present or not.
var heads = []string{
	"classification_head", "classifier", "cls", "cls_classifier", "distillation_classifier", "embed_out",
	"entity_predictions", "generator_lm_head", "generator_predictions", "head", "lm_head", "lm_heads", "lm_loss",
	"logits_proj", "output_projection", "pooler", "pre_classifier", "pred_layer", "predictions", "proj_out",
	"projection_head", "projector", "qa_outputs", "score", "sequence_summary", "vocab_projector", "vocab_transform",
}

// towers name the image and audio encoders of a language model. They are small and
// lose much by quantization, so by custom they stay as they are.
var towers = []string{"audio_tower", "mlp_AR", "multi_modal_projector", "vision_projector", "vision_tower", "visual"}

// untouchable gives, by model type, the last names of further modules that stay as they are.
var untouchable = map[string][]string{
	// Embeddings with unusual names.
	"ctrl":         {"w"},
	"wavtokenizer": {"scale", "shift"},
	// Heads and routers with unusual names.
	"eurobert":           {"dense"},
	"git":                {"output"},
	"jev":                {"proj"},
	"modernbert":         {"decoder"},
	"modernbert-decoder": {"decoder"},
	"neomme":             {"unembedding_projection"},
	"phimoe":             {"router"},
	// The model reads these weights while it loads, before they are unpacked.
	"falcon_mamba": {"dt_proj", "out_proj"},
	"mamba":        {"dt_proj", "out_proj"},
	"mamba2":       {"out_proj"},
}

// refusals lists the model types that load in no layout of compressed-tensors.
var refusals = []struct {
	why   string
	types []string
}{
	{"its layers are not nn.Linear modules, and compressed-tensors loads no others", strings.Fields(`
		clvp decision_transformer gpt-sw3 gpt2 ibert imagegpt openai-gpt`)},
	{"its layers share weights, which cannot be tied once they are quantized", strings.Fields(`
		d_fine deimv2 granite_speech5_ctc grounding-dino mm-grounding-dino pp_doclayout_v3 rt_detr_v2 zamba zamba2`)},
	{"Transformers rearranges its layers while it loads them, and gets quantized ones wrong", strings.Fields(`
		bailing_hybrid cohere_asr cohere_asr_v2 cosmos3_omni dinov2 dinov2_with_registers dots3_note ergo
		ernie4_5_vl_moe glm5_next glm5_next_text gradium_phonon_tts gte hrm_text hy_v4_vl inkling2 inkling2_loop
		inkling2_loop_text inkling2_text inkling_mm_model jina_embeddings_v3 kimi_k25 kimi_linear lara_mini liquid_codec
		llama4 llama4_text minimax_m3_vl mistral_large4 molmo2 molmo2_text molmo3 molmo3_text nemo_speechlm
		nemotron_h_omni nomic_bert olmo_hybrid ovis2_5 param2moe pi0 pi05 qianfan_ocr qwen4_exp_text qwen4_moe_text
		radio rf_detr sapiens2 sarvam_moe shieldgemma2 step3p5_vision step3p7 tipsv2 tipsv2_dpt tipsv2_text_model
		tipsv2_vision_model unlimited_ocr`)},
}

// needPlainWeights lists the model types whose initialization reads each Linear's weight.
// A packed layout has weight_packed in its place, so only FP8 loads.
var needPlainWeights = strings.Fields(`
	align altclip blt bridgetower chinese_clip chinese_clip_vision_model clap clipseg cvt data2vec-audio dinov3_vit
	falcon fastspeech2_conformer gpt_bigcode groupvit hiera ijepa kosmos-2 longt5 lw_detr lw_detr_vit mask2former
	mgp-str mlcd mlcd_vision_model modernbert modernbert-decoder modernvbert mt5 musicgen musicgen_melody nanochat
	neomme neucodec oneformer owlv2 owlvit pe_audio phi4_multimodal pix2struct pop2piano pp_doclayout_v2
	pp_doclayout_v4 pvt pvt_v2 recurrent_gemma rf_detr_dinov2 rt_detr rwkv sam3_lite_text sam3_lite_text_text_model
	seamless_m4t seamless_m4t_v2 seggpt siglip siglip2 siglip2_vision_model siglip_vision_model speecht5 swiftformer
	swin2sr switch_transformers t5 timesformer udop ultravbert umt5 unispeech unispeech-sat videoprism
	videoprism_vision_model vitdet vitpose_backbone vjepa2 wav2vec2 wav2vec2-bert wav2vec2-conformer wavlm xclip
	xcodec xcodec2 xlstm`)

// renamed lists the model types whose layers get other names when they are loaded.
// Those layers may be quantized, but an ignore list made from the checkpoint's names misses them.
var renamed = strings.Fields(`
	altclip audio-spectrogram-transformer axk2 beit conditional_detr cosmos3_edge deepseek_ocr2 deepseek_v4
	deformable_detr deit depth_pro detr dory emu3 exaone hunyuan_vl hy_v3 hy_v4 hy_v4_vl_text hyperclovax_vision_v2
	ijepa laguna lfm3 lfm3_vl lfm3_vl_vision llava_onevision1_5 llava_onevision1_5_vision lw_detr mask2former
	maskformer minicpm5_moe mistral_large4_text oneformer pixio pp_doclayout_v2 pp_doclayout_v4 qwen2_5_omni rt_detr
	sam3 segformer swin t5gemma2 timesfm2_5 timm_wrapper vit vit_mae vit_msn vivit zoedepth`)

// isLinear reports whether a tensor is the [out, in] weight of an nn.Linear that is quantized by default.
func (a architecture) isLinear(name string, shape []int) bool {
	module := moduleOf(name)
	return a.canQuantize(name, shape) && !vocabularyHeads.MatchString(module) && !isUnder(module, towers)
}

// canQuantize reports whether the loader takes this tensor in quantized form.
func (a architecture) canQuantize(name string, shape []int) bool {
	module, ok := strings.CutSuffix(name, ".weight")
	switch {
	case !ok || len(shape) != 2 || a.has("gpt_oss"):
		return false
	case vocabularyHeads.MatchString(module):
		// Some checkpoints store their head although it is tied.
		return !a.tiedHead
	case embeddings.MatchString(module) || routers.MatchString(module) || isUnder(module, heads):
		return false
	}
	return !slices.Contains(a.untouchable(), module[strings.LastIndexByte(module, '.')+1:])
}

// ignore returns compressed-tensors' list of the Linear modules that are not quantized.
// Both arguments are names of weights.
func (a architecture) ignore(kept, quantized []string) []string {
	// These hold every part, and every ending, of the quantized modules' names.
	taken, endings := map[string]bool{}, map[string]bool{}
	for _, name := range quantized {
		parts := strings.Split(moduleOf(name), ".")
		for i, part := range parts {
			taken[part] = true
			endings[strings.Join(parts[i:], ".")] = true
		}
	}
	// GPT-NeoX's embed_out is loaded as lm_head.
	taken["lm_head"] = taken["lm_head"] || taken["embed_out"]

	whole := slices.DeleteFunc(slices.Concat(heads, towers), func(part string) bool { return taken[part] })
	list := []string{`re:(.*\.)?(` + strings.Join(whole, "|") + `)(\..*)?$`}
	seen := map[string]bool{}
	for _, last := range a.untouchable() {
		kept = append(slices.Clip(kept), last+".weight")
	}
	for _, name := range kept {
		module, ok := strings.CutSuffix(name, ".weight")
		if !ok || isUnder(module, whole) {
			continue
		}
		if pattern := modulePattern(module, endings); !seen[pattern] {
			seen[pattern] = true
			list = append(list, pattern)
		}
	}
	return list
}

// modulePattern matches a module by the end of its name, since the loader adds, drops and
// reorders prefixes. It takes as much of the name as tells the module from the quantized ones.
func modulePattern(module string, quantizedEndings map[string]bool) string {
	parts := strings.Split(module, ".")
	for i, part := range slices.Backward(parts) {
		ending := strings.Join(parts[i:], ".")
		if quantizedEndings[ending] || isIndex(part) || part == "model" && i > 0 {
			continue
		}
		if part == "model" {
			return `re:(model\.)?(language_model\.)?` + regexp.QuoteMeta(strings.Join(parts[1:], ".")) + `$`
		}
		return `re:(.*\.)?` + strings.ReplaceAll(regexp.QuoteMeta(ending), `\.model\.`, `\.(model\.)?`) + `$`
	}
	// A quantized module's name ends in all of this one, so allow only a base model's prefix.
	return `re:([^.]+\.)?` + regexp.QuoteMeta(module) + `$`
}

// whyUnloadable returns why Transformers cannot run the model in this layout, or "" if it can.
func (a architecture) whyUnloadable(layout Layout, modelDType dtype.DType) string {
	for _, r := range refusals {
		if a.has(r.types...) {
			return r.why
		}
	}
	hasExperts := slices.ContainsFunc(a.names, experts.MatchString)
	switch {
	case a.has("gpt_oss") && layout != MXFP4:
		return "Transformers reads gpt-oss's experts only as mxfp4"
	case hasExperts && layout == NVFP4:
		return "Transformers leaves out the tensor scale when it loads NVFP4 experts"
	case hasExperts && layout == FP8Block:
		return "Transformers loads FP8 experts only with one scale for each tensor or channel"
	case isPacked(layout) && a.needsPlainWeights():
		return "Transformers reads its layers' weights before it unpacks them, so only the FP8 layouts load"
	case (layout == MXFP4 || layout == NVFP4) && modelDType != dtype.BF16 && !a.has("gpt_oss"):
		return fmt.Sprintf("Transformers unpacks FP4 weights to BF16, which a model in %v cannot multiply; convert it to bf16 first", modelDType)
	}
	return ""
}

// whyUnloadableMix returns why Transformers cannot load this mix of plain and quantized weights, or "" if it can.
func (a architecture) whyUnloadableMix(layout Layout, kept, quantized []string) string {
	// Beside a packed layout, the loader drops plain experts even if no expert is quantized.
	dropsExperts := isPacked(layout) || slices.ContainsFunc(quantized, experts.MatchString)
	renames := a.has(renamed...)
	towerIsMixed := slices.ContainsFunc(quantized, func(name string) bool { return isUnder(moduleOf(name), towers) })
	matrix := []int{1, 1}
	for _, name := range kept {
		if dropsExperts && experts.MatchString(name) {
			return fmt.Sprintf("%s would not be quantized, and Transformers needs all experts to be", name)
		}
		if renames && (a.isLinear(name, matrix) || towerIsMixed && isUnder(moduleOf(name), towers)) {
			return fmt.Sprintf("%s would not be quantized, and Transformers renames this model's layers, so config.json cannot exempt one", name)
		}
	}
	return ""
}

func (a architecture) has(types ...string) bool {
	return slices.ContainsFunc(a.modelTypes, func(t string) bool { return slices.Contains(types, t) })
}

func (a architecture) untouchable() (names []string) {
	for _, t := range a.modelTypes {
		names = append(names, untouchable[t]...)
	}
	return names
}

func (a architecture) needsPlainWeights() bool {
	hasTower := slices.ContainsFunc(a.names, func(name string) bool { return isUnder(name, towers) })
	return slices.ContainsFunc(a.modelTypes, func(t string) bool {
		// A tower is not quantized, so what it needs does not matter.
		return slices.Contains(needPlainWeights, t) && (!hasTower || !strings.HasSuffix(t, "_vision_model"))
	})
}

func isPacked(layout Layout) bool {
	return layout != FP8Tensor && layout != FP8Channel && layout != FP8Block
}

func moduleOf(weight string) string { return strings.TrimSuffix(weight, ".weight") }

// isUnder reports whether a module, or one that holds it, has one of these names.
func isUnder(module string, names []string) bool {
	for part := range strings.SplitSeq(module, ".") {
		if slices.Contains(names, part) {
			return true
		}
	}
	return false
}

func isIndex(part string) bool { return strings.Trim(part, "0123456789") == "" }
