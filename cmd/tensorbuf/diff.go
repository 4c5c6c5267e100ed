package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func diffCommand() *cobra.Command {
	var in inputFlags
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Measure the error of each tensor of B against that of A",
		Long: "Measure the error of each tensor of B against that of A, across formats and dtypes.\n\n" +
			"Tensors pair by name. Two files of one tensor each pair whatever the names.",
		Args: takes(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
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
			return diff(cmd.OutOrStdout(), a, b)
		},
	}
	in.register(cmd)
	return cmd
}

var lossHeader = []string{"NAME", "DTYPE", "MAX ERROR", "RMS ERROR", "OVERFLOWED", "ZEROED", "NAN/INF CHANGED"}

func lossCells(name string, from, to dtype.DType, l tensor.Loss) []string {
	return append([]string{display(name), fmt.Sprint(from, " → ", to)}, lossNumbers(l)...)
}

func lossNumbers(l tensor.Loss) []string {
	return []string{
		fmt.Sprintf("%.3g", l.MaxError), fmt.Sprintf("%.3g", l.RMSError),
		strconv.Itoa(l.Overflowed), strconv.Itoa(l.BecameZero), strconv.Itoa(l.NonFiniteChanged),
	}
}

func isExact(l tensor.Loss) bool { return l == tensor.Loss{Finite: l.Finite} }

func diff(w io.Writer, a, b archive.File) error {
	unpaired := byName(b.Entries())
	if len(a.Entries()) == 1 && len(b.Entries()) == 1 {
		unpaired = map[string]archive.Entry{a.Entries()[0].Name: b.Entries()[0]}
	}
	t := newTable(w, lossHeader...)
	var equal, unequal int
	var notes []string
	for _, x := range a.Entries() {
		y, paired := unpaired[x.Name]
		delete(unpaired, x.Name)
		switch {
		case !paired:
			notes = append(notes, display(x.Name)+": only in A")
		case !x.DType.IsValid() || !y.DType.IsValid():
			notes = append(notes, fmt.Sprintf("%s: %s in A, %s in B", display(x.Name), typeLabel(x), typeLabel(y)))
		case !slices.Equal(x.Shape, y.Shape):
			notes = append(notes, fmt.Sprintf("%s: shape %v in A, %v in B", display(x.Name), x.Shape, y.Shape))
		default:
			loss, err := compareEntries(a, b, x, y)
			if err != nil {
				return inTensor(x.Name, err)
			}
			t.row(lossCells(x.Name, x.DType, y.DType, loss)...)
			if isExact(loss) {
				equal++
			} else {
				unequal++
			}
		}
	}
	for _, y := range b.Entries() {
		if _, left := unpaired[y.Name]; left {
			notes = append(notes, display(y.Name)+": only in B")
		}
	}
	t.row()
	for _, note := range notes {
		t.row(note)
	}
	t.row(fmt.Sprintf("%d equal, %d different, %d not compared", equal, unequal, len(notes)))
	return t.Flush()
}

func compareEntries(a, b archive.File, x, y archive.Entry) (tensor.Loss, error) {
	first, err := a.Tensor(x.Name)
	if err != nil {
		return tensor.Loss{}, err
	}
	second, err := b.Tensor(y.Name)
	if err != nil {
		return tensor.Loss{}, err
	}
	if !x.DType.IsComplex() && !y.DType.IsComplex() {
		return tensor.Compare(first, second)
	}
	var all tensor.Loss
	sides := [2]*pieces{cut(first), cut(second)}
	for i := range sides[0].Count() {
		var values [2]*tensor.Tensor
		for side := range sides {
			if values[side], err = complexParts(sides[side].at(i)); err != nil {
				return all, err
			}
		}
		loss, err := tensor.Compare(values[0], values[1])
		if err != nil {
			return all, err
		}
		all.Merge(loss)
	}
	return all, nil
}

// complexParts is parts, and gives a real tensor imaginary parts of zero.
func complexParts(t *tensor.Tensor) (_ *tensor.Tensor, err error) {
	if !t.DType().IsComplex() {
		if t, err = t.Cast(dtype.C128); err != nil {
			return nil, err
		}
	}
	return parts(t)
}
