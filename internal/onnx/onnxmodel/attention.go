package onnxmodel

import "github.com/tensorbuf/tensorbuf/dtype"

// Attention is one F32 GroupQueryAttention with a key-value cache. Its input "total"
// counts the tokens so far, and "last" is one less.
func Attention(heads, features int) Model {
	tokens := func(name string) Value {
		return Tensor(name, dtype.F32, Fixed(1), Symbol("tokens"), Fixed(heads*features))
	}
	cache := func(name, length string) Value {
		return Tensor(name, dtype.F32, Fixed(1), Fixed(heads), Symbol(length), Fixed(features))
	}
	return Model{
		Inputs: []Value{
			tokens("query"), tokens("key"), tokens("value"), cache("past_keys", "past"), cache("past_values", "past"),
			Tensor("last", dtype.I32, Fixed(1)), Tensor("total", dtype.I32),
		},
		Outputs: []Value{tokens("y"), cache("keys", "present"), cache("values", "present")},
		Nodes: []Node{{
			Op:         "com.microsoft:GroupQueryAttention",
			Inputs:     []string{"query", "key", "value", "past_keys", "past_values", "last", "total"},
			Outputs:    []string{"y", "keys", "values"},
			Attributes: []Attribute{Int("num_heads", heads), Int("kv_num_heads", heads)},
		}},
	}
}
