package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// fusedLayers lists the layers that runtimes join into one matrix, under one NVFP4 tensor scale.
var fusedLayers = [][]string{
	{"q_proj", "k_proj", "v_proj"}, {"query", "key", "value"}, {"wq", "wk", "wv"}, {"q", "k", "v"},
	{"q_lin", "k_lin", "v_lin"}, {"to_q", "to_k", "to_v"}, {"add_q_proj", "add_k_proj", "add_v_proj"},
	{"gate_proj", "up_proj"}, {"w1", "w3"}, {"wi_0", "wi_1"},
	{"q_a_proj", "kv_a_proj_with_mqa"}, {"in_proj_qkv", "in_proj_z"}, {"in_proj_b", "in_proj_a"},
}

// fusedKey returns a name that the layers of a fused group share with no other.
func fusedKey(name string) string {
	module, _ := splitName(name)
	_, layer := splitName(module)
	for _, group := range fusedLayers {
		if slices.Contains(group, layer) {
			return sibling(module, group[0]) + name[len(module):]
		}
	}
	return name
}

// sensitiveWords mark the matrices that published checkpoints leave unquantized.
var sensitiveWords = []string{
	"norm", "bias", "scale", "emb", "wte", "wpe", "shared.weight", "lm_head", "router", ".gate.weight", "expert_gate", "a_log",
}

// looksLikeLayer chooses what to quantize when no config says what the model is.
func looksLikeLayer(name string, shape []int) bool {
	has := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
	isStack := len(shape) == 3 && (has("expert") || has("mlp"))
	return (len(shape) == 2 || isStack) && !slices.ContainsFunc(sensitiveWords, has)
}

func (p *plan) architecture() architecture {
	a := architecture{modelTypes: modelTypes(p.model.home.config), tiedHead: mayTieHead(p.model.home.config)}
	for _, s := range p.steps {
		a.names = append(a.names, s.name)
	}
	return a
}

// isGPTOSS reports whether the output is for the loader that reads MXFP4 experts and nothing else.
func (p *plan) isGPTOSS() bool {
	return p.forLoader && slices.Contains(modelTypes(p.model.home.config), "gpt_oss")
}

// modelDType returns the dtype that the model computes in.
func (p *plan) modelDType() dtype.DType {
	return cmp.Or(declaredDType(p.model.home.config), p.commonDType(), dtype.BF16)
}

func (p *plan) planQuantizing() error {
	p.target = targets[slices.Index(Layouts(), p.layout)]
	a, modelDType := p.architecture(), p.modelDType()
	if p.forLoader {
		if a.modelTypes == nil {
			return fmt.Errorf("%w: the folder has no config.json with a model_type, so it is not a model of Transformers", ErrNoLoader)
		}
		if reason := a.whyUnloadable(p.layout, modelDType); reason != "" {
			return fmt.Errorf("%w: %s", ErrNoLoader, reason)
		}
	}
	layers, err := p.chooseLayers(a)
	if err != nil {
		return err
	}
	if p.layout == Int4Group {
		p.target.block.columns = cmp.Or(p.groupSize, chooseGroupSize(layers))
	}
	if err := p.quantizeLayers(layers, modelDType); err != nil {
		return err
	}
	if !p.forLoader {
		return nil
	}
	// One config describes one layout, so a weight in the old one has to leave it.
	for _, s := range p.steps {
		if s.action == copying && s.weight.storage != nil && p.isChosen(s.weight) {
			p.cast(s, modelDType)
		}
	}
	return nil
}

// chooseLayers returns the steps whose weights should be quantized.
func (p *plan) chooseLayers(a architecture) (layers []*step, _ error) {
	isGPTOSS, wasNamed := p.isGPTOSS(), p.options.only != nil
	for _, s := range p.steps {
		w := s.weight
		if !p.isChosen(w) || w.storage == nil && !w.DType.IsFloat() {
			continue
		}
		var isUsual, isPossible bool
		switch {
		case isGPTOSS:
			isUsual = isExpertStack(s.name, w.Shape)
			isPossible = isUsual
		case p.forLoader:
			isUsual, isPossible = a.isLinear(s.name, w.Shape), a.canQuantize(s.name, w.Shape)
		default:
			isUsual, isPossible = w.storage != nil || looksLikeLayer(s.name, w.Shape), true
		}
		switch {
		case wasNamed && !isPossible && len(w.Shape) > 1:
			return nil, fmt.Errorf("%w: Transformers takes %q only unquantized", ErrNoLoader, s.name)
		case isUsual && p.isKeptWide(w):
			p.report.KeptWide = append(p.report.KeptWide, w.Name)
		case isUsual || wasNamed && isPossible:
			layers = append(layers, s)
		}
	}
	return layers, nil
}

// chooseGroupSize returns the usual 128, unless a smaller group fits more of the layers.
func chooseGroupSize(layers []*step) (best int) {
	most := -1
	for _, size := range []int{128, 64, 32} {
		fits := 0
		for _, s := range layers {
			if shape := s.weight.Shape; len(shape) == 2 && shape[1]%size == 0 {
				fits++
			}
		}
		if fits > most {
			best, most = size, fits
		}
	}
	return best
}

// isDone reports whether a weight has the layout already, and for a loader also the spelling.
func (p *plan) isDone(s *step) bool {
	w := s.weight
	return w.Layout == p.layout && (p.layout != Int4Group || w.storage.block == p.target.block) &&
		(!p.forLoader || w.storage.names == p.spellingFor(s).names && p.model.home.declared.method != "")
}

func (p *plan) quantizeLayers(layers []*step, modelDType dtype.DType) error {
	// A new config replaces the old one, so a folder's layers are quantized anew all or none.
	redoesAll := p.forLoader && slices.ContainsFunc(layers, func(s *step) bool { return !p.isDone(s) && p.fits(s) })
	groups := map[string][]*quantizer{}
	for _, s := range layers {
		if !redoesAll && p.isDone(s) {
			continue
		}
		scaleType := dtype.F32
		if p.forLoader && modelDType.BitSize() == 16 {
			scaleType = modelDType // to which the loader would round them
		}
		stored, err := newStorage(p.target, p.spellingFor(s), s.name, s.weight.Shape, scaleType)
		if err != nil {
			err = inTensor(s.weight.Name, fmt.Errorf("%w: %w", ErrUnquantizable, err))
			if p.options.only != nil {
				return err
			}
			p.report.Unfit, p.report.UnfitReason = append(p.report.Unfit, s.weight.Name), cmp.Or(p.report.UnfitReason, err)
			continue
		}
		s.action, s.quantizer = quantizing, newQuantizer(p.model, s.weight, s.name, stored, p.target.rule)
		key := fusedKey(s.name)
		groups[key] = append(groups[key], s.quantizer)
		p.report.Quantized++
	}
	for _, group := range groups {
		for _, q := range group {
			q.fused = group
		}
	}
	switch {
	case p.report.Quantized > 0:
		return nil
	case p.report.UnfitReason != nil:
		return fmt.Errorf("nothing to quantize: %w", p.report.UnfitReason)
	}
	return fmt.Errorf("%w: nothing to quantize: found no layer that is not %v already", ErrOption, p.layout)
}

func (p *plan) fits(s *step) bool {
	_, err := newStorage(p.target, p.spellingFor(s), s.name, s.weight.Shape, dtype.F32)
	return err == nil
}

func (p *plan) spellingFor(s *step) *spelling {
	switch {
	case p.layout == MXFP4 && isExpertStack(s.name, s.weight.Shape) && p.hasInputsFirst(s.weight):
		return &gptOSSExperts
	case p.forLoader:
		return p.target.folder
	}
	return p.target.file
}

// hasInputsFirst reports whether a stack of experts is [expert, in, out], as in
// gpt-oss, and not [expert, out, in], as in Mixtral and Qwen3.5 under the same
// names. Gate and up together have twice as many outputs as down has inputs.
func (p *plan) hasInputsFirst(w *Weight) bool {
	gateUp, down := p.model.byName[sibling(w.Name, "gate_up_proj")], p.model.byName[sibling(w.Name, "down_proj")]
	if gateUp == nil || down == nil || len(gateUp.Shape) != 3 || len(down.Shape) != 3 {
		return true
	}
	return gateUp.Shape[1] != 2*down.Shape[2] || gateUp.Shape[2] != down.Shape[1]
}
