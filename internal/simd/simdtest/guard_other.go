//go:build !unix

package simdtest

import "testing"

// Guarded returns size bytes. Only on Unix do they lie between unreadable pages.
func Guarded(_ testing.TB, size int) []byte { return make([]byte, size) }
