package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/checkpoint"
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
			model, err := in.open(args[0])
			if err != nil {
				return err
			}
			defer model.Close()
			return show(cmd.OutOrStdout(), model, args[1:])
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

func show(w io.Writer, model *checkpoint.Model, patterns []string) (err error) {
	weights := model.Weights()
	if len(patterns) > 0 {
		if weights, err = model.Match(patterns[0]); err != nil {
			return err
		}
	}
	t := newTable(w)
	if len(weights) == 1 {
		err = showOne(w, model, weights[0])
	} else {
		err = showRows(t, model, weights)
	}
	if err != nil {
		return err
	}
	warnOfDoubts(t, weights)
	return t.Flush()
}

func warnOfDoubts(t *table, weights []checkpoint.Weight) {
	var names []string
	var reason error
	for _, w := range weights {
		if w.Err != nil && !errors.Is(w.Err, checkpoint.ErrNoDType) {
			names = append(names, w.Name)
		}
		if errors.Is(w.Err, checkpoint.ErrAmbiguousLayout) {
			reason = w.Err
		}
	}
	if slices.Sort(names); names != nil {
		t.row("Quantized in a layout that is not known, so read as stored, with no scale applied: " + checkpoint.Abridge(slices.Compact(names)) + ".")
	}
	if reason != nil {
		t.row(escape(withHint(reason).Error()))
	}
}

func showRows(t *table, model *checkpoint.Model, weights []checkpoint.Weight) error {
	t.row(append([]string{"NAME", "DTYPE", "SHAPE"}, statisticNames...)...)
	for _, w := range weights {
		label, cells := typeLabel(w.Parts[0]), slices.Repeat([]string{"-"}, len(statisticNames))
		if !errors.Is(w.Err, checkpoint.ErrNoDType) {
			stats, err := model.Stats(w.Name)
			if err != nil {
				return err
			}
			label, cells = w.Kind(), statisticCells(stats)
		}
		t.row(append([]string{display(w.Name), label, fmt.Sprint(w.Shape)}, cells...)...)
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

func showOne(w io.Writer, model *checkpoint.Model, weight checkpoint.Weight) error {
	stats, err := model.Stats(weight.Name)
	if err != nil {
		return err
	}
	if weight.Name != "" {
		fmt.Fprintln(w, display(weight.Name))
	}
	if weight.Layout != "" {
		fmt.Fprintf(w, "Dequantized from %v, of shape %v.\n", weight.Layout, weight.Shape)
	}
	h, isFirst := newHistogram(weight.Layout == "" && !weight.DType.Real().IsFloat(), stats.Min, stats.Max), true
	for piece, err := range model.Pieces(weight.Name) {
		if err != nil {
			return err
		}
		if isFirst {
			if int64(piece.Len()) < elements(weight.Shape) {
				fmt.Fprintf(w, "The first %s:\n", count(piece.Len(), "element"))
			}
			fmt.Fprintf(w, "%v\n\n", piece)
		}
		if isFirst = false; !math.IsNaN(stats.Min) {
			if err := h.add(piece); err != nil {
				return err
			}
		}
	}
	if weight.DType.IsComplex() {
		fmt.Fprintln(w, "Of the real and imaginary parts together:")
	}
	summary := newTable(w, statisticNames...)
	summary.row(statisticCells(stats)...)
	if !math.IsNaN(stats.Min) {
		summary.row()
		h.print(summary)
	}
	return summary.Flush()
}
