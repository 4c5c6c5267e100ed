package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
)

// A form says how many files the weights go to.
type form int

const (
	oneFile      form = iota
	shardedFiles      // the output names an index
	eitherForm        // the output names a folder
)

// A destination is where a conversion writes.
type destination struct {
	// path is what the format is given, and folder is where that lies.
	path, folder string
	form         form
	// stem is that of a safetensors file or index, and else empty.
	stem string
	// inPlace is set if the output replaces the input.
	inPlace bool
	// takesFolder is set if the input's config.json and other files can go with the weights.
	takesFolder bool
}

func (h home) destinationOf(out string) destination {
	d := destination{path: out, folder: out, form: eitherForm, stem: "model"}
	if isFolder(out) || out != "" && os.IsPathSeparator(out[len(out)-1]) {
		d.inPlace = isSameFile(out, h.folder+".")
	} else {
		folder, name := filepath.Split(out)
		d.folder, d.form, d.stem = folder+".", oneFile, ""
		if formats.IsModelFolder(out) {
			d.form = shardedFiles
		}
		if stem := safetensors.Stem(name); stem != name {
			d.stem, d.inPlace = stem, stem == safetensors.Stem(h.file) && isSameFile(d.folder, h.folder+".")
		}
		if d.inPlace && (h.config != nil || h.wasNamed) && !h.isLoneShard {
			// Writing the folder changes config.json with the weights, and removes the model's other form.
			d.path = d.folder + string(filepath.Separator)
		}
	}
	isWholeInput := h.wasNamed || formats.IsModelFolder(h.file) || d.inPlace && !h.isLoneShard
	d.takesFolder = isWholeInput && h.describesModel() && formats.IsModelFolder(d.path)
	return d
}

// checkConfigAt refuses to put weights under a config.json that is there already
// and would misdescribe them, since loaders trust it.
func (p *plan) checkConfigAt(d destination) error {
	stem := d.stem
	if shard := shardName.FindStringSubmatch(stem + ".safetensors"); shard != nil {
		stem = shard[1]
	}
	if !isUsualStem(stem) {
		return nil
	}
	config, err := readConfig(filepath.Join(d.folder, configName))
	if config == nil {
		return err
	}
	there, ours := declarationOf(config).method, p.model.home.declared.method
	isPlain := p.report.Quantized == 0 && len(p.keptQuantized()) == 0
	if isPlain && there == "" || !p.changesLayouts() && there == ours && (there != "" || d.inPlace) {
		return nil
	}
	return fmt.Errorf("%w: the %s in %s would not describe these weights; convert the model's folder, or name another output", ErrOption, configName, d.folder)
}
