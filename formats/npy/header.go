package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/layout"
)

const (
	magic = "\x93NUMPY"
	// alignment is where NumPy starts the elements, and enough for any vector load.
	alignment = 64
	// maxHeader is a hundred times what numpy.load takes by default.
	maxHeader = 1 << 20
	// maxNesting bounds the brackets in the type of a structured array.
	maxNesting = 64
	// structured stands for the list of fields that such an array has as its type.
	structured = "structured"
)

var errNoMagic = errors.New("not a NumPy array: it does not start with \\x93NUMPY")

// header is what precedes an array's elements.
type header struct {
	descr   string
	fortran bool
	shape   []int
	start   int // the offset of the elements
}

// readHeader reads versions 1 to 3. Their text encodings differ only inside
// the field names of structured arrays, which it skips.
func readHeader(r io.Reader) (header, error) {
	var prefix [len(magic) + 2 + 4]byte
	n, err := io.ReadFull(r, prefix[:len(magic)+2])
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return header{}, corrupt("reading the header: %w", err)
	}
	if string(prefix[:len(magic)]) != magic {
		return header{}, corrupt("%w", errNoMagic)
	}
	if err != nil {
		return header{}, corrupt("the header ends after %d bytes", n)
	}
	major, minor := prefix[len(magic)], prefix[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return header{}, fmt.Errorf("%w: .npy version %d.%d", archive.ErrUnsupported, major, minor)
	}
	end := len(prefix)
	if major == 1 {
		end -= 2
	}
	if _, err := io.ReadFull(r, prefix[n:end]); err != nil {
		return header{}, corrupt("reading the header's length: %w", err)
	}
	length := binary.LittleEndian.Uint32(prefix[n:])
	if length > maxHeader {
		return header{}, corrupt("a header of %d bytes is past the limit of %d", length, maxHeader)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return header{}, corrupt("reading a header of %d bytes: %w", length, err)
	}
	h, err := parseHeader(string(text))
	h.start = end + len(text)
	return h, err
}

// parseHeader reads the Python dictionary that describes an array.
func parseHeader(text string) (header, error) {
	var h header
	s := scanner{rest: text}
	seen := map[string]bool{}
	s.sequence("{", "}", func() {
		key := s.quoted()
		s.expect(":")
		switch {
		case seen[key]:
			s.fail("each key once")
		case key == "descr":
			h.descr = s.descr()
		case key == "fortran_order":
			if h.fortran = s.take("True"); !h.fortran {
				s.expect("False")
			}
		case key == "shape":
			h.shape = s.shape()
		default:
			s.fail("no key but descr, fortran_order and shape")
		}
		seen[key] = true
	})
	if s.skipSpace(); s.rest != "" {
		s.fail("only padding")
	}
	if len(seen) != 3 {
		s.fail("descr, fortran_order and shape")
	}
	return h, s.err
}

// scanner reads Python literals. It keeps its first error, and then finds nothing more.
type scanner struct {
	rest string
	err  error
}

func (s *scanner) fail(want string) {
	if s.err == nil {
		s.err = corrupt("header: want %s, at %.24q", want, s.rest)
	}
	s.rest = ""
}

func (s *scanner) skipSpace() { s.rest = strings.TrimLeft(s.rest, " \t\r\n") }

func (s *scanner) take(token string) (found bool) {
	s.skipSpace()
	s.rest, found = strings.CutPrefix(s.rest, token)
	return found
}

func (s *scanner) expect(token string) {
	if !s.take(token) {
		s.fail(strconv.Quote(token))
	}
}

// sequence reads items between brackets. A comma may follow the last.
func (s *scanner) sequence(open, end string, item func()) {
	s.expect(open)
	for s.err == nil && !s.take(end) {
		item()
		if !s.take(",") {
			s.expect(end)
			return
		}
	}
}

// quoted returns a string with its escapes as written.
func (s *scanner) quoted() string {
	s.take("u") // Python 2
	if s.rest != "" && isQuote(s.rest[0]) {
		for i := 1; i < len(s.rest); i++ {
			switch s.rest[i] {
			case '\\':
				i++
			case s.rest[0]:
				text := s.rest[1:i]
				s.rest = s.rest[i+1:]
				return text
			}
		}
	}
	s.fail("a string")
	return ""
}

func isQuote(c byte) bool { return c == '\'' || c == '"' }

func (s *scanner) descr() string {
	if s.take("[") || s.take("(") {
		s.skipNested()
		return structured
	}
	descr := s.quoted()
	if len(descr) > 32 { // far past the longest, such as "<M8[1000000ns]"
		s.fail("a short type string")
	}
	return strings.Clone(descr) // lets go of the header's text
}

// skipNested passes the end of the bracket that was just opened.
func (s *scanner) skipNested() {
	for depth := 1; depth > 0 && s.err == nil; {
		switch {
		case s.rest == "":
			s.fail("a closing bracket")
		case depth > maxNesting:
			s.fail(fmt.Sprintf("nesting of at most %d levels", maxNesting))
		case isQuote(s.rest[0]):
			s.quoted()
		default:
			switch s.rest[0] {
			case '(', '[':
				depth++
			case ')', ']':
				depth--
			}
			s.rest = s.rest[1:]
		}
	}
}

func (s *scanner) shape() []int {
	shape := []int{}
	s.sequence("(", ")", func() {
		if len(shape) == layout.MaxRank {
			s.fail(fmt.Sprintf("at most %d axes", layout.MaxRank))
		}
		after := strings.TrimLeft(s.rest, "0123456789")
		size, err := strconv.Atoi(s.rest[:len(s.rest)-len(after)])
		if err != nil {
			s.fail("the size of an axis")
			return
		}
		s.rest = strings.TrimPrefix(after, "L") // Python 2
		shape = append(shape, size)
	})
	return shape
}

// encodeHeader returns the header of an array in C order. Version 1 holds the largest rank.
func encodeHeader(descr string, shape []int) []byte {
	sizes := make([]string, len(shape))
	for i, size := range shape {
		sizes[i] = strconv.Itoa(size)
	}
	tuple := strings.Join(sizes, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, tuple)
	prefix := []byte(magic + "\x01\x00")
	text += strings.Repeat(" ", padding(int64(len(prefix)+2+len(text)+1))) + "\n"
	return append(binary.LittleEndian.AppendUint16(prefix, uint16(len(text))), text...)
}

// padding returns the distance from offset to the next aligned one.
func padding(offset int64) int { return int(-offset & (alignment - 1)) }
