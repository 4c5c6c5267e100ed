package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func showCommand() *cobra.Command {
	var in inputFlags
	cmd := &cobra.Command{
		Use:   "show FILE [NAME]",
		Short: "Print a tensor's values, statistics and histogram",
		Long: "Print a tensor's values, statistics and histogram.\n\n" +
			"NAME may be a glob. Without it, a file of several tensors gets one row of statistics for each.",
		Args: takes(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := in.open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return show(cmd.OutOrStdout(), file, args[1:])
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) != 1 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return in.plainNames(args[0]), cobra.ShellCompDirectiveNoFileComp
		},
	}
	in.register(cmd)
	return cmd
}

func show(w io.Writer, file archive.File, patterns []string) error {
	weights := weightsOf(file.Entries())
	if len(patterns) > 0 {
		chosen, err := matching(everyName(weights), "NAME", patterns)
		if err != nil {
			return err
		}
		weights = named(weights, chosen)
	}
	t := newTable(w)
	if len(weights) == 1 {
		if err := showOne(w, file, weights[0]); err != nil {
			return err
		}
	} else if err := showRows(t, file, weights); err != nil {
		return err
	}
	warnOfDoubts(t, weights)
	return t.Flush()
}

// named returns the chosen weights, and as they are stored, the chosen parts of the others.
func named(weights []*weight, chosen map[string]bool) (found []*weight) {
	for _, w := range weights {
		if chosen[w.Name] {
			found = append(found, w)
			continue
		}
		for _, part := range w.parts {
			if chosen[part.Name] {
				found = append(found, plain(part))
			}
		}
	}
	return found
}

func warnOfDoubts(t table, weights []*weight) {
	var names []string
	for _, w := range weights {
		if w.doubt != "" {
			names = append(names, w.Name)
		}
	}
	if slices.Sort(names); names != nil {
		t.row("Quantised in a layout that is not known, so read as stored, with no scale applied: " + someOf(slices.Compact(names)) + ".")
	}
}

func showRows(t table, file archive.File, weights []*weight) error {
	t.row(append([]string{"NAME", "DTYPE", "SHAPE"}, statisticNames...)...)
	for _, e := range weights {
		label, cells := typeLabel(e.Entry), slices.Repeat([]string{"-"}, len(statisticNames))
		if e.DType.IsValid() {
			_, stats, err := measure(file, e)
			if err != nil {
				return err
			}
			cells = statisticCells(stats)
		}
		if e.packing != nil {
			label = e.packing.name
		}
		t.row(append([]string{display(e.Name), label, fmt.Sprint(e.Shape)}, cells...)...)
	}
	return nil
}

var statisticNames = []string{"MIN", "MAX", "MEAN", "ZEROS", "NANS", "INFS"}

func statisticCells(s tensor.Statistics) []string {
	finite := func(x float64) string {
		if math.IsNaN(x) {
			return "-"
		}
		return number(x)
	}
	return []string{finite(s.Min), finite(s.Max), finite(s.Mean), strconv.Itoa(s.Zeros), strconv.Itoa(s.NaNs), strconv.Itoa(s.Infs)}
}

func measure(file archive.File, w *weight) (values sequence, all tensor.Statistics, err error) {
	if values, err = w.whole(file); err != nil {
		return values, all, err
	}
	all.Min, all.Max, all.Mean = math.NaN(), math.NaN(), math.NaN()
	var finite float64
	err = values.each(func(piece *tensor.Tensor) error {
		s, err := tensor.Stats(piece)
		all.Zeros, all.NaNs, all.Infs = all.Zeros+s.Zeros, all.NaNs+s.NaNs, all.Infs+s.Infs
		n := float64(piece.Len() - s.NaNs - s.Infs)
		if finite == 0 {
			all.Min, all.Max, all.Mean = s.Min, s.Max, s.Mean
		} else if n > 0 {
			all.Min, all.Max, all.Mean = min(all.Min, s.Min), max(all.Max, s.Max), (all.Mean*finite+s.Mean*n)/(finite+n)
		}
		finite += n
		return err
	})
	return values, all, inTensor(w.Name, err)
}

func showOne(w io.Writer, file archive.File, e *weight) error {
	values, stats, err := measure(file, e)
	if err != nil {
		return err
	}
	t, err := values.at(0)
	if err != nil {
		return err
	}
	if e.Name != "" {
		fmt.Fprintln(w, display(e.Name))
	}
	if e.packing != nil {
		fmt.Fprintf(w, "Dequantised from %v, of shape %v.\n", e.packing, e.Shape)
	}
	if values.count > 1 {
		fmt.Fprintf(w, "The first %s:\n", count(t.Dim(0), "row"))
	}
	fmt.Fprintf(w, "%v\n\n", t)
	if t.DType().IsComplex() {
		fmt.Fprintln(w, "Of the real and imaginary parts together:")
	}
	summary := newTable(w, statisticNames...)
	summary.row(statisticCells(stats)...)
	if math.IsNaN(stats.Min) {
		return summary.Flush()
	}
	h, err := newHistogram(values, !e.DType.Real().IsFloat(), stats.Min, stats.Max)
	if err != nil {
		return inTensor(e.Name, err)
	}
	summary.row()
	h.print(summary)
	return summary.Flush()
}
