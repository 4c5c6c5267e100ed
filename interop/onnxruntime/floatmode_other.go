//go:build !(amd64 || arm64)

package onnxruntime

// No C code runs on these architectures.

func readFloatMode() floatMode { return 0 }
func writeFloatMode(floatMode) {}
