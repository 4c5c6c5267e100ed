package checkpoint

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/safepath"
)

// modelOptConfig is where NVIDIA's Model Optimizer describes its layout. Runtimes trust it as they do config.json.
const modelOptConfig = "hf_quant_config.json"

// Repositories often hold the same weights again, for other frameworks. Those
// copies would not match the new config.json, and would undo the saving in size.
var (
	otherWeights = regexp.MustCompile(`(?i)^((pytorch_|tf_|flax_|rust_|diffusion_pytorch_|diffusion_flax_)?model|consolidated)([.-].*)?` +
		`\.(safetensors|bin|pt|pth|ckpt|h5|msgpack|ot)(\.index([.-].*)?\.json)?$|\.(onnx|onnx_data|gguf|tflite)$|^checkpoint-\d+$|^optimizer\.pt$`)
	otherWeightFolders = []string{"onnx", "original", "openvino", "coreml", "metal"}
)

// describesModel reports whether the input is a folder with a description of its
// model, and not just some folder with tensors in it, whose other files are nobody's business.
func (h home) describesModel() bool {
	return h.config != nil || slices.ContainsFunc([]string{"adapter_config.json", "params.json"}, func(name string) bool {
		_, err := os.Stat(h.folder + name)
		return err == nil
	})
}

// holdsAnotherCopy reports whether a subfolder is an export of the model, or the output of an earlier conversion.
func (h home) holdsAnotherCopy(subfolder string) bool {
	config, _ := readConfig(h.folder + subfolder + "/" + configName) // one that cannot be read is not the model's
	return slices.Contains(otherWeightFolders, subfolder) || modelTypes(config) != nil && slices.Equal(modelTypes(config), modelTypes(h.config))
}

// newConfig returns the config.json that describes the output, or nil if the old one does.
func (p *plan) newConfig() (config object, err error) {
	if config = p.model.home.config; config == nil || p.report.Cast+p.report.Quantized+p.report.Dequantized == 0 {
		return nil, nil
	}
	switch dt := p.commonDType(); {
	case p.layout != "":
		config, err = withDType(config, p.modelDType())
	case dt != 0 && isWideFloat(p.options.target()):
		config, err = withDType(config, dt)
	case !p.changesLayouts():
		return nil, nil
	}
	kept := p.keptQuantized()
	switch {
	case err != nil || !p.changesLayouts():
		return config, err
	case p.layout != "" && len(kept) > 0:
		return nil, fmt.Errorf("%w: config.json describes one layout, and some weights would stay in another", ErrNoLoader)
	case p.layout != "":
		q, err := p.quantizationConfig()
		if err != nil {
			return nil, err
		}
		return withQuantization(config, q)
	case len(kept) == 0:
		return withQuantization(config, nil)
	}
	method := p.model.home.declared.method
	listKey, isKnown := exclusionKeys[method]
	var modules []string
	for _, s := range p.steps {
		if module, _ := splitName(s.name); s.action == casting && s.weight.storage != nil {
			// The loaders take all the experts of a model one way.
			isKnown = isKnown && !isExpert.MatchString(s.name)
			modules = append(modules, module)
		}
	}
	if method != "" && (!isKnown || method == "modelopt") {
		return nil, fmt.Errorf("%w: its quantization_config cannot say that only these weights are dequantized", ErrNoLoader)
	}
	return withExclusions(config, listKey, modules)
}

var isExpert = regexp.MustCompile(`(^|\.)experts\.`)

func (p *plan) quantizationConfig() (jsontext.Value, error) {
	var kept, quantized []string
	for _, s := range p.steps {
		switch {
		case s.action == quantizing:
			quantized = append(quantized, s.name)
		case p.isGPTOSS() && isExpertStack(s.name, s.weight.Shape):
			return nil, fmt.Errorf("%w: Transformers wants every expert of gpt-oss quantized, and %q would not be", ErrNoLoader, s.name)
		case len(s.weight.Shape) == 2:
			kept = append(kept, s.name)
		}
	}
	if p.isGPTOSS() {
		return jsontext.Value(gptOSSConfig), nil
	}
	a := p.architecture()
	if reason := a.whyUnloadableMix(p.layout, kept, quantized); reason != "" {
		return nil, fmt.Errorf("%w: %s", ErrNoLoader, reason)
	}
	return compressedTensorsConfig(p.target, a.ignore(kept, quantized))
}

// companions lists the files that go with the weights to their new folder.
func (p *plan) companions(d destination) (all []archive.Companion, _ error) {
	h := p.model.home
	if !d.inPlace && isSameFile(d.folder, h.folder+".") {
		return nil, fmt.Errorf("%w: %s would share one config.json with the input; name another folder", ErrNoLoader, d.path)
	}
	config, err := p.newConfig()
	if err != nil {
		return nil, err
	}
	written := map[string]bool{}
	if h.config != nil {
		// A config.json that is a link could carry some private file into the output.
		if _, err := safepath.Resolve(h.file, configName); err != nil {
			return nil, err
		}
	}
	if config != nil {
		text, err := config.text(jsontext.WithIndent("  "))
		if err != nil {
			return nil, err
		}
		all = append(all, archive.Companion{Name: configName, Write: func(w io.Writer) error {
			_, err := io.Copy(w, bytes.NewReader(append(text, '\n')))
			return err
		}})
		written[configName], p.report.ConfigChanged = true, true
	}
	if p.changesLayouts() {
		all, written[modelOptConfig] = append(all, archive.Companion{Name: modelOptConfig}), true
	}
	if d.inPlace {
		return all, nil
	}
	written[h.file[len(h.folder):]] = true
	for _, e := range p.model.file.Entries() {
		written[e.Shard] = true
	}
	err = fs.WalkDir(os.DirFS(h.folder+"."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || written[name] {
			return err
		}
		real, wanted, err := p.findCompanion(name, entry, d.folder)
		switch {
		case err == nil && !wanted && entry.IsDir():
			return fs.SkipDir
		case err == nil && wanted && !entry.IsDir():
			all = append(all, archive.Companion{Name: name, Write: func(w io.Writer) error { return copyFile(w, real) }})
			p.report.Copied = append(p.report.Copied, name)
		}
		return err
	})
	return all, err
}

// findCompanion decides whether a file or subfolder is copied, and returns a file's real path.
func (p *plan) findCompanion(name string, entry fs.DirEntry, out string) (real string, wanted bool, _ error) {
	h, isTop := p.model.home, path.Dir(name) == "."
	switch {
	case entry.Name()[0] == '.', entry.IsDir() && isSameFile(h.folder+name, out):
		return "", false, nil
	case isTop && (otherWeights.MatchString(name) || entry.IsDir() && h.holdsAnotherCopy(name)):
		p.report.OtherWeights = append(p.report.OtherWeights, name)
		return "", false, nil
	case entry.IsDir():
		return "", true, nil
	}
	real, err := safepath.Resolve(h.file, name)
	if err == nil {
		if info, err := os.Stat(real); err != nil || info.Mode().IsRegular() {
			return real, true, err
		}
	} else if !errors.Is(err, safepath.ErrOutside) && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	p.report.Unfollowed = append(p.report.Unfollowed, name)
	return "", false, nil
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	_, err = io.Copy(w, file)
	return err
}
