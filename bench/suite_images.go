package main

import (
	"fmt"
	"image"
	"math/rand/v2"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var imagesSuite = suite{
	name: "images", about: "An image to a normalized tensor, against PyTorch's permute, convert, subtract and divide: two threads",
	cases: func() []raceCase {
		var cases []raceCase
		for _, c := range []imageCase{
			{"RGBA", 640, 640, "CHW", dtype.F16}, {"RGBA", 640, 640, "CHW", dtype.F32},
			{"RGBA", 640, 640, "CHW", dtype.BF16}, {"RGBA", 640, 640, "HWC", dtype.F32},
			{"RGBA", 224, 224, "CHW", dtype.F16}, {"RGBA", 1920, 1080, "CHW", dtype.F16},
			{"NRGBA", 518, 518, "CHW", dtype.F16}, {"YCbCr", 1280, 720, "CHW", dtype.F16},
			{"Gray", 1000, 750, "CHW", dtype.F32},
		} {
			cases = append(cases, raceCase{
				name:    fmt.Sprintf("%d×%d %s to %s %v", c.width, c.height, c.kind, c.layout, c.to),
				threads: 2, elements: 3 * c.width * c.height, build: c.lineup,
			})
		}
		return cases
	},
}

type imageCase struct {
	kind          string
	width, height int
	layout        string
	to            dtype.DType
}

// image returns noise, and the HWC bytes that PyTorch starts from. Those need
// no work for alpha or YCbCr, which only our side does.
func (c imageCase) image() (image.Image, *tensor.Tensor) {
	random, r := rand.NewChaCha8([32]byte{}), image.Rect(0, 0, c.width, c.height)
	noise := func(pix []byte) []byte {
		must(random.Read(pix))
		return pix
	}
	hwc := func(pix []byte) *tensor.Tensor { return must(tensor.FromSlice(noise(pix), c.height, c.width, -1)) }
	switch c.kind {
	case "NRGBA":
		m := image.NewNRGBA(r)
		return m, hwc(m.Pix)
	case "Gray":
		m := image.NewGray(r)
		return m, hwc(m.Pix)
	case "YCbCr":
		m := image.NewYCbCr(r, image.YCbCrSubsampleRatio420)
		m.Y, m.Cb, m.Cr = noise(m.Y), noise(m.Cb), noise(m.Cr)
		return m, must(images.ToTensor(m, dtype.U8, images.Options{Layout: images.HWC}))
	}
	m := image.NewRGBA(r)
	return m, hwc(m.Pix)
}

func (c imageCase) lineup() lineup {
	img, src := c.image()
	opts, axes := images.ImageNet(), "2, 0, 1"
	if c.layout == "HWC" {
		opts.Layout, axes = images.HWC, "0, 1, 2"
	}
	dst := must(images.ToTensor(img, c.to, opts))
	// The scale is folded into the mean and the deviation, which saves PyTorch a pass.
	setup := fmt.Sprintf(`
dst = as_torch(zeros((%d, %d, %d), %q))
wide = torch.zeros(dst.shape)
src = as_torch(src)[..., :3].permute(%s)
mean, std = (as_torch(a).mul(255).float().permute(%[5]s) for a in (mean, std))
narrow_mean, narrow_std = mean.to(dst.dtype), std.to(dst.dtype)`, dst.Dim(0), dst.Dim(1), dst.Dim(2), c.to, axes)
	return lineup{
		inputs: inputs{"src": src, "mean": must(tensor.FromSlice(opts.Mean[:], 1, 1, 3)), "std": must(tensor.FromSlice(opts.Std[:], 1, 1, 3))},
		ours:   repeat(func() error { return images.Copy(dst, img, opts) }),
		peers: []contender{
			{name: "PyTorch, in place", python: torchEnv, setup: setup, stmt: "dst.copy_(src).sub_(narrow_mean).div_(narrow_std)"},
			{name: "PyTorch, by way of F32", python: torchEnv, setup: setup, stmt: "dst.copy_(wide.copy_(src).sub_(mean).div_(std))"},
		},
	}
}

var pipelinesSuite = suite{
	name: "pipelines", about: "A decoded picture to a model's F32 input, against Transformers' torchvision processors: two threads",
	cases: func() []raceCase {
		var cases []raceCase
		for _, model := range []struct{ name, class, settings string }{
			{"CLIP", "CLIP", ""}, {"ViT", "ViT", ""}, {"SigLIP", "Siglip", ""},
			{"DINOv2", "Bit", `, "size": {"shortest_edge": 256}, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]`},
		} {
			config := fmt.Sprintf(`{"image_processor_type": "%sImageProcessor"%s}`, model.class, model.settings)
			for _, c := range []imageCase{
				{kind: "YCbCr", width: 640, height: 480}, {kind: "RGBA", width: 333, height: 500}, {kind: "NRGBA", width: 150, height: 110},
				{kind: "NRGBA", width: 1920, height: 1080}, {kind: "YCbCr", width: 3024, height: 4032},
			} {
				cases = append(cases, raceCase{
					name:    fmt.Sprintf("%s, %d×%d %s", model.name, c.width, c.height, c.kind),
					threads: 2, build: func() lineup { return c.pipelineLineup(model.class, config) },
				})
			}
		}
		return cases
	},
}

// pipelineLineup gives the peers the picture as a tensor of RGB bytes, which is their fastest input, in both layouts.
func (c imageCase) pipelineLineup(class, config string) lineup {
	img, src := c.image()
	if c.kind != "YCbCr" { // the peers get no alpha, so the picture must be opaque
		for i, pix := 3, elementsOf[uint8](src); i < len(pix); i += 4 {
			pix[i] = 0xff
		}
	}
	pipeline := must(images.ParsePipeline([]byte(config)))
	dst := must(tensor.Zeros(dtype.F32, must(pipeline.Shape(img))...))
	setup := fmt.Sprintf(`
import transformers
processor = transformers.%sImageProcessor.from_dict(json.loads(%q))
assert processor.backend == "torchvision"
packed = as_torch(src)[..., :3].contiguous().permute(2, 0, 1)
planar = packed.contiguous()`, class, config)
	return lineup{
		inputs: inputs{"src": src},
		ours: repeat(func() error {
			_, err := pipeline.Copy(dst, img)
			return err
		}),
		peers: []contender{
			{name: "torchvision, channels last", python: visionEnv, setup: setup, stmt: "processor(packed)"},
			{name: "torchvision, planar", python: visionEnv, setup: setup, stmt: "processor(planar)"},
		},
	}
}
