package main

import (
	"fmt"
	"strconv"
	"strings"
)

// A paramSet describes the vectors that some kernels are given. It becomes a Go
// struct, and those kernels take only that struct.
type paramSet struct {
	name string
	// Each field is a sentence that starts with its name, as in "Inf is the code
	// of infinity." A name such as Table[4] stands for an array of vectors.
	fields []string
}

func newParams(name string, fields ...string) *paramSet { return &paramSet{name + "Params", fields} }

func splitField(field string) (name string, count int, doc string) {
	name, doc, _ = strings.Cut(field, " ")
	name, length, _ := strings.Cut(strings.TrimSuffix(name, "]"), "[")
	count, _ = strconv.Atoi(length)
	return name, count, doc
}

// offset returns the bytes before a field.
func (p *paramSet) offset(wanted string) (offset int) {
	for _, field := range p.fields {
		name, count, _ := splitField(field)
		if name == wanted {
			return offset
		}
		offset += 64 * max(count, 1)
	}
	panic(fmt.Sprintf("%s has no field %s", p.name, wanted))
}

func (p *paramSet) goStruct() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n// %s holds the parameters of the kernels of type With[%[1]s].\ntype %[1]s struct {\n", p.name)
	for _, field := range p.fields {
		name, count, doc := splitField(field)
		kind := "Vector"
		if count > 0 {
			kind = fmt.Sprintf("[%d]Vector", count)
		}
		fmt.Fprintf(&text, "// %s %s\n%[1]s %[3]s\n", name, doc, kind)
	}
	return text.String() + "}\n"
}

// param reads a field of the kernel's parameters.
func (k *kernel) param(set *paramSet, field string) vec { return k.paramAt(set, field, 0) }

// paramAt reads the vector that starts so many bytes into a field.
func (k *kernel) paramAt(set *paramSet, field string, offset int) vec {
	if k.params != nil && k.params != set {
		panic(fmt.Sprintf("%s reads both %s and %s", k.name, k.params.name, set.name))
	}
	k.params = set
	return vec{k: k, uniform: true, regs: []*node{memory(params, set.offset(field)+offset)}}
}

// fields returns a function that reads the fields of one set.
func (k *kernel) fields(set *paramSet) func(field string) vec {
	return func(field string) vec { return k.param(set, field) }
}

// accumulate folds v into a parameter, which stays in a register during the
// call and is written back at its end.
func (k *kernel) accumulate(total, v vec, fold func(total, v vec) vec) {
	start := k.intern(total.regs[0])
	start.pinned = true
	total = vec{k: k, bits: v.bits, regs: []*node{start}}
	for _, r := range v.regs {
		total = fold(total, vec{k: k, bits: v.bits, regs: []*node{r}})
	}
	k.updates = append(k.updates, [2]*node{start, k.intern(total.regs[0])})
}

// accumulateLanes is accumulate with a total of its own for each lane of v.
func (k *kernel) accumulateLanes(set *paramSet, field string, v vec, fold func(total, v vec) vec) {
	total := vec{k: k, bits: v.bits}
	for i := range v.regs {
		start := k.intern(k.paramAt(set, field, i*k.isa.vectorBytes()).regs[0])
		start.pinned = true
		total.regs = append(total.regs, start)
	}
	for i, next := range fold(total, v).regs {
		k.updates = append(k.updates, [2]*node{total.regs[i], next})
	}
}

var (
	valueParams = newParams("Value", "Value is the kernel's only parameter.")
	rangeParams = newParams("Range", "Low is the least value.", "High is the largest.")
)

// value reads the parameter of a kernel that has only one.
func (k *kernel) value() vec { return k.param(valueParams, "Value") }
