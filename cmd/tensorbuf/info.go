package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

func infoCommand() *cobra.Command {
	var in inputFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "info FILE",
		Short: "List the names, dtypes, shapes and sizes in a file",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := in.openFile(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), list(file))
			}
			return list(file).print(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	in.register(cmd)
	return cmd
}

// A listing is what info prints.
type listing struct {
	Tensors  []listedEntry     `json:"tensors"`
	Metadata map[string]string `json:"metadata"`
	ByDType  map[string]total  `json:"by_dtype"`
	Total    total             `json:"total"`
}

type listedEntry struct {
	Name     string  `json:"name"`
	DType    *string `json:"dtype"` // null for an entry that has none
	Type     string  `json:"type"`
	Shape    []int   `json:"shape"`
	Elements int64   `json:"elements"`
	Bytes    int64   `json:"bytes"`
	Shard    string  `json:"shard,omitempty"`
	label    string
}

type total struct {
	Tensors  int   `json:"tensors"`
	Elements int64 `json:"elements"`
	Bytes    int64 `json:"bytes"`
}

func (t total) plus(e listedEntry) total {
	return total{t.Tensors + 1, t.Elements + e.Elements, t.Bytes + e.Bytes}
}

func (t total) cells(label string) []string {
	return []string{label, count(t.Tensors, "tensor"), count(t.Elements, "element"), byteSize(t.Bytes)}
}

func list(file archive.File) listing {
	l := listing{Tensors: make([]listedEntry, 0, len(file.Entries())), Metadata: map[string]string{}, ByDType: map[string]total{}}
	maps.Copy(l.Metadata, file.Metadata())
	for _, e := range file.Entries() {
		listed := listedEntry{
			Name: e.Name, Type: e.Type, Shape: append([]int{}, e.Shape...),
			Elements: elements(e.Shape), Bytes: e.Size, Shard: e.Shard, label: typeLabel(e),
		}
		group := "unsupported"
		if e.DType.IsValid() {
			group = e.DType.String()
			listed.DType = &group
		}
		l.Tensors = append(l.Tensors, listed)
		l.ByDType[group], l.Total = l.ByDType[group].plus(listed), l.Total.plus(listed)
	}
	return l
}

func (l listing) print(w io.Writer) error {
	withShard := func(shard string, cells ...string) []string {
		if len(l.Tensors) > 0 && l.Tensors[0].Shard != "" {
			return append(cells, display(shard))
		}
		return cells
	}
	t := newTable(w, withShard("SHARD", "NAME", "DTYPE", "SHAPE", "SIZE")...)
	for _, e := range l.Tensors {
		t.row(withShard(e.Shard, display(e.Name), e.label, fmt.Sprint(e.Shape), byteSize(e.Bytes))...)
	}
	t.row()
	if len(l.Metadata) > 0 {
		t.row("METADATA", "VALUE")
		for _, key := range slices.Sorted(maps.Keys(l.Metadata)) {
			t.row(display(key), display(l.Metadata[key]))
		}
		t.row()
	}
	for _, group := range slices.Sorted(maps.Keys(l.ByDType)) {
		t.row(l.ByDType[group].cells(group)...)
	}
	t.row(l.Total.cells("total")...)
	return t.Flush()
}

func typeLabel(e archive.Entry) string {
	if e.DType.IsValid() {
		return e.DType.String()
	}
	return display(e.Type) + " (unsupported)"
}

func elements(shape []int) int64 {
	n := int64(1)
	for _, size := range shape {
		n *= int64(size)
	}
	return n
}
