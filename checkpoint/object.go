package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An object is JSON that is edited in a few places, and otherwise keeps its order and its values' text.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

// Python writes infinities and NaN as bare words, as in Mamba 2's config, and
// JSON has none. They are kept in strings with this prefix until they are written.
const pythonFloat = `"\u0000float `

var (
	stringOrPythonFloat = regexp.MustCompile(`"(?:\\.|[^"\\])*"|-?Infinity|NaN`)
	quotedPythonFloat   = regexp.MustCompile(regexp.QuoteMeta(pythonFloat) + `(-?Infinity|NaN)"`)
)

// asPython accepts what Python's json module does. Of two members with one name, the last counts.
var asPython = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// parseDocument reads a file, which may have a byte order mark.
func parseDocument(file []byte) (object, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}
	return parseObject(stringOrPythonFloat.ReplaceAllFunc(text, func(word []byte) []byte {
		if word[0] == '"' {
			return word
		}
		return []byte(pythonFloat + string(word) + `"`)
	}))
}

func parseObject(text []byte) (o object, _ error) {
	in := jsontext.NewDecoder(bytes.NewReader(text), asPython)
	if token, err := in.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, cmp.Or(err, errors.New("not a JSON object"))
	}
	positions := map[string]int{}
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := in.ReadValue()
		if err != nil {
			return nil, err
		}
		if i, isRepeated := positions[name]; isRepeated {
			o[i].value = value.Clone()
		} else {
			positions[name], o = len(o), append(o, member{name, value.Clone()})
		}
	}
	return o, nil
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

// child returns a member that is an object, or else nil.
func (o object) child(name string) object {
	if i := o.index(name); i >= 0 {
		child, _ := parseObject(o[i].value)
		return child
	}
	return nil
}

// decoded returns a member's value, or zero if it is missing or of another type.
func decoded[T any](o object, name string) (value T) {
	if i := o.index(name); i >= 0 && json.Unmarshal(o[i].value, &value, asPython) != nil {
		return *new(T)
	}
	return value
}

// set replaces a member, or adds it at the end.
func set[T any](o *object, name string, value T) error {
	text, err := json.Marshal(value, json.Deterministic(true), asPython)
	if i := o.index(name); i >= 0 {
		(*o)[i].value = text
	} else {
		*o = append(*o, member{name, text})
	}
	return err
}

func (o *object) remove(name string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return m.name == name })
}

// MarshalJSONTo writes the members in their order.
func (o object) MarshalJSONTo(out *jsontext.Encoder) error {
	err := out.WriteToken(jsontext.BeginObject)
	for _, m := range o {
		err = cmp.Or(err, out.WriteToken(jsontext.String(m.name)), out.WriteValue(m.value))
	}
	return cmp.Or(err, out.WriteToken(jsontext.EndObject))
}

func (o object) text(opts ...json.Options) ([]byte, error) {
	text, err := json.Marshal(o, append(opts, asPython)...)
	return quotedPythonFloat.ReplaceAll(text, []byte("$1")), err
}
