package main

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/kserve"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var servingEnv = &pythonEnv{"serving"}

var kserveSuite = suite{
	name: "kserve", about: "A round trip to an echo server on loopback, with binary data",
	cases: func() []raceCase {
		return []raceCase{
			echoCase("16 MiB of F16", true, dtype.F16, 2048, 4096),
			echoCase("16 MiB of F16, no scope", false, dtype.F16, 2048, 4096),
			echoCase("3×224×224 F32", true, dtype.F32, 1, 3, 224, 224),
			echoCase("128 token ids", true, dtype.I64, 1, 128),
		}
	},
}

const tritonSetup = `import tritonclient.http as triton
client = triton.InferenceServerClient(%q)
def round_trip():
    given = triton.InferInput("x", x.shape, %q).set_data_from_numpy(x)
    return client.infer("echo", [given]).as_numpy("x")
assert np.array_equal(round_trip(), x)`

func echoCase(name string, scoped bool, dt dtype.DType, shape ...int) raceCase {
	return raceCase{name: name, threads: 2, garbage: !scoped, build: func() lineup {
		server := httptest.NewServer(must(kserve.NewHandler(kserve.Model{
			Metadata: kserve.ModelMetadata{Name: "echo"},
			Infer: func(_ context.Context, r *kserve.Request) (*kserve.Response, error) {
				return &kserve.Response{Outputs: r.Inputs}, nil
			},
		})))
		client := kserve.Client{URL: server.URL}
		x := tensor.Must(tensor.Ones(dt, shape...))
		return lineup{
			inputs:  inputs{"x": x},
			cleanUp: func() error { server.Close(); return nil },
			ours: repeat(func() error {
				request := kserve.Request{Model: "echo", Inputs: []kserve.Value{{Name: "x", Tensor: x}}}
				if scoped {
					request.Scope = tensor.NewScope()
					defer request.Scope.Close()
				}
				_, err := client.Infer(context.Background(), &request)
				return err
			}),
			peers: []contender{{
				name: "tritonclient", python: servingEnv, stmt: "round_trip()",
				setup: fmt.Sprintf(tritonSetup, server.Listener.Addr(), must(kserve.Datatype(dt))),
			}},
		}
	}}
}
