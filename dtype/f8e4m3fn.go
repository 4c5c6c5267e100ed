package dtype

// Float8E4M3FN is one F8E4M3FN value.
type Float8E4M3FN struct{ bits uint8 }
