package dtype

// Float8E5M2FNUZ is one F8E5M2FNUZ value.
type Float8E5M2FNUZ struct{ bits uint8 }
