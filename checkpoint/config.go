package checkpoint

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// quantizationKeys are where config.json describes quantized weights. The second is compressed-tensors' older name.
var quantizationKeys = []string{"quantization_config", "compression_config"}

// dtypeKeys are where it names the model's dtype, in Transformers 5 and 4.
var dtypeKeys = []string{"dtype", "torch_dtype"}

var torchNames = map[dtype.DType]string{dtype.F16: "float16", dtype.BF16: "bfloat16", dtype.F32: "float32", dtype.F64: "float64"}

// exclusionKeys lists the values of quant_method whose tensors mean what their
// spellings say, each with the key of the modules that it leaves unquantized.
var exclusionKeys = map[string]string{
	"compressed-tensors": "ignore",
	"modelopt":           "ignore",
	"fp8":                "modules_to_not_convert",
	"fbgemm_fp8":         "modules_to_not_convert",
	"mxfp8":              "modules_to_not_convert",
	"mxfp4":              "modules_to_not_convert",
	"quark":              "exclude",
}

// A declaration is what config.json says of the quantized weights.
type declaration struct {
	source  object
	method  string
	schemes []scheme
	// obstacle says why the tensors do not give the weights as their spellings would have it.
	obstacle string
}

// A scheme is one way in which a config says that weights are quantized.
type scheme struct {
	bits int
	// block shares a scale, and tile a code book.
	block, tile block
}

// weightArgs is compressed-tensors' QuantizationArgs.
type weightArgs struct {
	NumBits    int    `json:"num_bits"`
	Type       string `json:"type"`
	Symmetric  bool   `json:"symmetric"`
	Strategy   string `json:"strategy"`
	GroupSize  int    `json:"group_size,omitzero"`
	Block      []int  `json:"block_structure,omitzero"`
	SubBlock   []int  `json:"sub_block_structure,omitzero"`
	ScaleDType string `json:"scale_dtype,omitzero"`
}

// sections returns the config itself, and the configs of its sub-models, such as text_config.
func sections(config object) []object {
	all := []object{config}
	for _, m := range config {
		if isSubConfig(m) {
			all = append(all, sections(config.child(m.name))...)
		}
	}
	return all
}

func isSubConfig(m member) bool {
	isNamed := strings.HasSuffix(m.name, "_config") || m.name == "encoder" || m.name == "decoder"
	return isNamed && m.value.Kind() == '{' && !slices.Contains(quantizationKeys, m.name)
}

// editSections applies an edit to a copy of the config, and to those of its sub-models.
func editSections(config object, edit func(section *object) error) (object, error) {
	edited := slices.Clone(config)
	for _, m := range config {
		if !isSubConfig(m) {
			continue
		}
		section, err := editSections(config.child(m.name), edit)
		if err != nil {
			return nil, err
		}
		if err := set(&edited, m.name, section); err != nil {
			return nil, err
		}
	}
	err := edit(&edited)
	return edited, err
}

func modelTypes(config object) (types []string) {
	for _, section := range sections(config) {
		if name := decoded[string](section, "model_type"); name != "" {
			types = append(types, name)
		}
	}
	return types
}

// mayTieHead reports whether the head may share its weight with the embeddings, as it does by default.
func mayTieHead(config object) bool {
	isUntied := false
	for _, section := range sections(config) {
		if tied := decoded[*bool](section, "tie_word_embeddings"); tied != nil && *tied {
			return true
		} else if tied != nil {
			isUntied = true
		}
	}
	return !isUntied
}

// declaredDType returns the model's dtype, or an invalid one if the config names none.
func declaredDType(config object) dtype.DType {
	for _, section := range sections(config) {
		for _, key := range dtypeKeys {
			if dt, err := dtype.Parse(decoded[string](section, key)); err == nil && isWideFloat(dt) {
				return dt
			}
		}
	}
	return 0
}

func declarationOf(config object) (d declaration) {
	for _, section := range sections(config) {
		for _, key := range quantizationKeys {
			if q := section.child(key); len(q) > 0 {
				return parseDeclaration(q)
			}
		}
	}
	return d
}

func parseDeclaration(q object) declaration {
	d := declaration{source: q, method: strings.ToLower(decoded[string](q, "quant_method"))}
	sparsity := decoded[string](q.child("sparsity_config"), "format")
	switch _, isKnown := exclusionKeys[d.method]; {
	case d.method == "":
		d.method = "unnamed" // as from older versions of Model Optimizer
	case !isKnown:
		d.obstacle = fmt.Sprintf("names the quant_method %q", d.method)
	case sparsity != "" && sparsity != "dense":
		d.obstacle = fmt.Sprintf("names the sparse format %q", sparsity)
	case len(q.child("transform_config").child("config_groups")) > 0:
		d.obstacle = "has a transform_config, so the weights work only on transformed activations"
	}
	if b, ok := blockOf(decoded[[]int](q, "weight_block_size")); ok {
		d.schemes = append(d.schemes, scheme{bits: 8, block: b})
	}
	groups := q.child("config_groups")
	for _, group := range groups {
		if args := decoded[*weightArgs](groups.child(group.name), "weights"); args != nil {
			d.schemes = append(d.schemes, args.scheme())
		}
	}
	return d
}

func blockOf(sides []int) (block, bool) {
	if len(sides) != 2 || sides[0] < 1 || sides[1] < 1 {
		return block{}, false
	}
	return block{sides[0], sides[1]}, true
}

func (a *weightArgs) scheme() scheme {
	s := scheme{bits: a.NumBits}
	if b, ok := blockOf(a.Block); ok {
		s.block, s.tile = b, b
		if sub, ok := blockOf(a.SubBlock); ok {
			s.block = sub
		}
	} else if a.GroupSize > 0 {
		s.block = block{1, a.GroupSize}
	} else if a.Strategy == "channel" || a.GroupSize < 0 {
		s.block = block{1, whole}
	}
	return s
}

// compressedTensorsConfig returns the quantization_config of a model whose
// linear layers, but for those in ignore, have weights in a layout.
func compressedTensorsConfig(t target, ignore []string) (jsontext.Value, error) {
	args := weightArgs{NumBits: t.element.BitSize(), Type: "int", Symmetric: true, Strategy: t.block.strategy()}
	if t.element.IsFloat() {
		args.Type = "float"
	}
	switch args.Strategy {
	case "group":
		args.GroupSize = t.block.columns
	case "block":
		args.Block = []int{t.block.rows, t.block.columns}
	}
	switch t.layout {
	case NVFP4:
		args.Strategy, args.ScaleDType = "tensor_group", "torch.float8_e4m3fn"
	case MXFP4:
		args.ScaleDType = "torch.uint8"
	}
	type group struct {
		Targets []string   `json:"targets"`
		Format  string     `json:"format"`
		Weights weightArgs `json:"weights"`
	}
	return json.Marshal(struct {
		Method string           `json:"quant_method"`
		Format string           `json:"format"`
		Status string           `json:"quantization_status"`
		Groups map[string]group `json:"config_groups"`
		Ignore []string         `json:"ignore"`
	}{"compressed-tensors", t.format, "compressed", map[string]group{"group_0": {[]string{"Linear"}, t.format, args}}, ignore})
}

// gptOSSConfig is the quantization_config of a gpt-oss model, whose experts alone are quantized.
const gptOSSConfig = `{"quant_method": "mxfp4", "modules_to_not_convert":
	["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]}`

// withDType names a dtype wherever the config names one, and at its top if it names none.
func withDType(config object, dt dtype.DType) (object, error) {
	found := false
	config, err := editSections(config, func(section *object) (err error) {
		for _, key := range dtypeKeys {
			if decoded[string](*section, key) != "" && err == nil {
				found, err = true, set(section, key, torchNames[dt])
			}
		}
		return err
	})
	if err == nil && !found && modelTypes(config) != nil {
		err = set(&config, "torch_dtype", torchNames[dt]) // which every version reads
	}
	return config, err
}

// withQuantization replaces the quantization_config, or removes it if q is nil.
func withQuantization(config object, q jsontext.Value) (object, error) {
	config, err := editSections(config, func(section *object) error {
		for _, key := range quantizationKeys {
			section.remove(key)
		}
		return nil
	})
	if err == nil && q != nil {
		err = set(&config, quantizationKeys[0], q)
	}
	return config, err
}

// withExclusions adds to the modules that the quantization_config leaves unquantized.
func withExclusions(config object, listKey string, modules []string) (object, error) {
	return editSections(config, func(section *object) error {
		for _, key := range quantizationKeys {
			if q := section.child(key); len(q) > 0 {
				if err := set(&q, listKey, append(decoded[[]string](q, listKey), modules...)); err != nil {
					return err
				}
				return set(section, key, q)
			}
		}
		return nil
	})
}
