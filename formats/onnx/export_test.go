package onnx

// WriteWithLimit is Write with the size past which data becomes external.
var WriteWithLimit = write
