package kserve

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// The header and the parameters of the binary extension.
const (
	lengthHeader = "Inference-Header-Content-Length"
	sizeKey      = "binary_data_size"
	binaryKey    = "binary_data"
	allBinaryKey = "binary_data_output"
)

type wireRequest struct {
	ID         string            `json:"id,omitempty"`
	Parameters Parameters        `json:"parameters,omitempty"`
	Inputs     []wireValue       `json:"inputs"`
	Outputs    []RequestedOutput `json:"outputs,omitempty"`
}

type wireResponse struct {
	Model      string      `json:"model_name"`
	Version    string      `json:"model_version,omitempty"`
	ID         string      `json:"id,omitempty"`
	Parameters Parameters  `json:"parameters,omitempty"`
	Outputs    []wireValue `json:"outputs"`
	wireError
}

type wireError struct {
	Error string `json:"error,omitempty"`
}

type wireValue struct {
	Name       string         `json:"name,omitempty"`
	Datatype   string         `json:"datatype"`
	Shape      wireShape      `json:"shape"`
	Parameters Parameters     `json:"parameters,omitempty"`
	Data       jsontext.Value `json:"data,omitzero"`
}

type wireShape []int

// UnmarshalJSON refuses a long list before it is allocated, and a null, which would read as 0.
func (s *wireShape) UnmarshalJSON(text []byte) error {
	if bytes.Count(text, []byte(",")) >= tensor.MaxRank || bytes.Contains(text, []byte("null")) {
		return fmt.Errorf("%w: %.64q is not a list of at most %d sizes", tensor.ErrShape, text, tensor.MaxRank)
	}
	return json.Unmarshal(text, (*[]int)(s))
}

// maxMembers limits the objects and keys of a message, since each takes far more memory than text.
const maxMembers = 1 << 17

// unmarshal reads a message's JSON. Python's json module writes NaN and Infinity
// bare, which is not JSON, so they first become the strings that package tensor reads.
func unmarshal[T wireRequest | wireResponse](text []byte, message *T) error {
	var quoted []byte
	members, copied := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', ':':
			if members++; members > maxMembers {
				return fmt.Errorf("%w: its JSON has more than %d objects and keys", ErrTooLarge, maxMembers)
			}
		case 'N', 'I', '-':
			for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(text[i:], []byte(word)) {
					quoted = append(append(quoted, text[copied:i]...), '"')
					quoted = append(append(quoted, word...), '"')
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	if quoted != nil {
		text = append(quoted, text[copied:]...)
	}
	if err := json.Unmarshal(text, message); err != nil {
		return malformed("%w", err)
	}
	return nil
}

// nameSet finds tensors whose names are missing or repeated.
type nameSet map[string]bool

func (s nameSet) add(name string) error {
	switch {
	case name == "":
		return malformed("the name is empty")
	case s[name]:
		return malformed("the name is used twice")
	}
	s[name] = true
	return nil
}
