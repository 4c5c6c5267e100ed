// Tensorbuf lists, shows, converts and compares files of tensors.
//
// Usage:
//
//	tensorbuf info FILE [--json]
//	tensorbuf show FILE [NAME]
//	tensorbuf convert IN OUT [--to DTYPE|LAYOUT]
//	tensorbuf diff A B [--tolerance LIMIT]
package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func main() {
	// Nearly all of the heap describes tensors and lives to the end, so letting it double would only waste memory.
	debug.SetGCPercent(30)
	os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}

// run carries out one command line, and returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:                "tensorbuf",
		Short:              "List, show, convert and compare files of tensors",
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
	}
	root.AddCommand(infoCommand(), showCommand(), convertCommand(), diffCommand())
	// The buffer keeps the first error of any write, for Flush to return.
	out := bufio.NewWriter(stdout)
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(stderr)
	if err := cmp.Or(root.ExecuteContext(ctx), out.Flush()); err != nil {
		fmt.Fprintln(stderr, "tensorbuf:", escape(withHint(err).Error()))
		return 1
	}
	return 0
}

// takes checks the number of arguments, and answers a wrong one with the usage line.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %s; usage: %s", count(len(args), "argument"), cmd.UseLine())
		}
		return nil
	}
}
