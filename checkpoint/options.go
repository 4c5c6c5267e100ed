package checkpoint

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
)

// Option steers [Convert]. [Open] uses only [WithFormat] and [WithPacking].
type Option func(*options)

type options struct {
	format  []formats.Option
	packing Packing

	// At most one of to, dequantize and layout is set.
	to, dequantize dtype.DType
	layout         Layout
	groupSize      int
	cast           []dtype.Option
	lossy          bool

	only, skip, drop []string
	renames          []rename
	maxShardSize     int64
	overwrite        bool
	weightsOnly      bool

	progress func(done, total int64)
	warn     func(message string)
}

func collect(opts []Option) options {
	o := options{progress: func(_, _ int64) {}, warn: func(string) {}}
	for _, apply := range opts {
		if apply != nil {
			apply(&o)
		}
	}
	return o
}

// WithFormat tells the reader what a file does not say, such as the dtype of a raw file.
func WithFormat(opts ...formats.Option) Option {
	return func(o *options) { o.format = append(o.format, opts...) }
}

// WithPacking settles [ErrAmbiguousLayout]. A weight's own ComfyUI marker overrides it.
func WithPacking(p Packing) Option { return func(o *options) { o.packing = p } }

// WithDType casts the real float tensors to dt. A float of 16 bits or more also dequantizes.
func WithDType(dt dtype.DType) Option { return func(o *options) { o.to = dt } }

// WithDequantize dequantizes to dt, a float of 16 bits or more, and leaves the other tensors as they are.
func WithDequantize(dt dtype.DType) Option { return func(o *options) { o.dequantize = dt } }

// WithLayout quantizes the weights of the linear layers to one of [Layouts].
func WithLayout(l Layout) Option { return func(o *options) { o.layout = l } }

// WithGroupSize sets how many elements share a scale in [Int4Group]: a power of
// two from 16 to 1024. The default is the largest of 128, 64 and 32 that fits the layers.
func WithGroupSize(n int) Option { return func(o *options) { o.groupSize = n } }

// WithCast gives casts a rounding, or [dtype.Saturate]. Without that, a value that does not fit is an error.
func WithCast(opts ...dtype.Option) Option {
	return func(o *options) { o.cast = append(o.cast, opts...) }
}

// WithLossy allows a cast that would otherwise fail with [ErrLossy].
func WithLossy() Option { return func(o *options) { o.lossy = true } }

// WithOnly converts just the weights that match a glob, as in [Model.Match], and copies the others.
func WithOnly(globs ...string) Option {
	return func(o *options) { o.only = append(o.only, globs...) }
}

// WithSkip copies the weights that match a glob as they are. It wins over [WithOnly].
func WithSkip(globs ...string) Option {
	return func(o *options) { o.skip = append(o.skip, globs...) }
}

// WithDrop leaves out the weights that match a glob.
func WithDrop(globs ...string) Option {
	return func(o *options) { o.drop = append(o.drop, globs...) }
}

// WithRename replaces each match of a pattern in the weights' names, as
// [regexp.Regexp.ReplaceAllString] does. Several apply in turn. The parts of a
// quantized weight follow it, and globs match the old names.
func WithRename(pattern *regexp.Regexp, replacement string) Option {
	return func(o *options) { o.renames = append(o.renames, rename{pattern, replacement}) }
}

// WithMaxShardSize cuts the output, which must be a folder or an index, into
// shards of at most so many bytes of tensors. A larger weight gets a shard of its own.
func WithMaxShardSize(bytes int64) Option { return func(o *options) { o.maxShardSize = bytes } }

// WithOverwrite replaces existing files. The output may then be the input.
func WithOverwrite() Option { return func(o *options) { o.overwrite = true } }

// WithWeightsOnly writes a folder's tensors as it would a single file's, with no
// config.json or other file, and so for no particular loader.
func WithWeightsOnly() Option { return func(o *options) { o.weightsOnly = true } }

// WithProgress reports the bytes of input that are done, on the goroutine that called Convert.
func WithProgress(report func(done, total int64)) Option {
	return func(o *options) {
		if report != nil {
			o.progress = report
		}
	}
}

// WithWarning reports what the user should know before the work starts, such as
// that a quantized single file has no config.json to tell a loader its layout.
func WithWarning(warn func(message string)) Option {
	return func(o *options) {
		if warn != nil {
			o.warn = warn
		}
	}
}

// target returns the dtype that weights are cast or dequantized to, if there is one.
func (o *options) target() dtype.DType { return cmp.Or(o.to, o.dequantize) }

func (o *options) converts() bool { return o.target() != 0 || o.layout != "" }

func (o *options) check() error {
	var problem string
	steersCast := o.cast != nil || o.lossy
	switch {
	case o.to != 0 && o.dequantize != 0 || o.target() != 0 && o.layout != "":
		problem = "choose one of a dtype, a layout, and dequantizing alone"
	case o.layout != "" && !slices.Contains(Layouts(), o.layout):
		problem = fmt.Sprintf("layout %q is not one of %v", o.layout, Layouts())
	case o.layout != "" && steersCast:
		problem = fmt.Sprintf("rounding, saturating and allowing loss steer a cast, and %v has its own rules", o.layout)
	case !o.converts() && (o.only != nil || o.skip != nil || steersCast):
		problem = "only, skip, rounding and saturate steer a conversion, so they need a dtype or a layout to convert to; drop leaves tensors out"
	case o.to != 0 && (!o.to.IsValid() || o.to.IsComplex()):
		problem = fmt.Sprintf("weights are cast to a real dtype, not %v", o.to)
	case o.dequantize != 0 && !isWideFloat(o.dequantize):
		problem = fmt.Sprintf("weights are dequantized to a float of 16 bits or more, not %v", o.dequantize)
	case o.groupSize != 0 && o.layout != Int4Group:
		problem = fmt.Sprintf("only %v has a choice of group size", Int4Group)
	case o.groupSize != 0 && (o.groupSize < 16 || o.groupSize > 1024 || o.groupSize&(o.groupSize-1) != 0):
		problem = fmt.Sprintf("a group size is a power of two from 16 to 1024, not %d", o.groupSize)
	case o.maxShardSize < 0:
		problem = fmt.Sprintf("a shard cannot hold %d bytes", o.maxShardSize)
	case slices.ContainsFunc(o.renames, func(r rename) bool { return r.pattern == nil }):
		problem = "a rename has no pattern"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrOption, problem)
}
