package kserve_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/interop/kserve"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestTritonClientCallsOurServer(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testenv.Serving(t), "-I", "testdata/client.py", echoServer(t).Listener.Addr().String())
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// startTriton returns a client of a server that stops when the test ends.
func startTriton(t *testing.T) *kserve.Client {
	python := testenv.Serving(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	_, port, _ := strings.Cut(address, ":")

	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), python, "-I", "testdata/triton.py", t.TempDir(), port)
	cmd.Stdout, cmd.Stderr = &log, &log
	// An interrupt lets Triton stop its model's process and free its shared memory.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The log says more.
		close(exited)
	}()
	t.Cleanup(func() {
		if <-exited; t.Failed() {
			t.Log(log.String())
		}
	})
	client := &kserve.Client{URL: "http://" + address}
	for deadline := time.After(2 * time.Minute); client.Ready(t.Context()) != nil; {
		select {
		case <-exited:
			t.Fatal("Triton exited")
		case <-deadline:
			t.Fatal("Triton did not become ready")
		case <-time.After(50 * time.Millisecond):
		}
	}
	return client
}

func TestOurClientCallsTriton(t *testing.T) {
	client, ctx, rng := startTriton(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	if err := errors.Join(client.Live(ctx), client.ModelReady(ctx, "echo", "1")); err != nil {
		t.Error(err)
	}
	if m := must(client.ServerMetadata(ctx)); m.Name != "triton" || !slices.Contains(m.Extensions, "binary_tensor_data") {
		t.Errorf("got %+v", m)
	}
	if m := must(client.ModelMetadata(ctx, "echo", "")); len(m.Inputs) != len(protocolTypes)+1 || !slices.Equal(m.Inputs[0].Shape, []int{-1, -1}) {
		t.Errorf("got %+v", m)
	}
	echo := func(values ...kserve.Value) {
		t.Helper()
		request := &kserve.Request{Model: "echo", Version: "1", ID: "7", Inputs: values}
		checkEcho(t, client, request)
		for _, v := range values {
			request.Outputs = append(request.Outputs, kserve.RequestedOutput{Name: v.Name})
		}
		checkEcho(t, client, request)
	}
	echo(drawValues(rng, 30, 7)...)
	echo(drawValues(rng, 0, 2)...)
	echo(kserve.Value{Name: kserve.Bytes, Strings: &kserve.Strings{Shape: []int{1, 1}, Data: []string{"\xff\x00\xfe"}}})
	large := must(must(must(tensor.Arange(dtype.I32, 0, 4<<20, 1)).Bitcast(dtype.F16)).Reshape(2048, 4096))
	echo(kserve.Value{Name: "FP16", Tensor: large})

	// In JSON, Triton takes no halves, and reads the last bits of a long FP64 number inexactly.
	client.JSON = true
	echo(slices.DeleteFunc(drawValues(rng, 30, 7), func(v kserve.Value) bool { return v.Name == "FP16" || v.Name == "BF16" || v.Name == "FP64" })...)
	echo(kserve.Value{Name: "FP64", Tensor: must(tensor.FromSlice([]float64{0.1, -2.5e10}, 1, 2))})

	_, err := client.Infer(ctx, &kserve.Request{Model: "absent"})
	if status, ok := errors.AsType[*kserve.StatusError](err); !ok || !strings.Contains(status.Message, "'absent' is not found") {
		t.Errorf("got %v, want Triton's own message", err)
	}
}
