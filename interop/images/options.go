package images

import (
	"errors"
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The causes of failure, for errors.Is, beside those of packages tensor and dtype.
var (
	// ErrOptions reports Options that are invalid, or do not suit the dtype.
	ErrOptions = errors.New("bad image options")
	// ErrImage reports an image whose memory does not cover its bounds, one
	// with a pixel outside its palette, or an empty one where pixels are needed.
	ErrImage = errors.New("bad image")
)

// Layout is the order of a tensor's axes.
type Layout uint8

// The layouts.
const (
	CHW Layout = iota // channels, height, width
	HWC               // height, width, channels
)

// Channels says what a tensor's channels hold.
type Channels uint8

// The sets of channels.
const (
	RGB Channels = iota
	BGR
	// Gray is one channel: (19595*R + 38470*G + 7471*B + 32768) >> 16.
	Gray
)

// Options describes the tensor that stands for an image. The zero value is RGB
// and CHW, from 0 to 1 in a float dtype and from 0 to 255 in U8.
//
// A level p, from 0 to 255, stands for (p*Scale - Mean) / Std. That is computed as
//
//	(p - float32(Mean/Scale)) * float32(Scale/Std)
//
// with the difference and the product each rounded to float32, and is then cast
// to the dtype. U8 holds p itself, and refuses a Scale, Mean or Std that would change it.
type Options struct {
	Layout   Layout
	Channels Channels
	// Scale multiplies each level. For a float dtype, 0 means 1.0/255.
	Scale float64
	// Mean and Std are in the order of the tensor's channels, so blue is first
	// for BGR. Gray uses the first of each. A Std of all zeros means all ones.
	Mean, Std [3]float64
	// Scope, if not nil, is where [ToTensor] puts its result.
	Scope *tensor.Scope
}

// ImageNet returns the options of most models that were trained on ImageNet.
func ImageNet() Options {
	return Options{Mean: [3]float64{0.485, 0.456, 0.406}, Std: [3]float64{0.229, 0.224, 0.225}}
}

func (c Channels) count() int {
	if c == Gray {
		return 1
	}
	return 3
}

// A channel says how one channel of a tensor comes from a pixel.
type channel struct {
	color        int // 0 is red or gray, 1 green and 2 blue
	center, gain float32
}

func (c channel) value(level float32) float32 { return (level - c.center) * c.gain }

// resolve checks the options, and fills as many channels as they have.
func (o Options) resolve(dt dtype.DType) (channels [3]channel, err error) {
	if o.Layout > HWC || o.Channels > Gray {
		return channels, fmt.Errorf("%w: Layout %d or Channels %d is unknown", ErrOptions, o.Layout, o.Channels)
	}
	if dt != dtype.U8 && !dt.IsFloat() {
		return channels, fmt.Errorf("%w: an image needs U8 or a float dtype, not %v", dtype.ErrInvalid, dt)
	}
	if o.Scale == 0 {
		o.Scale = 1.0 / 255
		if dt == dtype.U8 {
			o.Scale = 1
		}
	}
	std := o.Std
	if std == [3]float64{} {
		std = [3]float64{1, 1, 1}
	}
	for i := range o.Channels.count() {
		c := channel{i, float32(o.Mean[i] / o.Scale), float32(o.Scale / std[i])}
		if o.Channels == BGR {
			c.color = 2 - i
		}
		problem := ""
		switch {
		case c.gain == 0 || !isFinite(c.value(0)) || !isFinite(c.value(255)):
			problem = "is outside the range of float32"
		case dt == dtype.U8 && (c.center != 0 || c.gain != 1):
			problem = "needs a float dtype, not U8"
		}
		if problem != "" {
			return channels, fmt.Errorf("%w: (level*%g - %g) / %g, for channel %d, %s", ErrOptions, o.Scale, o.Mean[i], std[i], i, problem)
		}
		channels[i] = c
	}
	return channels, nil
}

func isFinite(f float32) bool { return math.Abs(float64(f)) <= math.MaxFloat32 }

// shape returns the shape for an image of a size.
func (o Options) shape(height, width int) [3]int {
	if o.Layout == HWC {
		return [3]int{height, width, o.Channels.count()}
	}
	return [3]int{o.Channels.count(), height, width}
}

// asCHW sets chw to t with the axes channel, row and column, and without a batch axis of size 1.
func (o Options) asCHW(chw, t *view.View) error {
	shape, strides := t.Layout().Shape(), t.Layout().Strides()
	if len(shape) == 4 && shape[0] == 1 {
		shape, strides = shape[1:], strides[1:]
	}
	c, h, w, want := 0, 1, 2, "[%d height width]"
	if o.Layout == HWC {
		c, h, w, want = 2, 0, 1, "[height width %d]"
	}
	if len(shape) != 3 || shape[c] != o.Channels.count() {
		return fmt.Errorf("%w: the options describe one image of shape "+want+", not %s",
			layout.ErrShape, o.Channels.count(), t.Describe())
	}
	chw.Share(t)
	chw.Layout().Set(t.Layout().Offset(), []int{shape[c], shape[h], shape[w]}, []int{strides[c], strides[h], strides[w]})
	return nil
}
