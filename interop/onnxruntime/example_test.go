package onnxruntime_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// It needs ONNX Runtime's library. With that, it prints [10 2.5 26 6.5].
func Example() {
	runtime, err := onnxruntime.Load("") // ONNXRUNTIME_LIB, or the system's search
	if err != nil {
		log.Fatal(err)
	}
	session, err := runtime.OpenBytes(sumAndMeanModel()) // or runtime.Open("model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	rows := tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6, 7, 8}, -1, 4))
	outputs, err := session.Run(context.Background(), map[string]*tensor.Tensor{"x": tensor.Must(rows.Cast(dtype.F16))})
	if err != nil {
		log.Print(err)
		return
	}
	values, err := tensor.ToSlice[float32](outputs["y"])
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(values)
}
