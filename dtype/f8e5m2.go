package dtype

// Float8E5M2 is one F8E5M2 value.
type Float8E5M2 struct{ bits uint8 }
