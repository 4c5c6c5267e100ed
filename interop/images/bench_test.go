package images_test

import (
	"image"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func BenchmarkCopy(b *testing.B) {
	img := image.NewRGBA(image.Rect(0, 0, 640, 640))
	for i := range img.Pix {
		img.Pix[i] = byte(i)
	}
	dst := tensor.Must(tensor.Zeros(dtype.F16, 3, 640, 640))
	for b.Loop() {
		if err := images.Copy(dst, img, images.ImageNet()); err != nil {
			b.Fatal(err)
		}
	}
}
