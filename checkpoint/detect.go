package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// activationParts lie beside a quantized weight to scale its input or output, or
// to mark it. They take no part in its values, and go when it is dequantized.
var activationParts = []string{
	"input_scale", "input_global_scale", "input_zero_point", "output_scale", "output_zero_point",
	"activation_scale", "scale_input", "qscale_act", "k_scale", "v_scale", comfyMarker,
}

// cacheScales quantize the key-value cache, and mean nothing without a quantization_config.
var cacheScales = []string{"q_scale", "k_scale", "v_scale", "kv_scale"}

// A detector finds the weights among a file's entries.
type detector struct {
	file    archive.File
	stored  map[string]archive.Entry
	config  declaration
	markers markers
	packing Packing

	// owners gives the quantized weight that an entry belongs to.
	owners map[string]*Weight
	// problems says why an entry that looks like a weight's elements has no owner.
	problems map[string]error
}

// detectWeights joins the parts of each known layout, in whichever shards they lie.
func detectWeights(file archive.File, h home, packing Packing) []Weight {
	entries := file.Entries()
	d := detector{
		file: file, stored: make(map[string]archive.Entry, len(entries)), config: h.declared, markers: readMarkers(file),
		packing: packing, owners: map[string]*Weight{}, problems: map[string]error{},
	}
	if header, err := parseDocument([]byte(file.Metadata()[configKey])); err == nil && d.config.method == "" {
		d.config = parseDeclaration(header)
	}
	for _, e := range entries {
		d.stored[e.Name] = e
	}
	for _, e := range entries {
		if w, err := d.weightOf(e); err != nil {
			d.problems[e.Name] = err
		} else if w != nil && !slices.ContainsFunc(w.Parts, d.isOwned) {
			for _, part := range w.Parts {
				d.owners[part.Name] = w
			}
		}
	}
	d.disownIncomplete()

	weights := make([]Weight, 0, len(entries))
	for _, e := range entries {
		if w := d.owners[e.Name]; w == nil {
			weights = append(weights, plainWeight(e))
		} else if w.Parts[0].Name == e.Name {
			weights = append(weights, *w)
		}
	}
	d.markDoubts(weights, h.isLoneShard)
	return weights
}

func (d *detector) isOwned(e archive.Entry) bool { return d.owners[e.Name] != nil }

// weightOf returns the quantized weight whose elements are in e, or nil if e does not look like any.
func (d *detector) weightOf(e archive.Entry) (*Weight, error) {
	var name string
	var fits []*storage
	var mismatch error
	for i := range spellings {
		switch weight, s, err := d.match(&spellings[i], e); {
		case err != nil && mismatch == nil:
			mismatch = fmt.Errorf("%w: %w", ErrUnknownLayout, err)
		case s != nil && (fits == nil || fits[0].packing != "" && s.packing != ""):
			name, fits = weight, append(fits, s)
		}
	}
	if fits == nil {
		return nil, mismatch
	}
	if d.config.obstacle != "" {
		return nil, fmt.Errorf("%w: its quantization_config %s", ErrUnknownLayout, d.config.obstacle)
	}
	s, err := d.choose(name, fits)
	if err != nil {
		return nil, err
	}
	w := &Weight{Name: name, Shape: s.shape, Layout: s.layout(), Parts: s.entries(), storage: s}
	if s.transposed {
		w.Shape = transposedShape(s.shape)
	}
	for _, leaf := range activationParts {
		if part, found := d.stored[activationName(name, leaf)]; found {
			w.Parts = append(w.Parts, part)
		}
	}
	return w, nil
}

func activationName(weight, leaf string) string {
	if _, own := splitName(weight); own == "weight" {
		return sibling(weight, leaf)
	}
	return weight + "_" + leaf
}

// choose picks among the storages that fit a weight. If there are several, they differ only in their packing.
func (d *detector) choose(name string, fits []*storage) (*storage, error) {
	marker, err := d.markers.of(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnknownLayout, err)
	}
	packing := d.packing
	switch {
	case fits[0].packing == "":
		return fits[0], nil
	case marker.Format != "" && marker.Format != string(fits[0].layout()):
		// The marker is left from an earlier layout, by a writer that knew nothing of markers.
		packing = cmp.Or(packing, PackingPlain)
	case marker.inTensor:
		packing = PackingComfyUI
	case packing != "":
	case fits[0].packing == PackingPlain && (len(fits) == 1 || !d.markers.inHeader):
		// Only the writers that leave a key in the header tile their scales.
		return fits[0], nil
	case fits[0].hasTiledScales() && fits[0].bits == 8:
		return fits[0], nil // the two tiled packings differ only in the order of nibbles
	}
	var possible []string
	for _, s := range fits {
		if s.packing == packing {
			return s, nil
		}
		possible = append(possible, describePacking(s))
	}
	if packing != "" {
		return nil, fmt.Errorf("%w: its scales have the wrong shape for packing %s", ErrUnknownLayout, packing)
	}
	return nil, fmt.Errorf("%w: the file does not say how its %v is packed: %s", ErrAmbiguousLayout, fits[0].layout(), strings.Join(possible, ", or "))
}

func describePacking(s *storage) string {
	switch s.packing {
	case PackingPlain:
		return "plain (Model Optimizer's default)"
	case PackingTiled:
		return "tiled (its diffusers export, with tiled scales)"
	}
	return "comfyui (tiled scales, and the high nibble first)"
}

// disownIncomplete forgets each weight that has a further scale or part, which reading it would ignore.
func (d *detector) disownIncomplete() {
	byName := map[string]*Weight{}
	for _, w := range d.owners {
		byName[w.Name] = w
	}
	for _, e := range d.file.Entries() {
		module, leaf := splitName(e.Name)
		if d.isOwned(e) || slices.Contains(cacheScales, leaf) {
			continue
		}
		var suspects []string
		if strings.HasPrefix(leaf, "weight_") || isScale(e) {
			suspects = []string{sibling(e.Name, "weight"), module, module + ".weight"}
		}
		// No layout puts more than a few words after the name of its weight.
		for name, words := e.Name, 0; isScale(e) && words < 4 && strings.Contains(name, "_"); words++ {
			name = name[:strings.LastIndex(name, "_")]
			suspects = append(suspects, name)
		}
		for _, name := range suspects {
			if w := byName[name]; w != nil {
				d.problems[w.Parts[0].Name] = fmt.Errorf("%w: %v has no use for %q", ErrUnknownLayout, w.Layout, e.Name)
				for _, part := range w.Parts {
					delete(d.owners, part.Name)
				}
			}
		}
	}
}
