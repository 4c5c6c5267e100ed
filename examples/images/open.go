package main

import (
	"bytes"
	"image"
	"os"

	"github.com/gen2brain/webp"
	"github.com/kovidgoyal/imaging"
)

// open reads a picture, and turns it upright: a phone stores a photo as its sensor saw it, and says in EXIF which way is up.
func open(path string) (image.Image, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) >= 12 && string(data[8:12]) == "WEBP" {
		// DecodeAll gives RGB. Decode gives YCbCr from 16 to 235, which package image takes to be from 0 to 255.
		frames, err := webp.DecodeAll(bytes.NewReader(data), webp.Options{AutoRotate: true})
		if err != nil {
			return nil, err
		}
		return frames.Image[0], nil
	}
	picture, err := imaging.Decode(bytes.NewReader(data),
		imaging.Backends(imaging.GO_IMAGE), // so that it never runs ImageMagick
		imaging.ColorSpace(imaging.NO_CHANGE_OF_COLORSPACE))
	if _, ok := picture.(*imaging.NRGB); ok { // package images would read that type a pixel at a time
		picture = imaging.AsNRGBA(picture)
	}
	return picture, err
}
