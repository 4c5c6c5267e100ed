package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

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
	entries := file.Entries()
	if len(patterns) > 0 {
		chosen, err := matching(entries, "NAME", patterns)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(slices.Clone(entries), func(e archive.Entry) bool { return !chosen[e.Name] })
	}
	if len(entries) == 1 {
		return showOne(w, file, entries[0].Name)
	}
	t := newTable(w, append([]string{"NAME", "DTYPE", "SHAPE"}, statisticNames...)...)
	for _, e := range entries {
		cells := slices.Repeat([]string{"-"}, len(statisticNames))
		if e.DType.IsValid() {
			_, stats, err := measure(file, e.Name)
			if err != nil {
				return err
			}
			cells = statisticCells(stats)
		}
		t.row(append([]string{display(e.Name), typeLabel(e), fmt.Sprint(e.Shape)}, cells...)...)
	}
	return t.Flush()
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

func measure(file archive.File, name string) (t *tensor.Tensor, stats tensor.Statistics, err error) {
	if t, err = file.Tensor(name); err != nil {
		return nil, stats, err
	}
	values, err := parts(t)
	if err == nil {
		stats, err = tensor.Stats(values)
	}
	return t, stats, inTensor(name, err)
}

func showOne(w io.Writer, file archive.File, name string) error {
	t, stats, err := measure(file, name)
	if err != nil {
		return err
	}
	if name != "" {
		fmt.Fprintln(w, display(name))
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
	h, err := newHistogram(t, stats.Min, stats.Max)
	if err != nil {
		return inTensor(name, err)
	}
	summary.row()
	h.print(summary)
	return summary.Flush()
}

// A histogram counts the finite values from each edge up to the next.
type histogram struct {
	edges  []float64 // ascending, from the least value
	counts []int
}

const histogramBins, histogramWidth = 16, 40

// binEdges gives integers bins of one whole width, so that a comb does not appear.
func binEdges(low, high float64, whole bool) []float64 {
	edges := []float64{low}
	for i := 1.0; i < histogramBins; i++ {
		// Weighting the ends cannot overflow, as high-low can.
		edge := low*(1-i/histogramBins) + high*(i/histogramBins)
		if whole {
			edge = low + i*math.Ceil((high-low+1)/histogramBins)
		}
		if edge > edges[len(edges)-1] && edge <= high {
			edges = append(edges, edge)
		}
	}
	return edges
}

func newHistogram(t *tensor.Tensor, low, high float64) (histogram, error) {
	t, err := parts(t)
	if err != nil {
		return histogram{}, err
	}
	edges := binEdges(low, high, !t.DType().IsFloat())
	h := histogram{edges, make([]int, len(edges))}
	scratch := make([]float64, min(t.Len(), pieceElements))
	all := cut(t)
	for i := range all.Count() {
		piece := all.at(i)
		values := scratch[:piece.Len()]
		if err := tensor.CopyToSlice(values, piece); err != nil {
			return h, err
		}
		for _, x := range values {
			if x >= low && x <= high {
				h.counts[binOf(edges, x)]++
			}
		}
	}
	return h, nil
}

// binOf looks at every edge, which is quicker than a search whose branches cannot be predicted.
func binOf(edges []float64, x float64) (bin int) {
	for _, edge := range edges[1:] {
		if x >= edge {
			bin++
		}
	}
	return bin
}

func (h histogram) print(t table) {
	t.row("FROM", "COUNT", "HISTOGRAM")
	tallest := float64(slices.Max(h.counts))
	for i, n := range h.counts {
		eighths := int(math.Ceil(float64(n) / tallest * histogramWidth * 8))
		bar := strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
		t.row(number(h.edges[i]), strconv.Itoa(n), bar)
	}
}
