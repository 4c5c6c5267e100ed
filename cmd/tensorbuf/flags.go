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

func dtypeFlag(cmd *cobra.Command, dt *dtype.DType, name, usage string) {
	var choices []string
	for _, d := range dtype.All() {
		choices = append(choices, strings.ToLower(d.String()))
	}
	completedFlag(cmd, name, usage, choices, func(s string) error { return dt.UnmarshalText([]byte(s)) })
}

// choiceFlag adds a flag that takes a key of values, in any letter case, with or without its hyphens.
func choiceFlag[T any](cmd *cobra.Command, chosen *T, name, usage string, values map[string]T) {
	choices, bare := slices.Sorted(maps.Keys(values)), strings.NewReplacer("-", "", "_", "").Replace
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
