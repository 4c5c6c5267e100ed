package kserve_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/interop/kserve"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func compress(encoding, text string) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	if encoding == "deflate" {
		w = zlib.NewWriter(&packed)
	}
	_, err := io.WriteString(w, text)
	return must(&packed, errors.Join(err, w.Close())).Bytes()
}

func TestCorruptCompressionIsTheSendersFault(t *testing.T) {
	for _, encoding := range []string{"gzip", "deflate"} {
		good := compress(encoding, `{"inputs":[]}`)
		for i := range good {
			bad := slices.Clone(good)
			bad[i] ^= 6
			r := post(string(bad), "", false)
			r.Header.Set("Content-Encoding", encoding)
			if _, err := kserve.ReadRequest(r, nil, 0); err != nil && !errors.Is(err, kserve.ErrMessage) {
				t.Errorf("%s, byte %d: got %v", encoding, i, err)
			}
		}
	}
}

func TestMetadataAndRefusalsMayBeCompressed(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		if r.URL.Path != "/v2" {
			w.WriteHeader(http.StatusNotFound)
		}
		must(w.Write(compress("gzip", `{"name":"peer","error":"no such model"}`)))
	})
	client := kserve.Client{URL: server.URL, Header: http.Header{"Accept-Encoding": {"gzip"}}}
	if got, err := client.ServerMetadata(t.Context()); err != nil || got.Name != "peer" {
		t.Errorf("got %v, %v", got, err)
	}
	if err := client.ModelReady(t.Context(), "m", ""); err == nil || !strings.HasSuffix(err.Error(), `: "no such model"`) {
		t.Errorf("got %v", err)
	}
}

// A closingReader is an empty part of a body, which closes a scope when it is reached.
type closingReader struct{ scope *tensor.Scope }

func (r closingReader) Read([]byte) (int, error) {
	r.scope.Close()
	return 0, io.EOF
}

func TestAScopeMayCloseWhileABodyComes(t *testing.T) {
	for text, raw := range map[string]string{input("INT8", "[2]", sized(2)): "ab", input("INT8", "[2]", `"data":[1,2]`): ""} {
		r, scope := post(text, raw, false), tensor.NewScope()
		r.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, r.ContentLength-1), closingReader{scope}, r.Body))
		if _, err := kserve.ReadRequest(r, scope, 0); !errors.Is(err, tensor.ErrClosed) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestStringsWithNoShapeAreAVector(t *testing.T) {
	for _, c := range []struct{ shape, want []int }{{nil, []int{1}}, {[]int{}, []int{}}} {
		client := kserve.Client{URL: echoServer(t).URL}
		words := kserve.Value{Name: "s", Strings: &kserve.Strings{Shape: c.shape, Data: []string{"a"}}}
		response := must(client.Infer(t.Context(), &kserve.Request{Model: "echo", Inputs: []kserve.Value{words}}))
		if got := must(response.OutputStrings("s")).Shape; !slices.Equal(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}
