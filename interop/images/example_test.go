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

func ExampleParsePipeline() {
	pipeline, err := images.ParsePipeline([]byte(`{"image_processor_type": "CLIPImageProcessor", "size": 224, "crop_size": 224}`))
	if err != nil {
		panic(err)
	}
	input, transform, err := pipeline.ToTensor(image.NewGray(image.Rect(0, 0, 640, 480)), dtype.F16)
	if err != nil {
		panic(err)
	}
	fmt.Println(input.Shape(), transform.Placed)
	// Output: [3 224 224] (-37,0)-(261,224)
}

func ExampleInterpolate() {
	mask := tensor.Must(tensor.FromSlice([]float32{0, 4}, 1, 2))
	wide := tensor.Must(images.Interpolate(mask, 1, 4, images.Interpolation{Mode: images.ModeBilinear}))
	fmt.Println(tensor.Data[float32](wide))
	// Output: [0 1 3 4] <nil>
}
