package kserve_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/tensorbuf/tensorbuf/interop/kserve"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// post returns a request of some JSON and its binary data.
func post(text, raw string, chunked bool) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(text+raw))
	if raw != "" {
		r.Header.Set(lengthHeader, strconv.Itoa(len(text)))
	}
	if chunked {
		r.ContentLength = -1
	}
	return r
}

func input(datatype, shape, rest string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,%s}]}`, datatype, shape, rest)
}

func sized(size int) string { return fmt.Sprintf(`"parameters":{"binary_data_size":%d}`, size) }

var goodBodies = []struct{ text, raw, want string }{
	{input("UINT32", "[2,2]", `"data":[[1,2],[4,5]]`), "", "[1 2 4 5]"},
	{input("FP32", "[4]", `"data":[NaN,-Infinity,"Infinity",-1],"parameters":null`), "", "[NaN -Inf +Inf -1]"},
	{input("FP16", "[]", sized(2)+`,"data":null`), "\x00\xc0", "[-2]"},
	{input("INT16", "[2]", sized(4)), "\x01\x02\xff\xff", "[513 -1]"},
	{input("BYTES", "[2,1]", `"data":[["\"NaN"],["-Infinity"]]`), "", `["NaN -Infinity]`},
	{input("BYTES", "[2]", sized(11)), "\x01\x00\x00\x00a\x02\x00\x00\x00bc", "[a bc]"},
}

var badBodies = []struct{ text, raw, want string }{
	{`{}`, "", "no list of inputs"},
	{`{"inputs":[`, "", "unexpected EOF"},
	{`{"inputs":[null]}`, "", "name is empty"},
	{`{"inputs":[],"\u001b":{"\n":1,"\n":2}}`, "", "duplicate"},
	{input("float32", "[1]", `"data":[1]`), "", "not a numeric datatype"},
	{input("FP32", "[null]", `"data":[]`), "", "not a list"},
	{input("FP32", "[-1]", `"data":[]`), "", "-1"},
	{input("FP32", "[1]", `"other":1`), "", "neither data"},
	{input("FP32", "[9000000]", `"data":[1]`), "", "at most 1"},
	{input("INT8", "[1]", `"data":[128]`), "", "128"},
	{input("INT8", "[1]", `"data":[1],`+sized(1)), "a", "both data"},
	{input("INT8", "[1]", sized(1)), "", "no " + lengthHeader},
	{input("INT8", "[1]", sized(2)), "ab", "takes 1 bytes, not 2"},
	{input("INT8", "[1]", sized(1)), "ab", "the JSON and its tensors"},
	{input("INT8", "[1]", `"parameters":{"binary_data_size":"1"}`), "a", "not a size"},
	{input("INT8", "[60000000]", sized(60000000)), "a", "the body"},
	{input("INT8", "[70000000]", sized(70000000)), "a", "MaxBytes"},
	{input("BYTES", "[1]", sized(60000000)), "a", "the body"},
	{input("BYTES", "[4000000]", `"data":["a"]`), "", "at string 1"},
	{input("BYTES", "[1]", `"data":[null]`), "", "at string 0"},
	{input("BYTES", "[2]", sized(4)), "abcd", "cannot fit"},
	{input("BYTES", "[1]", sized(4)), "\xff\xff\xff\xff", "takes 4294967295 bytes"},
	{input("BYTES", "[1]", sized(5)), "\x00\x00\x00\x00a", "1 bytes follow"},
}

func TestGoodBodies(t *testing.T) {
	for _, c := range goodBodies {
		r := must(kserve.ReadRequest(post(c.text, c.raw, false), nil, 0))
		var got string
		if x, err := r.Input("x"); err == nil {
			got = fmt.Sprint(must(tensor.ToSlice[float64](x)))
		} else {
			got = fmt.Sprint(must(r.InputStrings("x")).Data)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.text, got, c.want)
		}
		for end := range len(c.text + c.raw) {
			cut := post(c.text, c.raw, end%2 == 0)
			cut.Body = io.NopCloser(io.LimitReader(cut.Body, int64(end)))
			if _, err := kserve.ReadRequest(cut, nil, 0); !errors.Is(err, kserve.ErrMessage) {
				t.Errorf("%s cut at %d: got %v", c.text, end, err)
			}
		}
	}
}

func TestBadBodiesAllocateLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, c := range badBodies {
		for _, chunked := range []bool{false, true} {
			if _, err := kserve.ReadRequest(post(c.text, c.raw, chunked), nil, 0); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %q", c.text, err, c.want)
			}
		}
	}
	for _, stated := range []string{"0", "-1", "x", "60000000", "70000000"} {
		r := post("{}", "", true)
		r.Header.Set(lengthHeader, stated)
		if _, err := kserve.ReadRequest(r, nil, 0); err == nil || !strings.Contains(err.Error(), stated) {
			t.Errorf("a header of %s: got %v", stated, err)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 4<<20 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	if _, err := kserve.ReadRequest(post(`{"inputs":[`+strings.Repeat("{},", 1<<18)+"{}]}", "", false), nil, 0); !errors.Is(err, kserve.ErrTooLarge) {
		t.Errorf("got %v for very many inputs", err)
	}
}

// A replay is a transport that gives one prepared reply, and opens no connection.
type replay struct{ *http.Response }

func (r replay) RoundTrip(*http.Request) (*http.Response, error) { return r.Response, nil }

func inferFrom(t *testing.T, reply *http.Response, limit int64) (*kserve.Response, error) {
	client := kserve.Client{URL: "http://replay.invalid", HTTP: &http.Client{Transport: replay{reply}}, MaxBytes: limit}
	return client.Infer(t.Context(), &kserve.Request{Model: "m"})
}

// FuzzDecode reads a body as a reply and as a request. What is accepted must survive a round trip.
func FuzzDecode(f *testing.F) {
	for i, c := range append(goodBodies, badBodies...) {
		f.Add(c.text, c.raw, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, text, raw string, chunked bool) {
		const limit = 1 << 20
		checkError := func(err error) {
			if !errors.Is(err, kserve.ErrMessage) && !errors.Is(err, kserve.ErrTooLarge) && !errors.As(err, new(*kserve.StatusError)) ||
				strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("got %q", err)
			}
		}
		r := post(strings.Replace(text, "inputs", "outputs", 1), raw, chunked)
		if _, err := inferFrom(t, &http.Response{StatusCode: 200, Header: r.Header, Body: r.Body, ContentLength: r.ContentLength}, limit); err != nil {
			checkError(err)
		}
		request, err := kserve.ReadRequest(post(text, raw, chunked), nil, limit)
		if err != nil {
			checkError(err)
			return
		}
		asked, w := new(kserve.Request), httptest.NewRecorder()
		if err := errors.Join(asked.Parameters.Set("binary_data_output", true), kserve.WriteResponse(w, asked, &kserve.Response{Outputs: request.Inputs})); err != nil {
			t.Fatal(err)
		}
		for i, got := range must(inferFrom(t, w.Result(), 0)).Outputs {
			checkSame(t, got, request.Inputs[i])
		}
	})
}
