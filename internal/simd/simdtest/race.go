//go:build race

package simdtest

// Race reports whether the race detector is on.
const Race = true
