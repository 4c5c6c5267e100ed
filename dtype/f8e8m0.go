package dtype

// Float8E8M0 is one F8E8M0 value.
type Float8E8M0 struct{ bits uint8 }
