package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/dtype"
)

type convertFlags struct {
	inputFlags
	to, dequantize                      dtype.DType
	layout                              checkpoint.Layout
	groupSize                           int
	rounding                            dtype.Option
	saturate, lossy, weightsOnly, force bool
	only, skip, drop                    []string
	// parsed holds the options of the flags that need no field.
	parsed []checkpoint.Option
}

func convertCommand() *cobra.Command {
	var f convertFlags
	cmd := &cobra.Command{
		Use:   "convert IN OUT",
		Short: "Write a model in another format, dtype or quantized layout, and report what was lost",
		Long: "Write a model in another format, dtype or quantized layout, and report what was lost.\n\n" +
			"The extension of OUT picks the format. A folder, or a name that ends in /, gets a\n" +
			"safetensors model. If IN is a model's folder, that is one which Transformers loads.",
		Example: "  tensorbuf convert model/ half/ --to f16\n" +
			"  tensorbuf convert model/ small/ --to int4-group\n" +
			"  tensorbuf convert small/ back/ --dequantize bf16\n" +
			"  tensorbuf convert model.safetensors half.safetensors --to f16 --skip '*norm*'\n" +
			"  tensorbuf convert logits.bin logits.npy --dtype f16 --shape -1,32000",
		Args: takes(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.convert(cmd, args[0], args[1]) },
	}
	flags := cmd.Flags()
	completedFlag(cmd, "to", "cast or dequantize to this `DTYPE`, or quantize to one of "+strings.Join(layoutNames(), ", "),
		append(dtypeNames(), layoutNames()...), f.setTarget)
	dtypeFlag(cmd, &f.dequantize, "dequantize", "dequantize to this `DTYPE`, and cast nothing else")
	flags.IntVar(&f.groupSize, "group-size", 0, "give int4-group a scale for each `N` inputs (default: the largest of 128, 64 and 32 that fits)")
	choiceFlag(cmd, &f.rounding, "rounding", "round by this `MODE`", map[string]dtype.Option{
		"nearest-even": dtype.NearestEven, "nearest-away": dtype.NearestAway, "toward-zero": dtype.TowardZero,
		"toward-positive": dtype.TowardPositive, "toward-negative": dtype.TowardNegative,
	})
	flags.BoolVar(&f.saturate, "saturate", false, "clamp values that do not fit, and infinities")
	flags.BoolVar(&f.lossy, "lossy", false, "allow a cast that zeroes or clamps most of a tensor")
	flags.StringArrayVar(&f.only, "only", nil, "convert only the names that match this `GLOB` (repeatable)")
	flags.StringArrayVar(&f.skip, "skip", nil, "copy the names that match this `GLOB` as they are (repeatable)")
	flags.StringArrayVar(&f.drop, "drop", nil, "leave out the names that match this `GLOB` (repeatable)")
	flags.Func("rename", "replace a regular expression in the names, given as `OLD=NEW` (repeatable)", f.addRename)
	flags.Func("max-shard-size", "cut the model into shards of at most this `SIZE`, such as 5GB or 500MiB", f.setShardSize)
	flags.BoolVar(&f.weightsOnly, "weights-only", false, "write only the tensors of a model's folder, for no particular loader")
	flags.BoolVarP(&f.force, "force", "f", false, "replace existing files")
	flags.SortFlags = false
	f.register(cmd)
	return cmd
}

func layoutNames() (names []string) {
	for _, l := range checkpoint.Layouts() {
		names = append(names, string(l))
	}
	return names
}

// setTarget takes the name of a layout or of a dtype.
func (f *convertFlags) setTarget(name string) error {
	f.to, f.layout = 0, ""
	for _, l := range checkpoint.Layouts() {
		if strings.EqualFold(bare(string(l)), bare(name)) {
			f.layout = l
			return nil
		}
	}
	if err := f.to.UnmarshalText([]byte(name)); err != nil {
		return fmt.Errorf("%w; the quantized layouts are %s", err, strings.Join(layoutNames(), ", "))
	}
	return nil
}

// numberedGroup finds Python's \1, and $1, which Go would read as a longer name in "$1_proj".
var numberedGroup = regexp.MustCompile(`[\\$](\d+)`)

func (f *convertFlags) addRename(text string) error {
	old, replacement, found := strings.Cut(text, "=")
	if !found {
		return errors.New("give it as OLD=NEW")
	}
	pattern, err := regexp.Compile(old)
	f.parsed = append(f.parsed, checkpoint.WithRename(pattern, numberedGroup.ReplaceAllString(replacement, "$${$1}")))
	return err
}

func (f *convertFlags) setShardSize(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return errors.New("give a size such as 5GB or 500MiB")
	}
	f.parsed = append(f.parsed, checkpoint.WithMaxShardSize(int64(size)))
	return nil
}

func (f *convertFlags) options() ([]checkpoint.Option, error) {
	opts, err := f.inputFlags.options()
	opts = append(opts, checkpoint.WithDType(f.to), checkpoint.WithDequantize(f.dequantize), checkpoint.WithLayout(f.layout),
		checkpoint.WithGroupSize(f.groupSize), checkpoint.WithOnly(f.only...), checkpoint.WithSkip(f.skip...), checkpoint.WithDrop(f.drop...))
	addIf := func(isSet bool, opt checkpoint.Option) {
		if isSet {
			opts = append(opts, opt)
		}
	}
	addIf(f.rounding != 0, checkpoint.WithCast(f.rounding))
	addIf(f.saturate, checkpoint.WithCast(dtype.Saturate))
	addIf(f.lossy, checkpoint.WithLossy())
	addIf(f.weightsOnly, checkpoint.WithWeightsOnly())
	addIf(f.force, checkpoint.WithOverwrite())
	return append(opts, f.parsed...), err
}

func (f *convertFlags) convert(cmd *cobra.Command, in, out string) error {
	opts, err := f.options()
	if err != nil {
		return err
	}
	// Only this command has anything to clean up. A signal ends the others at once.
	ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
	defer stop()
	bar := progressBar{w: cmd.ErrOrStderr()}
	report, err := checkpoint.Convert(ctx, in, out, append(opts, checkpoint.WithProgress(bar.show), checkpoint.WithWarning(func(message string) {
		fmt.Fprintln(cmd.OutOrStdout(), message)
		if buffered, ok := cmd.OutOrStdout().(*bufio.Writer); ok {
			_ = buffered.Flush() // the last Flush reports the error again
		}
	}))...)
	bar.erase()
	if err != nil {
		return explainFormat(in, err)
	}
	return printReport(cmd.OutOrStdout(), out, report)
}

// stopSignals includes the closing of the terminal, unless nohup has turned that off.
func stopSignals() []os.Signal {
	const hangUp = syscall.Signal(1) // SIGHUP, which not every system names
	if signal.Ignored(hangUp) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, hangUp}
}

// A progressBar draws only on a terminal. A failure to draw is no reason to stop.
type progressBar struct {
	w       io.Writer
	started bool
	bar     *progressbar.ProgressBar
}

func (p *progressBar) show(done, total int64) {
	if file, ok := p.w.(*os.File); !p.started && ok && term.IsTerminal(int(file.Fd())) && total > 0 {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.w), progressbar.OptionSetWidth(24),
			progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	if p.started = true; p.bar != nil {
		_ = p.bar.Set64(done)
	}
}

func (p *progressBar) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
