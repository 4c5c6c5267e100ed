// Images prepares a picture for a YOLO detector: it letterboxes it, writes it into
// one slot of an F16 batch, and maps a box back to the picture.
//
// Usage:
//
//	go run -C examples/images . [PICTURE]
//
// PICTURE is a JPEG, PNG, GIF, WebP, BMP or TIFF file. Without one, it draws its own.
// A relative path starts from examples/images.
//
// This example is a module of its own, so that the library does not require
// the packages that decode pictures.
package main

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"os"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const side = 640

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	picture, err := load(args)
	if err != nil {
		return err
	}
	// A server makes the batch once, and reuses it.
	batch := tensor.Must(tensor.Zeros(dtype.F16, 4, 3, side, side))
	slot := tensor.Must(batch.Select(0, 0))

	pipeline := images.YOLO(side, side)
	transform, err := pipeline.Copy(slot, picture)
	if err != nil {
		return err
	}
	stats, err := tensor.Stats(slot)
	if err != nil {
		return err
	}
	back, err := images.FromTensor(slot, pipeline.Options)
	if err != nil {
		return err
	}
	found := images.Box{X0: 160, Y0: 240, X1: 480, Y1: 400} // as a model might report
	fmt.Printf("picture %v lies at %v of the input\n", transform.Source, transform.Placed)
	fmt.Printf("slot 0 of %v %v: min %.3f, mean %.3f, max %.3f\n", batch.DType(), batch.Shape(), stats.Min, stats.Mean, stats.Max)
	fmt.Printf("its center pixel is %v\n", back.At(side/2, side/2))
	fmt.Printf("box %v of the input is %.1f of the picture\n", found, transform.ToSource(found))
	return nil
}

func load(args []string) (image.Image, error) {
	if len(args) == 0 {
		return gradient(1280, 720), nil
	}
	if len(args) > 1 {
		return nil, errors.New("usage: images [PICTURE]")
	}
	picture, err := open(args[0])
	if err != nil {
		return nil, fmt.Errorf("%q: %w", args[0], err)
	}
	return picture, nil
}

func gradient(width, height int) image.Image {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			picture.SetRGBA(x, y, color.RGBA{R: uint8(256 * x / width), G: uint8(256 * y / height), B: 200, A: 255})
		}
	}
	return picture
}
