package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

type convertFlags struct {
	inputFlags
	planFlags
	force bool
}

func convertCommand() *cobra.Command {
	var f convertFlags
	cmd := &cobra.Command{
		Use:   "convert IN OUT",
		Short: "Write a file in another format or dtype, and report what was lost",
		Long: "Write a file in another format or dtype, and report what was lost.\n\n" +
			"The extension of OUT picks the format. A folder, or a name that ends in /,\ngets a safetensors model with the shards of IN.",
		Example: "  tensorbuf convert model.safetensors half.safetensors --to f16 --skip '*norm*'\n" +
			"  tensorbuf convert model/ half/ --to f16\n" +
			"  tensorbuf convert model/ small/ --to mxfp4\n" +
			"  tensorbuf convert logits.bin logits.npy --dtype f16 --shape -1,32000",
		Args: takes(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.convert(cmd, args[0], args[1]) },
	}
	completedFlag(cmd, "to", "cast or dequantise to this `DTYPE`, or quantise to one of "+strings.Join(packingNames(), ", "),
		append(dtypeNames(), packingNames()...), f.setTarget)
	choiceFlag(cmd, &f.rounding, "rounding", "round by this `MODE`", map[string]dtype.Option{
		"nearest-even": dtype.NearestEven, "nearest-away": dtype.NearestAway, "toward-zero": dtype.TowardZero,
		"toward-positive": dtype.TowardPositive, "toward-negative": dtype.TowardNegative,
	})
	flags := cmd.Flags()
	flags.BoolVar(&f.saturate, "saturate", false, "clamp values that do not fit, and infinities")
	flags.StringArrayVar(&f.only, "only", nil, "cast only the names that match this `GLOB` (repeatable)")
	flags.StringArrayVar(&f.skip, "skip", nil, "copy the names that match this `GLOB` uncast (repeatable)")
	flags.StringArrayVar(&f.drop, "drop", nil, "leave out the names that match this `GLOB` (repeatable)")
	flags.BoolVarP(&f.force, "force", "f", false, "replace existing files")
	flags.SortFlags = false
	f.register(cmd)
	return cmd
}

func (f *convertFlags) convert(cmd *cobra.Command, in, out string) error {
	if err := f.check(); err != nil {
		return err
	}
	file, err := f.open(in)
	if err != nil {
		return err
	}
	defer file.Close()
	inputs := statInputs(in, file.Entries())
	p, err := f.plan(in, file.Entries())
	if err != nil {
		return err
	}
	// Only now is there anything to clean up. Until here, and in the other
	// commands, a signal ends the process at once.
	ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
	defer stop()
	j := &job{ctx: ctx, file: file}
	contents := p.contents(j)
	contents.KeepExisting = !f.force
	inputs.checkAfter(contents.Items)
	if err := f.checkOutputs(out, contents); err != nil {
		return err
	}
	// The steps give whole pieces to threads, so that each stays in one core's cache.
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(1))
	var clearBar func()
	j.progress, clearBar = startProgress(cmd.ErrOrStderr(), p.inputBytes())
	err = formats.Write(ctx, out, contents)
	clearBar()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; nothing was written", context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	return report(cmd.OutOrStdout(), out, p, contents, j)
}

// stopSignals includes the closing of the terminal, unless nohup has turned that off.
func stopSignals() []os.Signal {
	const hangUp = syscall.Signal(1) // SIGHUP, which not every system names
	if signal.Ignored(hangUp) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, hangUp}
}

func (f *convertFlags) checkOutputs(out string, contents archive.Contents) error {
	paths, err := formats.Outputs(out, contents)
	if err != nil || f.force {
		return err
	}
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists; use --force to replace it", path)
		}
	}
	return nil
}

// startProgress draws a bar if w is a terminal. A failure to draw is no reason to stop.
func startProgress(w io.Writer, total int64) (advance func(bytes int), erase func()) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || total == 0 {
		return func(int) {}, func() {}
	}
	bar := progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(24),
		progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return func(bytes int) { _ = bar.Add(bytes) }, func() { _ = bar.Clear() }
}
