//go:build !cgo

package main

var runtimeSuite = suite{
	name: "runtime", about: "Has no cases in this build: its peer, yalue/onnxruntime_go, needs cgo",
	cases: func() []raceCase { return nil },
}
