package checkpoint

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// An action is what becomes of a weight.
type action int

const (
	copying action = iota
	casting        // which dequantizes a quantized weight
	quantizing
)

// A step takes one weight to the output.
type step struct {
	weight *Weight
	name   string // in the output
	action action
	// dropped names entries that are left out, such as the activation scale of a copied weight.
	dropped   map[string]bool
	to        dtype.DType
	quantizer *quantizer
}

// partName returns the name in the output of part i of a copied weight.
func (s *step) partName(i int) string {
	w, old := s.weight, s.weight.Parts[i].Name
	if s.name == w.Name {
		return old
	}
	if w.storage == nil {
		return s.name
	}
	if r := slices.IndexFunc(w.storage.parts[:], func(e archive.Entry) bool { return e.Name == old }); r >= 0 {
		return w.storage.partName(s.name, role(r))
	}
	leaf := slices.IndexFunc(activationParts, func(leaf string) bool { return activationName(w.Name, leaf) == old })
	return activationName(s.name, activationParts[leaf])
}

// A plan settles what becomes of each weight, before any element is read.
type plan struct {
	model *Model
	*options
	steps  []*step
	report *Report
	// forLoader is set if the output is a model folder, whose config.json must describe it.
	forLoader bool
	// only and skip hold the names that those options chose.
	only, skip map[string]bool
	// isMostlyNarrow is set if most of the model's values have 16 bits or fewer.
	isMostlyNarrow bool
	// target is the layout to write, with its group size.
	target target
}

type rename struct {
	pattern     *regexp.Regexp
	replacement string
}

func newPlan(m *Model, o *options, forLoader bool) (*plan, error) {
	p := &plan{model: m, options: o, report: new(Report), forLoader: forLoader, isMostlyNarrow: isMostlyNarrow(m.weights)}
	var errOnly, errSkip error
	p.only, errOnly = m.match(o.only)
	p.skip, errSkip = m.match(o.skip)
	drop, errDrop := m.match(o.drop)
	for _, err := range []error{errOnly, errSkip, errDrop} {
		if err != nil {
			return nil, err
		}
	}
	if err := p.listSteps(drop); err != nil {
		return nil, err
	}
	if err := p.applyRenames(); err != nil {
		return nil, err
	}
	if err := p.checkReadable(); err != nil {
		return nil, err
	}
	if o.layout != "" {
		if err := p.planQuantizing(); err != nil {
			return nil, err
		}
	} else if o.converts() {
		if err := p.planCasts(); err != nil {
			return nil, err
		}
	}
	for _, s := range p.steps {
		if err := s.checkRenamedLayout(); err != nil {
			return nil, err
		}
	}
	p.dropOrphans()
	return p, nil
}

func isMostlyNarrow(weights []Weight) bool {
	var narrow, wide int64
	for _, w := range weights {
		if w.DType.IsFloat() && w.DType.BitSize() > 16 {
			wide += elementCount(w.Shape)
		} else if w.DType.IsFloat() || w.storage != nil {
			narrow += elementCount(w.Shape)
		}
	}
	return narrow > wide
}

// listSteps makes a step that copies each weight that is not dropped.
func (p *plan) listSteps(drop map[string]bool) error {
	for i := range p.model.weights {
		w := &p.model.weights[i]
		dropsAll := drop[w.Name] || drop[w.Parts[0].Name]
		for k, part := range w.Parts {
			if !dropsAll && drop[part.Name] && k < len(w.storage.entries()) {
				return fmt.Errorf("%w: dropping %q would leave %q without its scales; drop that name, or none of its parts", ErrOption, part.Name, w.Name)
			}
			if dropsAll || drop[part.Name] {
				p.report.Dropped = append(p.report.Dropped, part.Name)
			}
		}
		if !dropsAll {
			p.steps = append(p.steps, &step{weight: w, name: w.Name, dropped: drop})
		}
	}
	return nil
}

func (p *plan) applyRenames() error {
	for _, r := range p.renames {
		used := false
		for _, s := range p.steps {
			used = used || r.pattern.MatchString(s.name)
			s.name = r.pattern.ReplaceAllString(s.name, r.replacement)
		}
		if !used {
			return fmt.Errorf("%w: the pattern to rename, %q, matches no tensor", archive.ErrNotFound, r.pattern)
		}
	}
	oldNames := map[string]string{}
	for _, s := range p.steps {
		if other, taken := oldNames[s.name]; taken {
			return fmt.Errorf("%w: %q and %q would both be renamed to %q", ErrOption, other, s.weight.Name, s.name)
		}
		oldNames[s.name] = s.weight.Name
	}
	return nil
}

// checkRenamedLayout refuses to copy a quantized weight under a name by which it would be misread.
func (s *step) checkRenamedLayout() error {
	w := s.weight
	if w.storage == nil || s.action != copying || s.name == w.Name {
		return nil
	}
	_, oldLeaf := splitName(w.Name)
	_, newLeaf := splitName(s.name)
	isMarked := len(w.Parts) > len(w.storage.entries()) || w.storage.hasTiledScales()
	losesPart := oldLeaf != newLeaf && (isMarked || w.storage.partName(s.name, scalesPart) == "")
	if losesPart || w.storage.transposesExperts && isExpertStack(s.name, w.Shape) != w.storage.transposed {
		return fmt.Errorf("%w: the layout of %q goes by its name, so it would be misread as %q; dequantize it too", ErrOption, w.Name, s.name)
	}
	return nil
}

// isChosen reports whether the options let a weight be converted.
func (p *plan) isChosen(w *Weight) bool {
	return p.converts() && (p.options.only == nil || w.isIn(p.only)) && !w.isIn(p.skip) && !isMarker(w.Name)
}

// checkReadable refuses the weights that would have to be understood, and are not.
func (p *plan) checkReadable() error {
	var names []string
	var first *Weight
	for _, s := range p.steps {
		if w := s.weight; w.Err != nil && (p.isChosen(w) || errors.Is(w.Err, ErrNoDType)) {
			names = append(names, w.Name)
			// The elements' error says more than that of their scales.
			if first == nil || isScale(first.Parts[0]) && !isScale(w.Parts[0]) {
				first = w
			}
		}
	}
	switch len(names) {
	case 0:
		return nil
	case 1:
		return inTensor(first.Name, first.Err)
	}
	return fmt.Errorf("cannot convert %s: %w", Abridge(names), inTensor(first.Name, first.Err))
}

// isKeptWide reports whether the model's makers kept a tensor wider than the rest, as they do a router's bias.
func (p *plan) isKeptWide(w *Weight) bool {
	return p.isMostlyNarrow && w.DType.BitSize() > 16 && p.options.only == nil
}

func (p *plan) planCasts() error {
	to := p.options.target()
	for _, s := range p.steps {
		switch w := s.weight; {
		case !p.isChosen(w):
		case w.storage != nil && !isWideFloat(to):
			return fmt.Errorf("%w: %q is %v, which converts to another layout or a float of 16 bits or more, not to %v", ErrOption, w.Name, w.Layout, to)
		case w.storage != nil:
			p.cast(s, to)
		case p.dequantize != 0 || !w.DType.IsFloat() || w.DType == to:
		case to.BitSize() < w.DType.BitSize() && p.isKeptWide(w):
			p.report.KeptWide = append(p.report.KeptWide, w.Name)
		default:
			p.cast(s, to)
		}
	}
	if p.dequantize != 0 && p.report.Dequantized == 0 {
		return fmt.Errorf("%w: found no quantized weight to dequantize", archive.ErrNotFound)
	}
	return nil
}

func (p *plan) cast(s *step, to dtype.DType) {
	s.action, s.to = casting, to
	if s.weight.storage != nil {
		p.report.Dequantized++
		return
	}
	p.report.Cast++
	if isNarrowFloat(s.weight.DType) {
		p.report.Unscaled = append(p.report.Unscaled, s.weight.Name)
	}
}

// keptQuantized maps the old names of the quantized or marked weights that are copied to their new ones.
func (p *plan) keptQuantized() map[string]string {
	kept := map[string]string{}
	for _, s := range p.steps {
		w := s.weight
		if s.action == copying && (w.storage != nil || w.Err != nil || isNarrowFloat(w.DType) && !isMarker(w.Name)) {
			kept[w.Name] = s.name
		}
	}
	return kept
}

// changesLayouts reports whether any weight enters or leaves a narrow form, which outdates the markers and the config.
func (p *plan) changesLayouts() bool {
	return p.report.Quantized+p.report.Dequantized+len(p.report.Unscaled) > 0
}

// dropOrphans leaves out the markers and activation scales that describe what is no longer there.
func (p *plan) dropOrphans() {
	if !p.changesLayouts() {
		return
	}
	kept := p.keptQuantized()
	p.steps = slices.DeleteFunc(p.steps, func(s *step) bool {
		w := s.weight
		if w.storage != nil && s.action != copying {
			for _, part := range w.Parts[len(w.storage.entries()):] {
				if !s.dropped[part.Name] {
					p.report.Orphans = append(p.report.Orphans, part.Name)
				}
			}
		}
		_, leaf := splitName(w.Name)
		_, markedStays := kept[sibling(w.Name, "weight")]
		isCacheScale := slices.Contains(cacheScales, leaf) && elementCount(w.Shape) == 1 && p.model.home.declared.method != ""
		isOrphan := leaf == comfyMarker && !markedStays || (leaf == scaledMarker || isCacheScale) && len(kept) == 0
		if isOrphan {
			p.report.Orphans = append(p.report.Orphans, w.Name)
			if s.action == casting {
				p.report.Cast--
			}
			p.report.KeptWide = slices.DeleteFunc(p.report.KeptWide, func(name string) bool { return name == w.Name })
		}
		return isOrphan
	})
}

// commonDType returns the float dtype of 16 bits or more that most of the output's values have, if any does.
func (p *plan) commonDType() (common dtype.DType) {
	counts := map[dtype.DType]int64{}
	for _, s := range p.steps {
		dt := s.weight.DType
		if s.action == casting {
			dt = s.to
		}
		if isWideFloat(dt) {
			if counts[dt] += elementCount(s.weight.Shape); counts[dt] > counts[common] {
				common = dt
			}
		}
	}
	return common
}
