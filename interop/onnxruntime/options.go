package onnxruntime

import (
	"fmt"
	"math"
	"strings"
)

// Option changes how a model is opened. The zero value changes nothing.
type Option struct {
	apply        func(c *caller, sessionOptions uintptr) error
	addsProvider bool
}

// WithThreads sets how many threads work on one operator, the caller's included.
// With 0, the default, there is one for each physical core.
func WithThreads(n int) Option {
	return Option{apply: func(c *caller, sessionOptions uintptr) error {
		if n < 0 || n > math.MaxInt32 {
			return fmt.Errorf("%d is not a number of threads", n)
		}
		return c.try(setIntraOpNumThreads, sessionOptions, uintptr(n))
	}}
}

// WithProvider adds an execution provider that the library was built with, such as
// "CUDA", "TensorRT", "CoreML", "OpenVINO" or "XNNPACK". Its settings, which may
// be nil, are those that ONNX Runtime documents. Earlier providers take
// precedence, and "CPU" always comes last. Tensors stay in main memory.
func WithProvider(name string, settings map[string]string) Option {
	return Option{addsProvider: true, apply: func(c *caller, sessionOptions uintptr) error {
		if err := c.addProvider(sessionOptions, name, settings); err != nil {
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
