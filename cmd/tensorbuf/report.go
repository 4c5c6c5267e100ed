package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// mostLossRows keeps the report of a whole model on one screen.
const mostLossRows = 10

func printReport(w io.Writer, out string, r *checkpoint.Report) error {
	fmt.Fprintf(w, "Wrote %s: %s (%s), %d cast", display(out), count(r.Tensors, "tensor"), byteSize(r.Bytes), r.Cast)
	if r.Quantized > 0 {
		fmt.Fprintf(w, ", %d quantized", r.Quantized)
	}
	if r.Dequantized > 0 {
		fmt.Fprintf(w, ", %d dequantized", r.Dequantized)
	}
	fmt.Fprintln(w, ".")
	if r.ConfigChanged {
		fmt.Fprintln(w, "Updated config.json.")
	}
	for _, line := range []struct {
		format string
		names  []string
	}{
		{"Copied %s.", r.Copied},
		{"Did not copy %s: other copies of the old weights.", r.OtherWeights},
		{"Did not copy %s: links that lead to no file within the model's folder.", r.Unfollowed},
		{"Left %s as wide as it was, since the model keeps it wider than its other weights; --only converts it.", r.KeptWide},
		{"Dropped %s.", r.Dropped},
		{"Dropped %s: markers and activation scales of the old layout.", r.Orphans},
		{"Found no scale beside %s: cast as plain numbers.", r.Unscaled},
		{"The output cannot hold the metadata %s.", r.LostMetadata},
		{"The output cannot hold the name %s.", r.LostNames},
	} {
		if len(line.names) > 0 {
			fmt.Fprintf(w, line.format+"\n", checkpoint.Abridge(line.names))
		}
	}
	if r.Unfit != nil {
		fmt.Fprintf(w, "Left %s unquantized (%v).\n", checkpoint.Abridge(r.Unfit), r.UnfitReason)
	}
	if r.Operators > 0 {
		fmt.Fprintf(w, "Dropped the graph of %s: the output holds tensors only, and cannot be run.\n", count(r.Operators, "operator"))
	}
	if r.JoinedShards > 0 {
		fmt.Fprintf(w, "Joined %d shards into one file; a folder as OUT keeps them apart.\n", r.JoinedShards)
	}
	return printLosses(w, r.Changes)
}

func printLosses(w io.Writer, changes []checkpoint.Change) error {
	lossy := slices.DeleteFunc(slices.Clone(changes), checkpoint.Change.IsExact)
	if len(lossy) == 0 {
		fmt.Fprintln(w, "No value changed.")
		return nil
	}
	slices.SortStableFunc(lossy, func(a, b checkpoint.Change) int {
		return cmp.Or(cmp.Compare(b.Overflowed+b.NonFiniteChanged, a.Overflowed+a.NonFiniteChanged), cmp.Compare(b.MaxError, a.MaxError))
	})
	fmt.Fprintf(w, "Values changed in %s, worst first:\n\n", count(len(lossy), "tensor"))
	t := newTable(w, lossHeader...)
	for _, c := range lossy[:min(len(lossy), mostLossRows)] {
		t.row(lossCells(c)...)
	}
	if len(lossy) > mostLossRows {
		var rest tensor.Loss
		for _, c := range lossy[mostLossRows:] {
			rest.Merge(c.Loss)
		}
		t.row(append([]string{fmt.Sprintf("(%d more)", len(lossy)-mostLossRows), ""}, lossNumbers(rest)...)...)
	}
	return t.Flush()
}

var lossHeader = []string{"NAME", "DTYPE", "MAX ERROR", "RMS ERROR", "OVERFLOWED", "ZEROED", "NAN/INF CHANGED"}

func lossCells(c checkpoint.Change) []string {
	return append([]string{display(c.Name), c.From + " → " + c.To}, lossNumbers(c.Loss)...)
}

func lossNumbers(l tensor.Loss) []string {
	return []string{
		fmt.Sprintf("%.3g", l.MaxError), fmt.Sprintf("%.3g", l.RMSError),
		strconv.Itoa(l.Overflowed), strconv.Itoa(l.BecameZero), strconv.Itoa(l.NonFiniteChanged),
	}
}
