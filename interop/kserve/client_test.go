package kserve_test

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/kserve"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestRoundTrips(t *testing.T) {
	url, rng := echoServer(t).URL, rand.New(rand.NewPCG(3, 4))
	for i := range 12 {
		request := &kserve.Request{Model: "echo", ID: "a", Inputs: drawValues(rng, i%6, 1+rng.IntN(9))}
		if i == 7 {
			request.Inputs = drawValues(rng, 99, 101)
		}
		if err := request.Parameters.Set("sequence_id", uint64(math.MaxUint64)); err != nil {
			t.Fatal(err)
		}
		response := checkEcho(t, &kserve.Client{URL: url + "/", JSON: i%2 == 0}, request)
		if id, ok := response.Parameters.Get[uint64]("sequence_id"); !ok || id != math.MaxUint64 || len(request.Parameters) != 1 {
			t.Errorf("sent %s, and got %s", request.Parameters, response.Parameters)
		}
		for _, v := range request.Inputs {
			datatype, shape, raw, err := v.Raw()
			if err != nil || v.Tensor != nil && protocolTypes[datatype] != v.Tensor.DType() {
				t.Fatal(datatype, err)
			}
			checkSame(t, must(kserve.FromRaw(v.Name, datatype, shape, raw)), v)
		}
	}
}

func TestRawSharesMemory(t *testing.T) {
	x := must(tensor.Ones(dtype.F16, 2, 3))
	datatype, shape, raw, _ := kserve.Value{Tensor: x}.Raw()
	if back := must(kserve.FromRaw("x", datatype, shape, raw)); &must(back.Tensor.Bytes())[0] != &must(x.Bytes())[0] {
		t.Error("the contents were copied")
	}
	if _, err := kserve.FromRaw("x", datatype, shape, raw[1:]); !errors.Is(err, kserve.ErrMessage) {
		t.Errorf("got %v for short contents", err)
	}
}

func TestOutputsLandInScope(t *testing.T) {
	url, x := echoServer(t).URL, must(tensor.Ones(dtype.F32, 3))
	for i := range 4 {
		scope := tensor.NewScope()
		request := oneInput(scope.Use(x))
		if i < 2 {
			request = oneInput(x)
			request.Scope = scope
		}
		y := must(checkEcho(t, &kserve.Client{URL: url, JSON: i%2 == 0}, request).Output("x"))
		scope.Close()
		if _, err := y.Bytes(); !errors.Is(err, tensor.ErrClosed) {
			t.Errorf("case %d: got %v after Close", i, err)
		}
	}
}

func TestBadRequestsAreNotSent(t *testing.T) {
	client := kserve.Client{URL: serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }).URL}
	x, scope := tensor.Scalar(float32(1)), tensor.NewScope()
	closed := scope.Use(x)
	scope.Close()
	for want, request := range map[string]*kserve.Request{
		"is nil":        nil,
		`name ".."`:     {Model: ".."},
		"exactly one":   oneInput(nil),
		"closed":        oneInput(closed),
		"no F8E5M2":     oneInput(must(x.Cast(dtype.F8E5M2))),
		"twice":         {Model: "m", Inputs: []kserve.Value{{Name: "x", Tensor: x}, {Name: "x", Tensor: x}}},
		"are 0 strings": {Model: "m", Inputs: []kserve.Value{{Name: "x", Strings: &kserve.Strings{Shape: []int{1}}}}},
	} {
		if _, err := client.Infer(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNamesAreEscaped(t *testing.T) {
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/base/v2/models/a%2F..%2Fb%3F/versions/1%25/ready" || r.Host != "models.test" {
			t.Errorf("got %s on %s", r.RequestURI, r.Host)
		}
	})
	client := kserve.Client{URL: server.URL + "/base", Header: http.Header{"Host": {"models.test"}}}
	if err := client.ModelReady(t.Context(), "a/../b?", "1%"); err != nil {
		t.Error(err)
	}
}

func TestRedirectsAreReported(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, code := range []int{301, 302, 303, 307, 308} {
		server := serve(t, http.RedirectHandler(other.URL, code).ServeHTTP)
		client := kserve.Client{URL: server.URL, HTTP: server.Client(), Header: http.Header{"X-Api-Key": {"key"}}}
		_, err := client.Infer(t.Context(), oneInput(tensor.Scalar(true)))
		for _, err := range []error{err, client.Live(t.Context())} {
			if status, ok := errors.AsType[*kserve.StatusError](err); !ok || status.Code != code || !strings.Contains(status.Message, other.URL) {
				t.Errorf("%d: got %v", code, err)
			}
		}
	}
}

func TestServerTextStaysText(t *testing.T) {
	const message = "no\n\x1b[2J%s"
	for body, code := range map[string]int{`{"error":"no\n\u001b[2J%s"}`: 400, message: 502, `{"error": "no\n\u001b[2J%s"}`: 200} {
		client := kserve.Client{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
		}).URL}
		_, err := client.Infer(t.Context(), &kserve.Request{Model: "m"})
		if status, ok := errors.AsType[*kserve.StatusError](err); !ok || *status != (kserve.StatusError{Code: code, Message: message}) || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("got %q", err)
		}
	}
}

func TestRefusedBinaryDataSuggestsJSON(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnprocessableEntity) }).URL
	for _, client := range []kserve.Client{{URL: url}, {URL: url, JSON: true}} {
		if _, err := client.Infer(t.Context(), oneInput(tensor.Scalar(true))); err == nil || strings.Contains(err.Error(), "Client.JSON") == client.JSON {
			t.Errorf("got %v", err)
		}
	}
}

// A cancelingTransport cancels once the reply has begun.
type cancelingTransport struct{ cancel context.CancelFunc }

func (c cancelingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	defer c.cancel()
	return http.DefaultTransport.RoundTrip(r)
}

func TestContextCancelsAReply(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	client := kserve.Client{URL: server.URL, HTTP: &http.Client{Transport: cancelingTransport{cancel}}}
	if _, err := client.Infer(ctx, &kserve.Request{Model: "m"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// A lateTransport fails at once, and keeps the body.
type lateTransport struct{ body io.Reader }

func (l *lateTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	l.body = r.Body
	return nil, io.ErrNoProgress
}

func TestInputsAreNotReadAfterInfer(t *testing.T) {
	var late lateTransport
	client := kserve.Client{URL: echoServer(t).URL, HTTP: &http.Client{Transport: &late}}
	if _, err := client.Infer(t.Context(), oneInput(tensor.Scalar(true))); !errors.Is(err, io.ErrNoProgress) {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(late.body); err == nil {
		t.Error("the body could still be read")
	}
}

func TestLimitsOnBothSides(t *testing.T) {
	x := must(tensor.Zeros(dtype.U8, 2000))
	if _, err := (&kserve.Client{URL: echoServer(t).URL, MaxBytes: 2000}).Infer(t.Context(), oneInput(x)); !errors.Is(err, kserve.ErrTooLarge) {
		t.Errorf("got %v from the client", err)
	}
	client := kserve.Client{URL: serve(t, must(kserve.NewHandler(kserve.Model{
		Metadata: kserve.ModelMetadata{Name: "echo"}, MaxBytes: 2000,
		Infer: func(context.Context, *kserve.Request) (*kserve.Response, error) {
			return &kserve.Response{Outputs: []kserve.Value{{Name: "unset"}}}, nil
		},
	})).ServeHTTP).URL}
	for code, request := range map[int]*kserve.Request{413: oneInput(x), 404: {Model: "echo", Version: "2"}, 500: {Model: "echo"}} {
		_, err := client.Infer(t.Context(), request)
		if status, ok := errors.AsType[*kserve.StatusError](err); !ok || status.Code != code {
			t.Errorf("got %v, want %d", err, code)
		}
	}
}
