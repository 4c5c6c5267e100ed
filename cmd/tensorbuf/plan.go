package main

import (
	"errors"
	"fmt"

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
}

// planFlags are the choices that shape a plan.
type planFlags struct {
	to               dtype.DType
	rounding         dtype.Option
	saturate         bool
	only, skip, drop []string
}

func (f *planFlags) check() error {
	if !f.to.IsValid() && (f.only != nil || f.skip != nil || f.rounding != 0 || f.saturate) {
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
func (f *planFlags) plan(entries []archive.Entry) (p plan, err error) {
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
	partners := quantisedPartners(entries)
	var untyped, quantised []string
	for _, e := range entries {
		chosen := f.to.IsValid() && (f.only == nil || only[e.Name]) && !skip[e.Name]
		_, scaled := partners[e.Name]
		switch {
		case drop[e.Name]:
			p.dropped = append(p.dropped, e.Name)
		case !e.DType.IsValid():
			untyped = append(untyped, e.Name)
		case !chosen || !e.DType.IsFloat() || e.DType == f.to:
			p.steps = append(p.steps, copyStep{e})
		case scaled:
			quantised = append(quantised, e.Name)
		default:
			p.steps = append(p.steps, castStep{e, f.to, f.castOptions(), !f.saturate})
			if e.DType.BitSize() <= 8 {
				p.unscaled = append(p.unscaled, e.Name)
			}
		}
	}
	if untyped != nil {
		return p, fmt.Errorf("no dtype for %s (the first has type %q); use --drop to leave such entries out, or --dtype to name a NumPy void type",
			someOf(untyped), byName(entries)[untyped[0]].Type)
	}
	if quantised != nil {
		return p, fmt.Errorf("cannot cast %s: quantised elements and their scales are not plain floats (the first belongs with %q); use --skip to copy them as they are",
			someOf(quantised), partners[quantised[0]])
	}
	return p, nil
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
