package kserve_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/kserve"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const lengthHeader = "Inference-Header-Content-Length"

// protocolTypes is the specification's table, with Triton's BF16.
var protocolTypes = map[string]dtype.DType{
	"BOOL": dtype.Bool, "UINT8": dtype.U8, "UINT16": dtype.U16, "UINT32": dtype.U32, "UINT64": dtype.U64,
	"INT8": dtype.I8, "INT16": dtype.I16, "INT32": dtype.I32, "INT64": dtype.I64,
	"FP16": dtype.F16, "BF16": dtype.BF16, "FP32": dtype.F32, "FP64": dtype.F64,
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func echoServer(t *testing.T) *httptest.Server {
	return serve(t, must(kserve.NewHandler(kserve.Model{
		Metadata: kserve.ModelMetadata{Name: "echo", Versions: []string{"1"}},
		Infer: func(_ context.Context, r *kserve.Request) (*kserve.Response, error) {
			return &kserve.Response{Parameters: r.Parameters, Outputs: r.Inputs}, nil
		},
	})).ServeHTTP)
}

func oneInput(x *tensor.Tensor) *kserve.Request {
	return &kserve.Request{Model: "echo", Inputs: []kserve.Value{{Name: "x", Tensor: x}}}
}

// drawValues returns a matrix of each datatype, named after it. Some are not contiguous.
// Their bits are random, but hold no NaN or infinity, and their strings are UTF-8.
func drawValues(rng *rand.Rand, rows, columns int) []kserve.Value {
	words := &kserve.Strings{Shape: []int{rows, columns}}
	for range rows * columns {
		words.Data = append(words.Data, []string{"", "naïve", `"NaN\`, "{a:\n"}[rng.IntN(4)])
	}
	values := []kserve.Value{{Name: kserve.Bytes, Strings: words}}
	for _, dt := range dtype.All() {
		name, err := kserve.Datatype(dt)
		if err != nil {
			continue
		}
		x := must(tensor.Zeros(dt, rows, columns))
		raw := must(x.Bytes())
		for i := range raw {
			raw[i] = byte(rng.Uint32())
			if dt == dtype.Bool {
				raw[i] &= 1
			} else if dt.IsFloat() {
				raw[i] &^= 0x40
			}
		}
		if rng.IntN(2) == 0 {
			x = must(x.Flip(1))
		}
		values = append(values, kserve.Value{Name: name, Tensor: x})
	}
	return values
}

func checkEcho(t *testing.T, client *kserve.Client, request *kserve.Request) *kserve.Response {
	t.Helper()
	response, err := client.Infer(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	if response.Model != request.Model || response.ID != request.ID || len(response.Outputs) != len(request.Inputs) {
		t.Fatalf("got %+v for %+v", response, request)
	}
	for _, want := range request.Inputs {
		checkSame(t, response.Outputs[slices.IndexFunc(response.Outputs, func(v kserve.Value) bool { return v.Name == want.Name })], want)
	}
	return response
}

func checkSame(t *testing.T, got, want kserve.Value) {
	t.Helper()
	if want.Strings != nil {
		if !slices.Equal(got.Strings.Shape, want.Strings.Shape) || !slices.Equal(got.Strings.Data, want.Strings.Data) {
			t.Errorf("%s: got %v, want %v", want.Name, got.Strings, want.Strings)
		}
	} else if !must(tensor.Identical(got.Tensor, want.Tensor)) {
		t.Errorf("%s: got %v, want %v", want.Name, got.Tensor, want.Tensor)
	}
}
