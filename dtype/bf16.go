package dtype

// BFloat16 is one BF16 value.
type BFloat16 struct{ bits uint16 }
