package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// A step turns some entries of the input into some items of the output.
type step interface {
	// inputs lists the entries that the step reads.
	inputs() []archive.Entry
	// items returns what to write. Their Produce functions do the work.
	items(j *job) []archive.Item
}

// A plan accounts for every entry of the input: a step reads it, or it is dropped.
type plan struct {
	steps   []step
	dropped []string
	// unscaled names the narrow floats that are cast with no scale in sight.
	unscaled []string
	// unfit names the matrices that are copied, as the packing cannot hold them, and misfit says why of the first.
	unfit  []string
	misfit error
	// quantised and dequantised count weights.
	quantised, dequantised int
}

// planFlags are the choices that shape a plan.
type planFlags struct {
	to               dtype.DType
	packing          *packing // in place of to
	rounding         dtype.Option
	saturate         bool
	only, skip, drop []string
}

// setTarget takes the name of a packing or of a dtype.
func (f *planFlags) setTarget(name string) error {
	f.to, f.packing = 0, nil
	for _, p := range packings() {
		if strings.EqualFold(bare(p.name), bare(name)) {
			f.packing = p
			return nil
		}
	}
	if err := f.to.UnmarshalText([]byte(name)); err != nil {
		return fmt.Errorf("%w; the quantised layouts are %s", err, strings.Join(packingNames(), ", "))
	}
	return nil
}

func (f *planFlags) hasTarget() bool { return f.to.IsValid() || f.packing != nil }

func (f *planFlags) check() error {
	if f.packing != nil && (f.rounding != 0 || f.saturate) {
		return fmt.Errorf("--rounding and --saturate steer a cast, and %v has its own rules", f.packing)
	}
	if !f.hasTarget() && (f.only != nil || f.skip != nil || f.rounding != 0 || f.saturate) {
		return errors.New("--only, --skip, --rounding and --saturate steer a cast, so they need --to; --drop leaves tensors out")
	}
	if f.to.IsComplex() {
		return fmt.Errorf("--to takes a real dtype, not %v", f.to)
	}
	return nil
}

func (f *planFlags) castOptions() []dtype.Option {
	opts := []dtype.Option{dtype.NoSaturate}
	if f.saturate {
		opts = []dtype.Option{dtype.Saturate}
	}
	if f.rounding != 0 {
		opts = append(opts, f.rounding)
	}
	return opts
}

// plan settles what becomes of each entry, before any element is read.
func (f *planFlags) plan(path string, stored []archive.Entry) (p plan, err error) {
	weights := weightsOf(stored)
	entries := everyName(weights)
	only, err := matching(entries, "--only", f.only)
	if err != nil {
		return p, err
	}
	skip, err := matching(entries, "--skip", f.skip)
	if err != nil {
		return p, err
	}
	drop, err := matching(entries, "--drop", f.drop)
	if err != nil {
		return p, err
	}
	var untyped []string
	var unknown []*weight
	for _, w := range weights {
		switch {
		case drop[w.Name] || drop[w.parts[0].Name]:
			for _, part := range w.parts {
				p.dropped = append(p.dropped, part.Name)
			}
		case w.isIn(drop):
			err = fmt.Errorf("--drop would leave %q without its scales; drop that name, or none of its parts", w.Name)
		case !w.DType.IsValid():
			untyped = append(untyped, w.Name)
		case !f.hasTarget() || f.only != nil && !w.isIn(only) || w.isIn(skip):
			p.keep(w)
		case w.doubt != "":
			unknown = append(unknown, w)
		case f.packing != nil:
			err = f.planQuantising(&p, w)
		default:
			err = f.planCast(&p, w)
		}
		if err != nil {
			return p, err
		}
	}
	if untyped != nil {
		return p, fmt.Errorf("no dtype for %s (the first has type %q); use --drop to leave such entries out, or --dtype to name a NumPy void type",
			someOf(untyped), byName(entries)[untyped[0]].Type)
	}
	if unknown != nil {
		var names []string
		for _, w := range unknown {
			names = append(names, w.Name)
		}
		w := unknown[max(0, slices.IndexFunc(unknown, func(w *weight) bool { return !isScale(w.Entry) }))]
		return p, fmt.Errorf("cannot convert %s: quantised, but not in a known layout (%q: %s); use --skip to copy them as they are", someOf(names), w.Name, w.doubt)
	}
	if sign := signOfScales(path, weights); sign != "" && p.unscaled != nil {
		return p, fmt.Errorf("found no scale for %s, but %s; give the model's folder if the scales lie in another shard, or use --skip", someOf(p.unscaled), sign)
	}
	if f.packing != nil && p.quantised == 0 {
		if p.misfit != nil {
			return p, fmt.Errorf("nothing to quantise: %w", p.misfit)
		}
		return p, errors.New("nothing to quantise: found no unquantised matrix of weights; --only chooses tensors by name")
	}
	return p, nil
}

func (p *plan) keep(w *weight) {
	for _, part := range w.parts {
		p.steps = append(p.steps, copyStep{part})
	}
}

func isWideFloat(dt dtype.DType) bool { return dt.IsFloat() && dt.BitSize() >= 16 }

func (w *weight) errQuantised(to fmt.Stringer) error {
	return fmt.Errorf("%q is %v, which does not convert to %v; convert it to a wide float such as bf16 first, or use --skip", w.Name, w.kind(), to)
}

func (f *planFlags) planCast(p *plan, w *weight) error {
	switch {
	case w.packing != nil && !isWideFloat(f.to):
		return w.errQuantised(f.to)
	case w.packing != nil:
		p.dequantised++
	case !w.DType.IsFloat() || w.DType == f.to:
		p.keep(w)
		return nil
	case !isWideFloat(w.DType):
		p.unscaled = append(p.unscaled, w.Name)
	}
	p.steps = append(p.steps, castStep{w, f.to, f.castOptions(), !f.saturate})
	return nil
}

func (f *planFlags) planQuantising(p *plan, w *weight) error {
	isDone := w.packing != nil && w.packing.name == f.packing.name
	if isDone || !w.DType.IsFloat() || f.only == nil && !isWeightMatrix(w.Entry) {
		p.keep(w)
		return nil
	}
	if !isWideFloat(w.DType) {
		return w.errQuantised(f.packing)
	}
	packing := f.packing.forWriting(w.Entry)
	parts, err := packing.parts(w.Entry)
	switch {
	case err == nil:
		p.steps = append(p.steps, quantiseStep{w.Entry, packing, parts})
		p.quantised++
	case f.only != nil:
		return inTensor(w.Name, fmt.Errorf("%w; use --skip to keep it as it is", err))
	default:
		if p.unfit = append(p.unfit, w.Name); p.misfit == nil {
			p.misfit = inTensor(w.Name, err)
		}
		p.keep(w)
	}
	return nil
}

// inputBytes is the amount of work, for the progress bar.
func (p plan) inputBytes() (n int64) {
	for _, s := range p.steps {
		for _, e := range s.inputs() {
			n += e.Size
		}
	}
	return n
}

func (p plan) contents(j *job) archive.Contents {
	c := archive.Contents{Metadata: j.file.Metadata()}
	for _, s := range p.steps {
		c.Items = append(c.Items, s.items(j)...)
	}
	return c
}
