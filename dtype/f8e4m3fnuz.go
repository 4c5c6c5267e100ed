package dtype

// Float8E4M3FNUZ is one F8E4M3FNUZ value.
type Float8E4M3FNUZ struct{ bits uint8 }
