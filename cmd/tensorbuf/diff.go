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

func lossCells(name string, from, to fmt.Stringer, l tensor.Loss) []string {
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
	inA, inB := weightsOf(a.Entries()), weightsOf(b.Entries())
	unpaired := map[string]*weight{}
	for _, y := range inB {
		unpaired[y.Name] = y
	}
	if len(inA) == 1 && len(inB) == 1 {
		unpaired = map[string]*weight{inA[0].Name: inB[0]}
	}
	t := newTable(w, lossHeader...)
	var equal, unequal int
	var notes []string
	for _, x := range inA {
		y, paired := unpaired[x.Name]
		delete(unpaired, x.Name)
		switch {
		case !paired:
			notes = append(notes, display(x.Name)+": only in A")
		case !x.DType.IsValid() || !y.DType.IsValid():
			notes = append(notes, fmt.Sprintf("%s: %s in A, %s in B", display(x.Name), typeLabel(x.Entry), typeLabel(y.Entry)))
		case (x.doubt == "") != (y.doubt == "") && x.DType != y.DType:
			notes = append(notes, display(x.Name)+": quantised on one side, in a layout that is not known")
		case !slices.Equal(x.Shape, y.Shape):
			notes = append(notes, fmt.Sprintf("%s: shape %v in A, %v in B", display(x.Name), x.Shape, y.Shape))
		default:
			loss, err := compareEntries(a, b, x, y)
			if err != nil {
				return inTensor(x.Name, err)
			}
			t.row(lossCells(x.Name, x.kind(), y.kind(), loss)...)
			if isExact(loss) {
				equal++
			} else {
				unequal++
			}
		}
	}
	for _, y := range inB {
		if _, left := unpaired[y.Name]; left {
			notes = append(notes, display(y.Name)+": only in B")
		}
	}
	t.row()
	for _, note := range notes {
		t.row(note)
	}
	warnOfDoubts(t, slices.Concat(inA, inB))
	t.row(fmt.Sprintf("%d equal, %d different, %d not compared", equal, unequal, len(notes)))
	return t.Flush()
}

func compareEntries(a, b archive.File, x, y *weight) (all tensor.Loss, err error) {
	isComplex, read := x.DType.IsComplex() || y.DType.IsComplex(), (*weight).values
	if x.packing != nil || y.packing != nil {
		read = (*weight).banded
	} else if !isComplex {
		read = (*weight).whole
	}
	var sides [2]sequence
	if sides[0], err = read(x, a); err != nil {
		return all, err
	}
	if sides[1], err = read(y, b); err != nil {
		return all, err
	}
	for i := range sides[0].count {
		var values [2]*tensor.Tensor
		for side := range sides {
			if values[side], err = sides[side].at(i); err == nil && isComplex {
				values[side], err = complexParts(values[side])
			}
			if err != nil {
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
