package ops

import "github.com/tensorbuf/tensorbuf/internal/compute"

// ErrDivideByZero is wrapped by the error of [Div], [FloorDiv] or [Mod] for a
// divisor of integers that has a zero. The destination is left as it was.
var ErrDivideByZero = compute.ErrDivideByZero
