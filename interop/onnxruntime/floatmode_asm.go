//go:build amd64 || arm64

package onnxruntime

// These have no portable form, so the purego tag leaves them in.

func readFloatMode() floatMode
func writeFloatMode(m floatMode)
