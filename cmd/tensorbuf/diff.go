package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/checkpoint"
)

func diffCommand() *cobra.Command {
	var in inputFlags
	var tolerance float64
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Measure the error of each tensor of B against that of A",
		Long: "Measure the error of each tensor of B against that of A, across formats, dtypes and layouts.\n\n" +
			"Tensors pair by name. Two files of one tensor each pair whatever the names.\n" +
			"It fails if nothing pairs, or if the files differ by more than --tolerance.",
		Args: takes(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(tolerance >= 0) {
				return fmt.Errorf("a tolerance is 0 or more, not %v", tolerance)
			}
			a, err := in.open(args[0])
			if err != nil {
				return err
			}
			defer a.Close()
			b, err := in.open(args[1])
			if err != nil {
				return err
			}
			defer b.Close()
			c, err := checkpoint.Diff(cmd.Context(), a, b)
			if err != nil {
				return err
			}
			if err := printComparison(cmd.OutOrStdout(), c, slices.Concat(a.Weights(), b.Weights())); err != nil {
				return err
			}
			if len(c.Changes) == 0 && len(c.Unpaired) > 0 {
				return errors.New("no tensor of A pairs with one of B, so nothing was compared")
			}
			if cmd.Flags().Changed("tolerance") {
				return c.Check(tolerance)
			}
			return nil
		},
	}
	cmd.Flags().Float64Var(&tolerance, "tolerance", 0,
		"fail if an absolute error is above `LIMIT`, a value overflowed, a NaN or Inf changed, or a tensor was not compared")
	in.register(cmd)
	return cmd
}

func printComparison(w io.Writer, c *checkpoint.Comparison, weights []checkpoint.Weight) error {
	t, equal := newTable(w, lossHeader...), 0
	for _, change := range c.Changes {
		t.row(lossCells(change)...)
		if change.IsExact() {
			equal++
		}
	}
	t.row()
	for _, u := range c.Unpaired {
		t.row(display(u.Name) + ": " + escape(u.Reason))
	}
	warnOfDoubts(t, weights)
	t.row(fmt.Sprintf("%d equal, %d different, %d not compared", equal, len(c.Changes)-equal, len(c.Unpaired)))
	return t.Flush()
}
