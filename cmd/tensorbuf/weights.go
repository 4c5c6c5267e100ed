package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// A weight is a tensor as the unquantised checkpoint has it: one entry, or the parts of a packing.
type weight struct {
	archive.Entry
	packing *packing // nil for a plain entry
	parts   []archive.Entry
	// doubt says why a plain entry seems to be a part of a packing that is not known.
	doubt string
}

func plain(e archive.Entry) *weight { return &weight{Entry: e, parts: []archive.Entry{e}} }

func (w *weight) kind() fmt.Stringer {
	if w.packing != nil {
		return w.packing
	}
	return w.DType
}

// isIn reports whether the weight's name, or that of a part, is among names.
func (w *weight) isIn(names map[string]bool) bool {
	return names[w.Name] || slices.ContainsFunc(w.parts, func(e archive.Entry) bool { return names[e.Name] })
}

// everyName lists what a pattern may match: the weights, and their parts.
func everyName(weights []*weight) (entries []archive.Entry) {
	for _, w := range weights {
		entries = append(append(entries, w.Entry), w.parts...)
	}
	return entries
}

// weightsOf joins the parts of each known packing, in whichever shards they lie.
func weightsOf(entries []archive.Entry) (weights []*weight) {
	stored, known := byName(entries), packings()
	owners, misfits := map[string]*weight{}, map[string][]string{}
	for _, e := range entries {
		for _, p := range known {
			w, err := p.match(e, stored)
			if err != nil {
				misfits[e.Name] = append(misfits[e.Name], err.Error())
			}
			if w != nil && !slices.ContainsFunc(w.parts, func(e archive.Entry) bool { return owners[e.Name] != nil }) {
				for _, part := range w.parts {
					owners[part.Name] = w
				}
			}
		}
	}
	disownIncomplete(entries, owners)
	partners := quantisedPartners(slices.DeleteFunc(slices.Clone(entries), func(e archive.Entry) bool { return owners[e.Name] != nil }))
	for _, e := range entries {
		w := owners[e.Name]
		if w == nil {
			w = plain(e)
			if partner, ok := partners[e.Name]; ok {
				w.doubt = strings.Join(append([]string{fmt.Sprintf("it belongs with %q", partner)}, misfits[e.Name]...), "; ")
			} else if isStrayPart(e, stored) {
				w.doubt = "the rest of it may lie in another shard, so give the model's folder"
			}
		}
		if w.parts[0].Name == e.Name {
			weights = append(weights, w)
		}
	}
	return weights
}

// disownIncomplete forgets each match that has a further scale or zero point, which it would ignore.
func disownIncomplete(entries []archive.Entry, owners map[string]*weight) {
	byModule := map[string][]*weight{}
	for name, w := range owners {
		if module, _ := splitName(w.Name); name == w.parts[0].Name {
			byModule[module] = append(byModule[module], w)
		}
	}
	var incomplete []*weight
	for _, e := range entries {
		module, leaf := splitName(e.Name)
		if owners[e.Name] != nil || !isScale(e) || slices.Contains(activationScales, leaf) {
			continue
		}
		above, _ := splitName(module)
		for _, w := range slices.Concat(byModule[module], byModule[above]) {
			if w.Name == module+".weight" || w.Name == module || strings.HasPrefix(e.Name, w.Name+"_") {
				incomplete = append(incomplete, w)
			}
		}
	}
	for _, w := range incomplete {
		for _, part := range w.parts {
			delete(owners, part.Name)
		}
	}
}
