package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/tosa"
)

// inputFlags supply what a file does not say of itself.
type inputFlags struct {
	dtype  dtype.DType
	shape  []int
	schema tosa.Schema
}

func (in *inputFlags) register(cmd *cobra.Command) {
	dtypeFlag(cmd, &in.dtype, "dtype", "the `DTYPE` of a raw file, or of NumPy void arrays")
	cmd.Flags().Func("shape", "read a headerless file of this `SHAPE`, such as 2,3 or -1", func(s string) (err error) {
		in.shape, err = parseShape(s)
		return err
	})
	choiceFlag(cmd, &in.schema, "tosa-schema", "the `SCHEMA` of a .tosa file that leaves it in doubt",
		map[string]tosa.Schema{"old": tosa.SchemaOld, "new": tosa.SchemaNew})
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

func (in *inputFlags) open(path string) (archive.File, error) {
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
	file, err := formats.Open(path, opts...)
	if errors.Is(err, archive.ErrAmbiguous) {
		if info, failure := os.Stat(path); failure == nil && !info.IsDir() {
			return nil, fmt.Errorf("%w (see --dtype, --shape and --tosa-schema)", err)
		}
	}
	return file, err
}

// plainNames lists the names that are safe to hand to a shell for completion.
func (in *inputFlags) plainNames(path string) (names []string) {
	file, err := in.open(path)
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
