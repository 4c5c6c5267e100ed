package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/tosa"
)

// inputFlags supply what a file does not say of itself.
type inputFlags struct {
	dtype   dtype.DType
	shape   []int
	schema  tosa.Schema
	packing checkpoint.Packing
}

func (in *inputFlags) register(cmd *cobra.Command) {
	dtypeFlag(cmd, &in.dtype, "dtype", "the `DTYPE` of a raw file, or of NumPy void arrays")
	cmd.Flags().Func("shape", "read a headerless file of this `SHAPE`, such as 2,3 or -1", func(s string) (err error) {
		in.shape, err = parseShape(s)
		return err
	})
	choiceFlag(cmd, &in.schema, "tosa-schema", "the `SCHEMA` of a .tosa file that leaves it in doubt",
		map[string]tosa.Schema{"old": tosa.SchemaOld, "new": tosa.SchemaNew})
	packings := map[string]checkpoint.Packing{}
	for _, p := range checkpoint.Packings() {
		packings[string(p)] = p
	}
	choiceFlag(cmd, &in.packing, "packing", "the `PACKING` of NVFP4 or MXFP8 weights that leave it in doubt", packings)
}

// parseShape takes a shape as this command or Python prints it, or as 2x3.
func parseShape(s string) ([]int, error) {
	shape := []int{}
	for field := range strings.FieldsFuncSeq(strings.Trim(s, "[]() "), func(r rune) bool { return strings.ContainsRune(", x", r) }) {
		size, err := strconv.Atoi(field)
		if err != nil {
			return nil, fmt.Errorf("%q is not the size of an axis", field)
		}
		shape = append(shape, size)
	}
	return shape, nil
}

func (in *inputFlags) formatOptions() ([]formats.Option, error) {
	opts := []formats.Option{formats.WithTOSASchema(in.schema)}
	if in.dtype.IsValid() {
		opts = append(opts, formats.WithDType(in.dtype))
	}
	if in.shape != nil {
		if !in.dtype.IsValid() {
			return nil, errors.New("--shape describes a raw file, which needs --dtype too")
		}
		opts = append(opts, formats.WithRaw(in.dtype, in.shape))
	}
	return opts, nil
}

func (in *inputFlags) options() ([]checkpoint.Option, error) {
	opts, err := in.formatOptions()
	return []checkpoint.Option{checkpoint.WithFormat(opts...), checkpoint.WithPacking(in.packing)}, err
}

// openFile opens the tensors as they are stored, which needs only the header.
func (in *inputFlags) openFile(path string) (archive.File, error) {
	opts, err := in.formatOptions()
	if err != nil {
		return nil, err
	}
	file, err := formats.Open(path, opts...)
	return file, explainFormat(path, err)
}

func (in *inputFlags) open(path string) (*checkpoint.Model, error) {
	opts, err := in.options()
	if err != nil {
		return nil, err
	}
	model, err := checkpoint.Open(path, opts...)
	return model, explainFormat(path, err)
}

// plainNames lists the names that are safe to hand to a shell for completion.
func (in *inputFlags) plainNames(path string) (names []string) {
	file, err := in.openFile(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for _, e := range file.Entries() {
		if display(e.Name) == e.Name && !strings.ContainsAny(e.Name, " \"'`$\\;&|<>(){}*?!") {
			names = append(names, e.Name)
		}
	}
	return names
}
