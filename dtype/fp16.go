package dtype

// Float16 is one F16 value.
type Float16 struct{ bits uint16 }
