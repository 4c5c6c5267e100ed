package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// completedFlag adds a flag whose value the shell completes from a list.
func completedFlag(cmd *cobra.Command, name, usage string, choices []string, set func(string) error) {
	cmd.Flags().Func(name, usage, set)
	// This fails only for a flag that is missing, or registered twice.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func dtypeNames() (names []string) {
	for _, d := range dtype.All() {
		names = append(names, strings.ToLower(d.String()))
	}
	return names
}

func dtypeFlag(cmd *cobra.Command, dt *dtype.DType, name, usage string) {
	completedFlag(cmd, name, usage, dtypeNames(), func(s string) error { return dt.UnmarshalText([]byte(s)) })
}

func bare(s string) string { return strings.NewReplacer("-", "", "_", "").Replace(s) }

// choiceFlag adds a flag that takes a key of values, in any letter case, with or without its hyphens.
func choiceFlag[T any](cmd *cobra.Command, chosen *T, name, usage string, values map[string]T) {
	choices := slices.Sorted(maps.Keys(values))
	list := strings.Join(choices, ", ")
	completedFlag(cmd, name, usage+": "+list, choices, func(s string) error {
		for key, value := range values {
			if strings.EqualFold(bare(key), bare(s)) {
				*chosen = value
				return nil
			}
		}
		return fmt.Errorf("choose one of %s", list)
	})
}
