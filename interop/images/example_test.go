package images_test

import (
	"fmt"
	"image"
	"image/color"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	photo := image.NewRGBA(image.Rect(0, 0, 128, 64))
	canvas := image.NewRGBA(image.Rect(0, 0, 32, 32))
	transform, err := images.Letterbox(canvas, photo, color.White, nil)
	if err != nil {
		log.Fatal(err)
	}
	batch := tensor.Must(tensor.Zeros(dtype.F16, 4, 3, 32, 32))
	if err := images.Copy(tensor.Must(batch.Select(0, 2)), canvas, images.Options{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.At[float32](batch, 2, 0, 0, 0))
	fmt.Println(transform.ToSource(images.Box{X0: 8, Y0: 10, X1: 16, Y1: 20}))
	// Output:
	// 1 <nil>
	// {32 8 64 48}
}
