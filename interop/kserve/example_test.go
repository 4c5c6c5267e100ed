package kserve_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/tensorbuf/tensorbuf/interop/kserve"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	handler, err := kserve.NewHandler(kserve.Model{
		Metadata: kserve.ModelMetadata{Name: "relu"},
		Infer: func(_ context.Context, r *kserve.Request) (*kserve.Response, error) {
			x, err := r.Input("x")
			if err != nil {
				return nil, err
			}
			y, err := ops.ReLU(nil, x)
			return &kserve.Response{Outputs: []kserve.Value{{Name: "y", Tensor: y}}}, err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	scope := tensor.NewScope()
	defer scope.Close()
	client := kserve.Client{URL: server.URL}
	x := tensor.Must(tensor.FromSlice([]float32{-1, 2, -3, 4}, 2, 2))
	response, err := client.Infer(context.Background(), &kserve.Request{
		Model:  "relu",
		Inputs: []kserve.Value{{Name: "x", Tensor: x}},
		Scope:  scope,
	})
	if err != nil {
		log.Fatal(err)
	}
	y, err := response.Output("y")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.ToSlice[float32](y))
	// Output: [0 2 0 4] <nil>
}
