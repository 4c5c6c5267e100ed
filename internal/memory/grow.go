package memory

import "slices"

// growPiece is the most bytes that Extend moves or clears at once. The garbage
// collector cannot stop a goroutine in the middle of either.
const growPiece = 256 << 10

// Extend returns data with n more bytes, or ErrTooLarge. Like append, it uses
// data's spare capacity if it can, but it never holds up the garbage collector.
// The new bytes are not cleared, so the rules of Unzeroed apply.
func Extend(data []byte, n int) ([]byte, error) {
	size := len(data) + n
	if n <= cap(data)-len(data) {
		return data[:size], nil
	}
	// A sum that overflows is negative, and is refused too.
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	if size <= growPiece {
		return slices.Grow(data, n)[:size], nil
	}
	// Room to spare keeps the cost of many appends linear.
	grown, err := Unzeroed(size + max(min(len(data)/4, Limit()-size), 0))
	if err != nil {
		return nil, err
	}
	for start := 0; start < len(data); start += growPiece {
		movePiece(grown[start:], data[start:])
	}
	Clear(grown[size:])
	return grown[:size], nil
}

// This is not inlined, because a goroutine can be preempted on entry to a function.
//
//go:noinline
func movePiece(dst, src []byte) { copy(dst, src[:min(len(src), growPiece)]) }
