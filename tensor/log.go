package tensor

import (
	"log/slog"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// loggedValues keeps a log record to one short line.
const loggedValues = 8

// LogValue makes package slog record the dtype, the shape and the first eight
// values in row-major order, or an error in their place if they cannot be read.
func (t *Tensor) LogValue() slog.Value {
	if t.view().IsNil() {
		return slog.AnyValue(nil)
	}
	text, err := t.firstValues()
	values := slog.String("values", text)
	if err != nil {
		values = slog.String("error", err.Error())
	}
	return slog.GroupValue(slog.String("dtype", t.DType().String()), slog.Any("shape", t.Shape()), values)
}

func (t *Tensor) firstValues() (_ string, err error) {
	hold, err := t.view().Hold()
	if err != nil {
		return "", err
	}
	defer hold.Release(&err)

	shape, strides := t.layout().Shape(), t.layout().Strides()
	words := make([]string, min(t.Len(), loggedValues))
	for i := range words {
		offset := t.layout().Offset()
		for axis, rest := len(shape)-1, i; rest > 0; axis-- {
			offset += rest % shape[axis] * strides[axis]
			rest /= shape[axis]
		}
		e := elementAt(t.view(), offset)
		if words[i] = dtype.FormatBits(e.dtype.Real(), e.re); e.dtype.IsComplex() {
			words[i] = "(" + words[i] + "," + dtype.FormatBits(e.dtype.Real(), e.im) + ")"
		}
	}
	if t.Len() > loggedValues {
		words = append(words, "...")
	}
	return "[" + strings.Join(words, " ") + "]", nil
}
