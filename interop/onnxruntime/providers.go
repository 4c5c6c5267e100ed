package onnxruntime

import (
	"fmt"
	"slices"
	"strings"
)

// A provider says how the C API adds one execution provider.
type provider struct {
	name    string   // what SessionOptionsAppendExecutionProvider calls it in each version
	aliases []string // other names, in lower case
	since   int      // the first minor version in which that function knows it
	// export adds it, with no settings, in versions before that.
	export string
	// These are set if it has functions of its own. With only add, that takes the settings.
	add, create, update, release function
}

var providers = []provider{
	{name: "CUDA", add: appendCUDA, create: createCUDAOptions, update: updateCUDAOptions, release: releaseCUDAOptions},
	{name: "TensorRT", add: appendTensorRT, create: createTensorRTOptions, update: updateTensorRTOptions, release: releaseTensorRTOptions},
	{name: "ROCm", add: appendROCm, create: createROCmOptions, update: updateROCmOptions, release: releaseROCmOptions},
	{name: "CANN", add: appendCANN, create: createCANNOptions, update: updateCANNOptions, release: releaseCANNOptions},
	{name: "DNNL", aliases: []string{"onednn"}, add: appendDNNL, create: createDNNLOptions, update: updateDNNLOptions, release: releaseDNNLOptions},
	{name: "OpenVINO", add: appendOpenVINO},
	{name: "CoreML", since: 21, export: "OrtSessionOptionsAppendExecutionProvider_CoreML"},
	{name: "MIGraphX", since: 23, export: "OrtSessionOptionsAppendExecutionProvider_MIGraphX"},
	{name: "WebGPU", since: 20},
	{name: "VitisAI", since: 20},
	{name: "NvTensorRtRtx", since: 22},
	{name: "DML", aliases: []string{"directml"}},
	{name: "XNNPACK"}, {name: "QNN"}, {name: "SNPE"}, {name: "WEBNN"}, {name: "AZURE"}, {name: "JS"},
	{name: "CPU"},
}

// findProvider passes on a name that it does not know, since a later version may.
func findProvider(name string) provider {
	short := strings.TrimSuffix(strings.ToLower(name), "executionprovider")
	for _, p := range providers {
		if strings.EqualFold(p.name, short) || slices.Contains(p.aliases, short) {
			return p
		}
	}
	return provider{name: name}
}

// WithProvider adds an execution provider that the library was built with, such as "CUDA",
// "TensorRT", "CoreML", "DirectML", "OpenVINO" or "XNNPACK", in any case, and with or without
// "ExecutionProvider". Its settings, which may be nil, are those that ONNX Runtime documents.
// Earlier providers take precedence, and "CPU" always comes last. Tensors stay in main memory.
func WithProvider(name string, settings map[string]string) Option {
	return Option{func(s *setup) error {
		s.session.cpuOnly = false
		if err := s.addProvider(findProvider(name), settings); err != nil {
			return fmt.Errorf("provider %q: %w (version %s, with %v)", name, err, s.version, s.Providers())
		}
		return nil
	}}
}

func (s *setup) addProvider(p provider, settings map[string]string) error {
	var keyList, valueList []uintptr
	for key, value := range settings {
		keyList, valueList = append(keyList, s.text(key)), append(valueList, s.text(value))
	}
	keys, values, n := pinSlice(&s.pins, keyList), pinSlice(&s.pins, valueList), uintptr(len(settings))
	switch {
	case p.name == "CPU":
		if n > 0 {
			return fmt.Errorf("it takes no settings, but got %q", settings)
		}
		return nil
	case p.add == 0:
		err := s.try(appendProvider, s.options, s.text(p.name), keys, values, n)
		if err == nil || s.minor >= p.since {
			return err
		}
		if add, err := findSymbol(s.library, p.export); err == nil && n == 0 {
			return s.check(callC(add, []uintptr{s.options, 0}))
		}
		return fmt.Errorf("use ONNX Runtime 1.%d or later: %w", p.since, err)
	case p.create == 0:
		return s.try(p.add, s.options, keys, values, n)
	}
	options, err := s.get(p.create)
	if err != nil {
		return err
	}
	defer s.call(p.release, options)
	if err := s.try(p.update, options, keys, values, n); err != nil {
		return err
	}
	return s.try(p.add, s.options, options)
}

// Providers lists the execution providers that the library was built with. One may still lack its driver.
func (r *Runtime) Providers() []string {
	if r == nil || r.api == nil {
		return nil
	}
	c := r.caller()
	defer c.done()
	if c.try(getProviders, c.result(0), c.result(1)) != nil {
		return nil
	}
	list, count := c.results[0], c.results[1]
	var names []string
	for _, name := range foreignSlice[uintptr](list, int(count)) {
		names = append(names, strings.TrimSuffix(goString(name), "ExecutionProvider"))
	}
	_ = c.try(releaseProviders, list, count) // It cannot fail.
	return names
}
