package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/formats/tosa"
)

// mostLossRows keeps the report of a whole model on one screen.
const mostLossRows = 10

// report says what a finished conversion lost. It learns what the format could
// not hold from the header of the output itself.
func report(w io.Writer, out string, p plan, meant archive.Contents, j *job) error {
	written, err := formats.Open(out, formats.WithRaw(dtype.U8, nil))
	if err != nil {
		return fmt.Errorf("wrote %s, but cannot read it back: %w", out, err)
	}
	defer written.Close()
	var size int64
	for _, e := range written.Entries() {
		size += e.Size
	}
	fmt.Fprintf(w, "Wrote %s: %s (%s), %d cast", display(out), count(len(meant.Items), "tensor"), byteSize(size), len(j.changes)-p.quantised-p.dequantised)
	switch {
	case p.quantised > 0:
		fmt.Fprintf(w, ", %d quantised", p.quantised)
	case p.dequantised > 0:
		fmt.Fprintf(w, ", %d dequantised", p.dequantised)
	}
	fmt.Fprintln(w, ".")
	if p.unfit != nil {
		fmt.Fprintf(w, "Left %s unquantised (%v).\n", someOf(p.unfit), p.misfit)
	}
	if p.dropped != nil {
		fmt.Fprintf(w, "Dropped %s.\n", someOf(p.dropped))
	}
	if n := onnx.Operators(j.file) + tosa.Operators(j.file); n > 0 {
		fmt.Fprintf(w, "Dropped the graph of %s: the output holds tensors only, and cannot be run.\n", count(n, "operator"))
	}
	if p.unscaled != nil {
		fmt.Fprintf(w, "Found no scale beside %s: cast as plain numbers.\n", someOf(p.unscaled))
	}
	reportStructure(w, meant, written)
	return reportLosses(w, j.changes)
}

func reportStructure(w io.Writer, meant archive.Contents, written archive.File) {
	var keys, names []string
	for _, key := range slices.Sorted(maps.Keys(meant.Metadata)) {
		if value, ok := written.Metadata()[key]; !ok || value != meant.Metadata[key] {
			keys = append(keys, key)
		}
	}
	entries, merged := byName(written.Entries()), map[string]bool{}
	for _, item := range meant.Items {
		e, ok := entries[item.Name]
		if !ok {
			names = append(names, item.Name)
		}
		if item.Shard != "" && e.Shard == "" {
			merged[item.Shard] = true
		}
	}
	if keys != nil {
		fmt.Fprintf(w, "The output cannot hold the metadata %s.\n", someOf(keys))
	}
	if names != nil {
		fmt.Fprintf(w, "The output cannot hold the name %s.\n", someOf(names))
	}
	if len(merged) > 1 {
		fmt.Fprintf(w, "Joined %d shards into one file; a folder as OUT keeps them apart.\n", len(merged))
	}
}

func reportLosses(w io.Writer, changes []change) error {
	lossy := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return isExact(c.Loss) })
	if len(lossy) == 0 {
		fmt.Fprintln(w, "No value changed.")
		return nil
	}
	slices.SortStableFunc(lossy, func(a, b change) int {
		return cmp.Or(cmp.Compare(b.Overflowed+b.NonFiniteChanged, a.Overflowed+a.NonFiniteChanged), cmp.Compare(b.MaxError, a.MaxError))
	})
	fmt.Fprintf(w, "Values changed in %s, worst first:\n\n", count(len(lossy), "tensor"))
	t := newTable(w, lossHeader...)
	for _, c := range lossy[:min(len(lossy), mostLossRows)] {
		t.row(lossCells(c.name, c.from, c.to, c.Loss)...)
	}
	if len(lossy) > mostLossRows {
		var rest change
		for _, c := range lossy[mostLossRows:] {
			rest.Merge(c.Loss)
		}
		t.row(append([]string{fmt.Sprintf("(%d more)", len(lossy)-mostLossRows), ""}, lossNumbers(rest.Loss)...)...)
	}
	return t.Flush()
}
