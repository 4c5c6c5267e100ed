package onnxruntime

import (
	"fmt"
	"math"
	"strings"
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

// WithProvider adds an execution provider that the library was built with, such as
// "CUDA", "TensorRT", "CoreML", "OpenVINO" or "XNNPACK". Its settings, which may
// be nil, are those that ONNX Runtime documents. Earlier providers take
// precedence, and "CPU" always comes last. Tensors stay in main memory.
func WithProvider(name string, settings map[string]string) Option {
	return Option{func(s *setup) error {
		s.session.cpuOnly = false
		if err := s.addProvider(s.options, name, settings); err != nil {
			return fmt.Errorf("provider %q: %w", name, err)
		}
		return nil
	}}
}

func (c *caller) addProvider(sessionOptions uintptr, name string, settings map[string]string) error {
	var keyList, valueList []uintptr
	for key, value := range settings {
		keyList, valueList = append(keyList, c.text(key)), append(valueList, c.text(value))
	}
	keys, values, n := pinSlice(&c.pins, keyList), pinSlice(&c.pins, valueList), uintptr(len(settings))

	var create, update, add, release function
	switch strings.TrimSuffix(strings.ToLower(name), "executionprovider") {
	case "cpu":
		if n > 0 {
			return fmt.Errorf("it takes no settings, but got %q", settings)
		}
		return nil
	case "cuda":
		create, update, add, release = createCUDAOptions, updateCUDAOptions, appendCUDA, releaseCUDAOptions
	case "tensorrt":
		create, update, add, release = createTensorRTOptions, updateTensorRTOptions, appendTensorRT, releaseTensorRTOptions
	default:
		return c.try(appendProvider, sessionOptions, c.text(name), keys, values, n)
	}
	options, err := c.get(create)
	if err != nil {
		return err
	}
	defer c.call(release, options)
	if err := c.try(update, options, keys, values, n); err != nil {
		return err
	}
	return c.try(add, sessionOptions, options)
}
