package tensor

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tensorbuf/tensorbuf/internal/view"
)

// NumPy's default print options.
const (
	printThreshold = 1000
	printEdgeItems = 3
	printWidth     = 75
	printPrecision = 8
)

// printLimit bounds the elements shown, which NumPy's rule fails to do for many
// short axes. It is what that rule shows of five long ones.
const printLimit = 6 * 6 * 6 * 6 * 6

const printPrefix = "tensor("

// String returns t as NumPy prints an array, with its shape and dtype. Of a
// tensor with over 1000 elements it shows only the ends of each long axis.
func (t *Tensor) String() string { return t.text(printPrecision) }

// Format makes every fmt verb print [Tensor.String]. A precision, as in %.3v,
// replaces 8 as the most digits after the point.
func (t *Tensor) Format(f fmt.State, _ rune) {
	precision, ok := f.Precision()
	if !ok {
		precision = printPrecision
	}
	fmt.Fprint(f, t.text(precision))
}

func (t *Tensor) text(precision int) string {
	if t.view().IsNil() {
		return "<nil>"
	}
	p := printer{axes: shownAxes(t), text: []byte(printPrefix)}
	switch elements, err := gather(t.view(), p.axes); {
	case err != nil:
		p.text = fmt.Appendf(p.text, "<%v>", err)
	case len(elements) == 0:
		p.text = append(p.text, "[]"...)
	default:
		p.words = formatElements(elements, precision, t.Rank() == 0)
		p.list(0)
	}
	p.text = append(p.text, ", "...)
	p.word(fmt.Sprintf("shape=%s, dtype=%v)", tuple(t.Shape()), t.DType()), len(printPrefix), printWidth)
	return string(p.text)
}

// tuple prints a shape as Python does.
func tuple(shape []int) string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		text += ","
	}
	return "(" + text + ")"
}

// shownAxis says how many entries are printed from each end of an axis.
type shownAxis struct{ size, head, tail int }

func shownAxes(t *Tensor) []shownAxis {
	axes := make([]shownAxis, t.Rank())
	shown := 1
	for i := len(axes) - 1; i >= 0; i-- {
		size := t.Dim(i)
		axis := shownAxis{size: size, head: size}
		if t.Len() > printThreshold && size > 2*printEdgeItems {
			axis.head, axis.tail = printEdgeItems, printEdgeItems
		}
		if shown*(axis.head+axis.tail) > printLimit {
			axis.head, axis.tail = 1, 0
		}
		shown *= axis.head + axis.tail
		axes[i] = axis
	}
	return axes
}

// gather reads the elements that are shown, in row-major order.
func gather(v *view.View, axes []shownAxis) (elements []element, err error) {
	hold, err := v.Hold()
	if err != nil {
		return nil, err
	}
	defer hold.Release(&err)

	var walk func(depth, offset int)
	walk = func(depth, offset int) {
		if depth == len(axes) {
			elements = append(elements, elementAt(v, offset))
			return
		}
		axis := axes[depth]
		for i := range axis.head + axis.tail {
			if i >= axis.head {
				i += axis.size - axis.head - axis.tail
			}
			walk(depth+1, offset+i*v.Layout().Strides()[depth])
		}
	}
	if v.Layout().Len() > 0 {
		walk(0, v.Layout().Offset())
	}
	return elements, nil
}

// printer lays words out in nested brackets.
type printer struct {
	axes  []shownAxis
	words []string // those not yet printed
	text  []byte
}

func (p *printer) list(depth int) {
	indent := len(printPrefix) + depth
	width := printWidth - 1 - depth // Room for the closing brackets.
	if depth == len(p.axes) {
		p.word(p.words[0], indent, width)
		p.words = p.words[1:]
		return
	}
	axis := p.axes[depth]
	entries, elided := axis.head+axis.tail, axis.head+axis.tail < axis.size
	if elided {
		entries++
	}
	p.text = append(p.text, '[')
	for i := range entries {
		if i > 0 {
			p.text = append(p.text, ", "...)
			if lines := len(p.axes) - depth - 1; lines > 0 {
				p.breakLines(lines, indent+1)
			}
		}
		if elided && i == axis.head {
			p.word("...", indent+1, width-1)
		} else {
			p.list(depth + 1)
		}
	}
	p.text = append(p.text, ']')
}

// word appends a word, on a new line if that keeps it within width.
func (p *printer) word(word string, indent, width int) {
	column := len(p.text) - 1 - bytes.LastIndexByte(p.text, '\n')
	if column > indent && column+len(word) > width {
		p.breakLines(1, indent)
	}
	p.text = append(p.text, word...)
}

func (p *printer) breakLines(lines, indent int) {
	p.text = append(bytes.TrimRight(p.text, " "), strings.Repeat("\n", lines)+strings.Repeat(" ", indent)...)
}
