package onnxruntime

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// Option changes how a model is opened. The zero value changes nothing.
type Option struct{ apply func(*setup) error }

// setup is a session that is being opened.
type setup struct {
	*caller
	session *Session
	options uintptr // its OrtSessionOptions
}

// WithThreads sets how many threads work on one operator, the caller's included.
// With 0, the default, there is one for each physical core.
func WithThreads(n int) Option {
	return Option{func(s *setup) error { return s.setThreads(setIntraOpNumThreads, n) }}
}

func (s *setup) setThreads(set function, n int) error {
	if n < 0 || n > math.MaxInt32 {
		return fmt.Errorf("%d is not a number of threads", n)
	}
	return s.try(set, s.options, uintptr(n))
}

// WithConfig sets one of the entries that ONNX Runtime lists in
// onnxruntime_session_options_config_keys.h. The runtime ignores a key that it does not know.
func WithConfig(key, value string) Option {
	return Option{func(s *setup) error {
		if err := s.try(addConfigEntry, s.options, s.text(key), s.text(value)); err != nil {
			return fmt.Errorf("config entry %q: %w", key, err)
		}
		return nil
	}}
}

// WithInPlace states that the model is right when it writes an output over an input, so that
// [Session.Bind] passes a tensor that is bound to both as it is. Open finds the usual key-value
// caches by itself. This is for other operators, subgraphs, and models in the .ort format.
func WithInPlace(input, output string) Option {
	return Option{func(s *setup) error {
		s.session.inPlace[output] = input
		return nil
	}}
}

// WithRunConfig sets an entry of onnxruntime_run_options_config_keys.h for each of the session's runs.
// For one, "memory.enable_memory_arena_shrinkage" with "cpu:0" gives unused memory back after a run.
func WithRunConfig(key, value string) Option {
	entry := [][]byte{cString(key), cString(value)}
	return Option{func(s *setup) error {
		s.session.runSettings = append(s.session.runSettings, func(c *caller, options uintptr) error {
			if err := c.try(addRunConfigEntry, options, address(entry[0]), address(entry[1])); err != nil {
				return fmt.Errorf("config entry %q: %w", key, err)
			}
			return nil
		})
		return nil
	}}
}

// WithAdapter applies a LoRA adapter, from an .onnx_adapter file, in each of the session's runs.
func WithAdapter(path string) Option {
	return Option{func(s *setup) error {
		if len(s.api) <= int(addAdapter) {
			return fmt.Errorf("adapters need ONNX Runtime 1.%d or later, and this is %s", adapterAPI, s.version)
		}
		var adapter uintptr
		native, err := nativePath(path)
		if err == nil {
			adapter, err = s.get(createAdapter, pin(&s.pins, native), 0)
		}
		if err != nil {
			return fmt.Errorf("adapter %q: %w", path, err)
		}
		r := s.Runtime
		s.session.releases = append(s.session.releases, func() { r.release(releaseAdapter, adapter) })
		s.session.runSettings = append(s.session.runSettings, func(c *caller, options uintptr) error {
			return c.try(addAdapter, options, adapter)
		})
		return nil
	}}
}

// WithSpinning sets whether idle threads spin, as they do by ONNX Runtime's own default. Here
// they sleep by default, since spinning takes the cores that goroutines need. It may
// shorten runs that follow each other closely, on cores that have no other work.
func WithSpinning(spin bool) Option {
	value := "0"
	if spin {
		value = "1"
	}
	return Option{func(s *setup) error {
		return errors.Join(WithConfig("session.intra_op.allow_spinning", value).apply(s),
			WithConfig("session.inter_op.allow_spinning", value).apply(s))
	}}
}

// WithInterOpThreads runs independent operators in parallel on n threads, or on one for each
// physical core if n is 0. With 1, the default, operators run one after another.
func WithInterOpThreads(n int) Option {
	var parallel uintptr // enum ExecutionMode
	if n != 1 {
		parallel = 1
	}
	return Option{func(s *setup) error {
		return errors.Join(s.setThreads(setInterOpNumThreads, n), s.try(setExecutionMode, s.options, parallel))
	}}
}

// Optimization is how far the runtime rewrites a graph as it opens it.
type Optimization int

// Each level includes those before it.
const (
	OptimizeNone     Optimization = 0
	OptimizeBasic    Optimization = 1  // folds constants and drops needless nodes
	OptimizeExtended Optimization = 2  // fuses operators
	OptimizeAll      Optimization = 99 // changes layouts; the default
)

// WithOptimization sets the level of graph optimization.
func WithOptimization(level Optimization) Option {
	return Option{func(s *setup) error {
		if !slices.Contains([]Optimization{OptimizeNone, OptimizeBasic, OptimizeExtended, OptimizeAll}, level) {
			return fmt.Errorf("%d is not a level of optimization", level)
		}
		return s.try(setOptimizationLevel, s.options, uintptr(level))
	}}
}

// WithOptimizedModel writes the optimized graph to a file, which opens faster.
func WithOptimizedModel(path string) Option { return withPath(setOptimizedModelPath, path) }

// WithProfiling records the time of each operator, until [Session.EndProfiling] or Close.
// The path of the file, which is a Chrome trace, starts with prefix.
func WithProfiling(prefix string) Option { return withPath(enableProfiling, prefix) }

// WithCustomOps loads a shared library of custom operators, such as onnxruntime-extensions.
func WithCustomOps(libraryPath string) Option { return withPath(registerCustomOps, libraryPath) }

func withPath(set function, path string) Option {
	return Option{func(s *setup) error {
		native, err := nativePath(path)
		if err == nil {
			err = s.try(set, s.options, pin(&s.pins, native))
		}
		if err != nil {
			return fmt.Errorf("%q: %w", path, err)
		}
		return nil
	}}
}

// WithArena sets whether the session keeps the memory of its largest runs for reuse, as it does by default.
func WithArena(on bool) Option { return withSwitch(on, enableArena, disableArena) }

// WithMemoryPattern sets whether the session plans one allocation for each set of
// input shapes that it has seen, as it does by default.
func WithMemoryPattern(on bool) Option { return withSwitch(on, enableMemPattern, disableMemPattern) }

func withSwitch(on bool, enable, disable function) Option {
	return Option{func(s *setup) error {
		if on {
			return s.try(enable, s.options)
		}
		return s.try(disable, s.options)
	}}
}

// WithDimension fixes the length of the dynamic axes that have a symbol, such as "batch".
func WithDimension(symbol string, length int) Option {
	return Option{func(s *setup) error {
		if length < 0 {
			return fmt.Errorf("%w: axis %q cannot have length %d", tensor.ErrShape, symbol, length)
		}
		return s.try(overrideDimension, s.options, s.text(symbol), uintptr(length))
	}}
}
