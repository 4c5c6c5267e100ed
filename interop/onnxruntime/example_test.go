package onnxruntime_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	runtime, err := onnxruntime.Load("") // ONNXRUNTIME_LIB, or the system's search
	if err != nil {
		log.Fatal(err)
	}
	session, err := runtime.Open("mnist_f16.onnx", onnxruntime.Threads(2))
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	images := tensor.Must(tensor.Zeros(dtype.F16, 3, 1, 28, 28))
	outputs, err := session.Run(context.Background(), map[string]*tensor.Tensor{session.Inputs()[0].Name: images})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(outputs[session.Outputs()[0].Name])
}
