package checkpoint

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// ComfyUI has no config.json. It trusts markers in the file instead, so a marker
// that outlived its scales would turn a dequantized weight into noise.
const (
	// comfyMarker is a tensor of JSON text in a quantized layer's module.
	comfyMarker = "comfy_quant"
	// scaledMarker is an empty tensor that says that every FP8 weight has a scale_weight.
	scaledMarker = "scaled_fp8"
	// layersKey holds the marker of every layer in the header. Model Optimizer writes it too, with configKey.
	layersKey = "_quantization_metadata"
	configKey = "quantization_config"

	largestMarker = 64 << 10 // bytes; a real one takes about 30
)

var comfyFormats = []string{"float8_e4m3fn", "float8_e5m2", "mxfp8", "nvfp4", "int8_tensorwise"}

func isMarker(name string) bool {
	_, leaf := splitName(name)
	return leaf == comfyMarker || leaf == scaledMarker
}

// A marker describes one layer.
type marker struct {
	Format string `json:"format"`
	// Rotated weights were multiplied by a Hadamard matrix before they were quantized.
	Rotated  bool `json:"convrot"`
	inTensor bool
}

type markers struct {
	file     archive.File
	tensors  map[string]archive.Entry
	inHeader bool
	layers   map[string]jsontext.Value
}

func readMarkers(file archive.File) markers {
	m := markers{file: file, tensors: map[string]archive.Entry{}}
	for _, e := range file.Entries() {
		if isMarker(e.Name) {
			m.tensors[e.Name] = e
		}
	}
	text, hasLayers := file.Metadata()[layersKey]
	_, hasConfig := file.Metadata()[configKey]
	m.inHeader = hasLayers || hasConfig
	if header, err := parseObject([]byte(text)); err == nil {
		m.layers = decoded[map[string]jsontext.Value](header, "layers")
	}
	return m
}

// layerKey returns the key under which the header lists a weight's module. It may lack the model's prefix.
func (m markers) layerKey(weight string) (key string, found bool) {
	module, _ := splitName(weight)
	for more := len(m.layers) > 0; more; _, module, more = strings.Cut(module, ".") {
		if _, found := m.layers[module]; found {
			return module, true
		}
	}
	return "", false
}

// of returns a weight's marker, which is zero if it has none, or why it rules out the known layouts.
func (m markers) of(weight string) (found marker, _ error) {
	var text []byte
	if e, ok := m.tensors[sibling(weight, comfyMarker)]; ok {
		if e.Size > largestMarker {
			return found, fmt.Errorf("the marker %q takes %d bytes, and the limit is %d", e.Name, e.Size, largestMarker)
		}
		t, err := m.file.Tensor(e.Name)
		if err == nil {
			text, err = tensor.ToSlice[byte](t)
		}
		if err != nil {
			return found, err
		}
		found.inTensor = true
	} else if key, ok := m.layerKey(weight); ok {
		text = m.layers[key]
	} else {
		return found, nil
	}
	// Some writers give the format's name alone.
	if json.Unmarshal(text, &found.Format) != nil {
		if err := json.Unmarshal(text, &found); err != nil {
			return found, fmt.Errorf("its ComfyUI marker: %w", err)
		}
	}
	switch {
	case found.Rotated:
		return found, fmt.Errorf("its ComfyUI marker says that the %q weights are rotated (convrot)", found.Format)
	case !slices.Contains(comfyFormats, found.Format):
		return found, fmt.Errorf("its ComfyUI marker names the format %q", found.Format)
	}
	return found, nil
}

// updatedMetadata returns the file's metadata with markers for just those weights
// that stay quantized as they were. kept maps their old names to their new ones.
func updatedMetadata(file archive.File, kept map[string]string) (map[string]string, error) {
	metadata := maps.Clone(file.Metadata())
	if len(kept) == 0 {
		maps.DeleteFunc(metadata, func(key, _ string) bool {
			key = key[strings.LastIndex(key, ":")+1:] // a shard's own value has its name in front
			return key == layersKey || key == configKey
		})
		return metadata, nil
	}
	m, layers := readMarkers(file), map[string]jsontext.Value{}
	if m.layers == nil {
		return metadata, nil
	}
	for from, to := range kept {
		if key, ok := m.layerKey(from); ok && from == to {
			layers[key] = m.layers[key]
		} else if module, _ := splitName(to); ok {
			layers[module] = m.layers[key]
		}
	}
	header, err := parseObject([]byte(metadata[layersKey]))
	if err == nil {
		err = set(&header, "layers", layers)
	}
	if err != nil {
		return nil, err
	}
	text, err := header.text()
	metadata[layersKey] = string(text)
	return metadata, err
}
