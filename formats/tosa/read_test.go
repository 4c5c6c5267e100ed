package tosa

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// sample describes a file with one constant.
type sample struct {
	major, minor int32
	released     bool
	op, number   uint32
	shape        []int32
	data         string
	noRegions    bool
	repeat       int // further references to the block and the region
	twins        int // further references to the tensor
}

func (s sample) build() []byte {
	b := builder{flatbuffers.NewBuilder(0)}
	name, data := b.CreateString("w"), b.CreateByteVector(unhex(s.data))
	b.StartVector(4, len(s.shape), 4)
	for _, dim := range slices.Backward(s.shape) {
		b.PrependInt32(dim)
	}
	shape := b.EndVector(len(s.shape))
	b.StartObject(4)
	b.PrependUOffsetTSlot(0, name, 0)
	b.PrependUOffsetTSlot(1, shape, 0)
	b.PrependUint32Slot(2, s.number, 0)
	b.PrependUOffsetTSlot(3, data, 0)
	constant, outputs := b.EndObject(), b.list(name)
	b.StartObject(5)
	b.PrependUint32Slot(0, s.op, 0)
	b.PrependUOffsetTSlot(4, outputs, 0)
	operators := b.list(b.EndObject())
	many := func(r ref, more int) ref { return b.list(slices.Repeat([]ref{r}, more+1)...) }
	top := many(b.table([]ref{b.CreateString("b"), operators, many(constant, s.twins)}), s.repeat)
	if !s.noRegions {
		top = many(b.table([]ref{b.CreateString("r"), top}), s.repeat)
	}
	b.StartObject(4)
	b.PrependInt32Slot(0, s.major, -1)
	b.PrependInt32Slot(1, s.minor, -1)
	b.PrependBoolSlot(3, !s.released, true)
	b.FinishWithFileIdentifier(b.table([]ref{b.EndObject(), top}), []byte("TOSA"))
	return b.FinishedBytes()
}

// summary lists and reads every entry.
func summary(data []byte, opts ...Option) (string, error) {
	f, err := Decode(data, opts...)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var parts []string
	var errs []error
	for _, e := range f.Entries() {
		t, err := f.Tensor(e.Name)
		var values []float64
		if err == nil {
			values, err = tensor.ToSlice[float64](t)
		}
		parts, errs = append(parts, fmt.Sprint(e.Name, " ", e.Type, values)), append(errs, err)
	}
	return strings.Join(parts, "; "), errors.Join(errs...)
}

const oneFloat = "0000803f00000000" // or the halves 0 and 1.875

var readCases = map[string]struct {
	file  sample
	named Schema
	want  string
	err   error
}{
	"0.x is old":         {file: sample{minor: 80, number: 8, shape: []int32{2}, data: oneFloat}, named: SchemaNew, want: "w FP32[1 0]"},
	"release is new":     {file: sample{major: 1, released: true, number: 8, shape: []int32{2}, data: oneFloat}, want: "w FP16[0 1.875]"},
	"old CONST":          {file: sample{major: 1, op: 64, number: 8, shape: []int32{2}, data: oneFloat}, want: "w FP32[1 0]"},
	"too short for old":  {file: sample{major: 1, op: 67, number: 8, shape: []int32{3}, data: oneFloat}, want: "w FP16[0 1.875 0]"},
	"padding is not 0":   {file: sample{major: 1, op: 67, number: 8, data: oneFloat}, want: "w FP32[1]"},
	"number of 1.1":      {file: sample{major: 1, minor: 1, number: 17, data: "0200000000000000"}, want: "w INT64[2]"},
	"alike in both":      {file: sample{major: 1, number: 1, data: "01"}, want: "w BOOL[1]"},
	"ambiguous":          {file: sample{major: 1, op: 67, number: 8, shape: []int32{2}, data: oneFloat}, err: archive.ErrAmbiguous},
	"BF16 or UINT16":     {file: sample{major: 1, op: 67, number: 9, shape: []int32{4}, data: oneFloat}, err: archive.ErrAmbiguous},
	"named old":          {file: sample{major: 1, op: 67, number: 8, shape: []int32{2}, data: oneFloat}, named: SchemaOld, want: "w FP32[1 0]"},
	"named new":          {file: sample{major: 1, op: 67, number: 8, shape: []int32{2}, data: oneFloat}, named: SchemaNew, want: "w FP16[0 1.875]"},
	"no such schema":     {file: sample{number: 1, data: "01"}, named: 9, err: archive.ErrUnsupported},
	"fits neither":       {file: sample{major: 1, number: 8, shape: []int32{9}, data: oneFloat}, err: archive.ErrCorrupt},
	"no regions":         {file: sample{minor: 50, noRegions: true, number: 8, data: oneFloat}, want: "w FP32[1]"},
	"INT48":              {file: sample{number: 7, data: "feffffffffff"}, want: "w INT48[-2]"},
	"BF16 as float32":    {file: sample{minor: 80, number: 11, shape: []int32{2}, data: oneFloat}, want: "w BF16[1 0]"},
	"BF16 of 0.100":      {file: sample{minor: 100, number: 11, shape: []int32{3}, data: oneFloat}, want: "w BF16[0 1 0]"},
	"BF16 of two widths": {file: sample{minor: 100, number: 11, shape: []int32{2}, data: oneFloat}, want: "w BF16 (2 or 4 bytes each)[]", err: archive.ErrUnsupported},
	"float32 is no BF16": {file: sample{minor: 80, number: 11, data: "0100803f"}, want: "w BF16[]", err: archive.ErrCorrupt},
	"FP8 of 0.100":       {file: sample{minor: 100, number: 13, data: oneFloat}, want: "w FP8E4M3 (draft layout)[]", err: archive.ErrUnsupported},
	"unknown layout":     {file: sample{major: 1, number: 18, data: "01"}, want: "w MXINT8[]", err: archive.ErrUnsupported},
	"unknown number":     {file: sample{major: 1, number: 99, data: "01"}, want: "w type 99[]", err: archive.ErrUnsupported},
	"stripped":           {file: sample{op: 64, number: 8}, want: "w FP32 (no data)[]", err: archive.ErrUnsupported},
	"not a constant":     {file: sample{number: 8, shape: []int32{-1}}},
	"name in two blocks": {file: sample{number: 1, data: "01", noRegions: true, repeat: 1}, want: "w BOOL[1]; b/w BOOL[1]"},
	"name twice":         {file: sample{number: 1, data: "01", twins: 1}, err: archive.ErrCorrupt},
	"later version":      {file: sample{major: 2, number: 1, data: "01"}, err: archive.ErrUnsupported},
	"negative axis":      {file: sample{number: 8, shape: []int32{-1}, data: oneFloat}, err: archive.ErrCorrupt},
	"count wraps":        {file: sample{number: 8, shape: []int32{1 << 30, 1 << 30, 16}, op: 64}, err: archive.ErrCorrupt},
	"too many axes":      {file: sample{number: 1, shape: slices.Repeat([]int32{1}, 65), data: "01"}, err: archive.ErrCorrupt},
	"10^9 visits":        {file: sample{repeat: 1000, twins: 1000}, err: archive.ErrCorrupt},
}

func TestRead(t *testing.T) {
	for name, c := range readCases {
		if got, err := summary(c.file.build(), c.named); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q, %v; want %q, %v", name, got, err, c.want, c.err)
		}
	}
}

func TestSchemaText(t *testing.T) {
	for _, want := range []Schema{SchemaAuto, SchemaOld, SchemaNew} {
		var got Schema
		if err := got.UnmarshalText([]byte(strings.ToUpper(string(must(want.MarshalText()))))); err != nil || got != want {
			t.Errorf("%v: got %v, %v", want, got, err)
		}
	}
	if _, err := ParseSchema("1.0"); err == nil {
		t.Error("a version names no schema, as its drafts have both")
	}
}

func checkNoCrash(t *testing.T, data []byte, schema Schema) {
	t.Helper()
	_, err := summary(data, schema)
	if err != nil && strings.Contains(err.Error(), "runtime error") {
		t.Fatalf("%x: %v", data, err)
	}
}

func TestDamage(t *testing.T) {
	for _, limit := range []int64{0, maxFlatbuffer} {
		whole := encoded(halves(), limit)
		for i := range whole {
			if _, err := summary(whole[:i]); !errors.Is(err, archive.ErrCorrupt) {
				t.Fatalf("cut at %d: %v", i, err)
			}
			for _, b := range []byte{0, 0x7f, 0x80, 0xff} {
				damaged := slices.Clone(whole)
				damaged[i] = b
				checkNoCrash(t, damaged, SchemaAuto)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encoded(halves(), 0), uint8(0))
	f.Add(encoded(halves(), maxFlatbuffer), uint8(0))
	for _, c := range readCases {
		f.Add(c.file.build(), uint8(c.named))
	}
	f.Fuzz(func(t *testing.T, data []byte, schema uint8) { checkNoCrash(t, data, Schema(schema%3)) })
}
