package tensor_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestJSONText(t *testing.T) {
	for want, x := range map[string]*tensor.Tensor{
		`{"datatype":"FP16","shape":[2,3],"data":[1,65504,-0.0,"NaN","Infinity","-Infinity"]}`: must(tensor.FromBlob(
			dtype.F16, []uint16{0x3C00, 0x7BFF, 0x8000, 0x7E00, 0x7C00, 0xFC00}, 2, 3)),
		`{"datatype":"INT64","shape":[1],"data":[-9223372036854775807]}`: must(tensor.FromSlice([]int64{-math.MaxInt64}, 1)),
		`{"datatype":"UINT64","shape":[],"data":[18446744073709551615]}`: must(tensor.FromSlice([]uint64{math.MaxUint64})),
		`{"datatype":"INT4","shape":[2],"data":[-1,7]}`:                  must(must(tensor.FromBlob(dtype.I4, []byte{0xF7}, 2)).Flip()),
		`{"datatype":"BOOL","shape":[2],"data":[true,false]}`:            must(tensor.FromSlice([]bool{true, false}, 2)),
		`{"datatype":"C64","shape":[2],"data":[[0.1,2],[0,-1]]}`:         must(tensor.FromSlice([]complex64{0.1 + 2i, -1i}, 2)),
		`{"datatype":"BF16","shape":[2,0],"data":[]}`:                    must(tensor.Zeros(dtype.BF16, 2, 0)),
	} {
		var back *tensor.Tensor
		if got, err := json.Marshal(x); string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		if err := json.Unmarshal([]byte(want), &back); err != nil || !must(tensor.Identical(back, x)) {
			t.Errorf("%s became %v, %v", want, back, err)
		}
	}
}

func TestNestedJSON(t *testing.T) {
	for text, want := range map[string]*tensor.Tensor{
		`{"name":"x", "shape":[2,1], "data":[ [1] , [ 2e0 ] ], "datatype":"float32"}`: must(tensor.FromSlice([]float32{1, 2}, 2, 1)),
		`{"datatype":"C128","shape":[1,2],"data":[[[1,2],[3,4]]]}`:                    must(tensor.FromSlice([]complex128{1 + 2i, 3 + 4i}, 1, 2)),
		`{"datatype":"C64","shape":[2,0,3],"data":[[],[]]}`:                           must(tensor.Zeros(dtype.C64, 2, 0, 3)),
	} {
		var got tensor.Tensor
		if err := json.Unmarshal([]byte(text), &got); err != nil || !must(tensor.Identical(&got, want)) {
			t.Errorf("%s became %v, %v", text, &got, err)
		}
	}
}

func TestBinaryIsATensorProto(t *testing.T) {
	x := must(must(tensor.FromSlice([]int16{1, 2, 3, -1}, 2, 2)).Transpose(0, 1))
	const raw = "\x4A\x08\x01\x00\x03\x00\x02\x00\xFF\xFF"
	if got, err := x.AppendBinary([]byte("kept")); string(got) != "kept\x08\x02\x08\x02\x10\x05"+raw || err != nil {
		t.Errorf("got %x, %v", got, err)
	}
	// This one has packed dims and a name.
	data := []byte("\x0A\x02\x02\x02\x10\x05\x42\x01w" + raw)
	var back tensor.Tensor
	err := back.UnmarshalBinary(data)
	if clear(data); err != nil || !must(tensor.Identical(&back, x)) {
		t.Errorf("got %v, %v", &back, err)
	}
}

// A message holds tensors in each way that a struct can.
type message struct {
	Pointer, Nil *tensor.Tensor
	Value, Zero  tensor.Tensor
}

func TestEveryDTypeRoundTrips(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, dt := range dtype.All() {
		data := make([]byte, 1024*dt.BitSize()/8)
		for i := range data {
			data[i] = byte(rng.Uint32())
		}
		whole := must(tensor.FromBlob(dt, data, 32, 32))
		row := must(whole.Select(0, 1))
		for _, x := range []*tensor.Tensor{
			whole, must(must(whole.Narrow(1, 1, 3)).Transpose(0, 1)), must(row.BroadcastTo(2, 32)),
			must(row.Select(0, 1)), must(whole.Narrow(0, 0, 0)),
		} {
			sent := message{Pointer: x, Value: *x}
			var stream bytes.Buffer
			var byGob, byJSON message
			err := errors.Join(gob.NewEncoder(&stream).Encode(&sent), gob.NewDecoder(&stream).Decode(&byGob),
				json.Unmarshal(must(json.Marshal(sent)), &byJSON))
			if err != nil {
				t.Fatalf("%v: %v", x, err)
			}
			if !must(tensor.Identical(byGob.Pointer, x)) || !must(tensor.Identical(&byGob.Value, x)) {
				t.Errorf("gob changed %v to %v", x, byGob.Pointer)
			}
			if !sameValues(byJSON.Pointer, x) || !sameValues(&byJSON.Value, x) {
				t.Errorf("JSON changed %v to %v", x, byJSON.Pointer)
			}
			if byGob.Nil != nil || byJSON.Nil != nil || byGob.Zero.DType() != 0 || byJSON.Zero.DType() != 0 {
				t.Error("an unset field was set")
			}
		}
	}
}

// sameValues is Identical, but for the bits of NaNs and of true.
func sameValues(a, b *tensor.Tensor) bool {
	if a.DType() != b.DType() || a.Rank() != b.Rank() || a.Len() != b.Len() {
		return false
	}
	if a.DType().IsInteger() {
		return must(tensor.Identical(a, b))
	}
	same := func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) || x != x && y != y }
	want := must(tensor.ToSlice[complex128](b))
	for i, z := range must(tensor.ToSlice[complex128](a)) {
		if !same(real(z), real(want[i])) || !same(imag(z), imag(want[i])) {
			return false
		}
	}
	return true
}

func TestBadEncodings(t *testing.T) {
	object := func(datatype, shape, data string) string {
		return `{"datatype":"` + datatype + `","shape":` + shape + `,"data":` + data + `}`
	}
	for text, want := range map[string]error{
		`{}`: tensor.ErrEncoding, `[1]`: tensor.ErrEncoding, `{"datatype":`: tensor.ErrEncoding,
		object("FP32", "null", "[1]"):                           tensor.ErrEncoding,
		object("BYTES", "[1]", "[1]"):                           dtype.ErrInvalid,
		object("FP64", "[1000000,1000000]", "[1]"):              tensor.ErrShape,
		object("FP32", "[-1]", "[1]"):                           tensor.ErrShape,
		object("FP32", "[null]", "[]"):                          tensor.ErrShape,
		object("FP32", "["+strings.Repeat("1,", 64)+"1]", "[]"): tensor.ErrShape,
		object("FP32", "[1]", "[]"):                             tensor.ErrShape,
		object("FP32", "[1]", "[1,2]"):                          tensor.ErrShape,
		object("FP32", "[2,2]", "[[1,2,3],[4]]"):                tensor.ErrShape,
		object("C64", "[2]", "[1,2]"):                           tensor.ErrShape,
		object("FP32", "[1]", "[null]"):                         tensor.ErrEncoding,
		object("FP32", "[3]", `["1,2,3"]`):                      tensor.ErrEncoding,
		object("INT8", "[1]", "[1.5]"):                          tensor.ErrEncoding,
		object("INT8", "[1]", "[128]"):                          dtype.ErrRange,
		object("FP16", "[1]", "[1e5]"):                          dtype.ErrRange,
		object("F8E4M3FN", "[1]", `["Infinity"]`):               dtype.ErrRange,
	} {
		var x tensor.Tensor
		if err := x.UnmarshalJSON([]byte(text)); !errors.Is(err, want) || x.DType() != 0 {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
	for data, want := range map[string]error{
		"\x08": tensor.ErrEncoding, "\x0D\x00": tensor.ErrEncoding, "\x10\x02\x4A\x05x": tensor.ErrEncoding,
		"\x08\x01": dtype.ErrInvalid, "\x10\x08": dtype.ErrInvalid,
		"\x08\xFF\xFF\xFF\xFF\x07\x10\x02\x4A\x01x":                     tensor.ErrShape,
		"\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01\x10\x02\x4A\x01x": tensor.ErrShape,
		strings.Repeat("\x08\x01", 65):                                  tensor.ErrShape,
	} {
		var x tensor.Tensor
		if err := x.UnmarshalBinary([]byte(data)); !errors.Is(err, want) || x.DType() != 0 {
			t.Errorf("%x: got %v, want %v", data, err, want)
		}
	}
}

func TestTensorsThatCannotBeEncodedOrDecoded(t *testing.T) {
	live := must(tensor.Ones(dtype.F32))
	huge := must(live.BroadcastTo(math.MaxInt / 4))
	b, closed := wrapped(make([]byte, 64), nil)
	b.Close()
	var none *tensor.Tensor
	for i, c := range [][2]error{
		{json.Unmarshal([]byte(`{"datatype":"BOOL","shape":[],"data":[true]}`), live), tensor.ErrInitialized},
		{live.UnmarshalBinary([]byte("\x10\x02\x4A\x01x")), tensor.ErrInitialized},
		{live.UnmarshalJSON([]byte("null")), nil},
		{none.UnmarshalJSON([]byte("null")), tensor.ErrNil},
		{none.UnmarshalBinary(nil), tensor.ErrNil},
		{errorOf(none.MarshalBinary()), tensor.ErrNil},
		{errorOf(closed.MarshalBinary()), tensor.ErrClosed},
		{errorOf(json.Marshal(closed)), tensor.ErrClosed},
		{errorOf(huge.MarshalBinary()), tensor.ErrTooLarge},
		{errorOf(json.Marshal(huge)), tensor.ErrTooLarge},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
	wantValues(t, live, []float32{1})
}

func TestLogValue(t *testing.T) {
	b, closed := wrapped(make([]byte, 64), nil)
	b.Close()
	for want, x := range map[string]*tensor.Tensor{
		`"x":{"dtype":"F16","shape":[2,2],"values":"[1 -0 0.5 NaN]"}`: must(must(tensor.FromBlob(
			dtype.F16, []uint16{0x3C00, 0x3800, 0x8000, 0x7E00}, 2, 2)).Transpose(0, 1)),
		`"shape":[1000000000],"values":"[1 1 1 1 1 1 1 1 ...]"}`: must(must(tensor.Ones(dtype.U4)).BroadcastTo(1e9)),
		`"dtype":"C64","shape":[],"values":"[(1,2)]"}`:           must(tensor.FromSlice([]complex64{1 + 2i})),
		`"error":"buffer is closed"}`:                            closed,
		`"x":null`:                                               nil,
	} {
		var line strings.Builder
		if slog.New(slog.NewJSONHandler(&line, nil)).Info("", "x", x); !strings.Contains(line.String(), want) {
			t.Errorf("got %s, want %s", &line, want)
		}
	}
}
