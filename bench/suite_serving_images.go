package main

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"math"
	"testing/fstest"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/examples/classify/vision"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// resNetConfig is the preprocessor_config.json of microsoft/resnet-50.
const resNetConfig = `{"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "crop_pct": 0.875, "resample": 3,
"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}`

// wavyJPEG has waves and some grain, so that it takes about as many bits as a photo.
func wavyJPEG(size image.Point) []byte {
	picture := image.NewRGBA(image.Rectangle{Max: size})
	for i, grain := range elementsOf[float64](distribution{deviation: 4}.sample(dtype.F64, len(picture.Pix))) {
		x, y, channel := i/4%size.X, i/4/size.X, i%4
		picture.Pix[i] = uint8(128 + 80*math.Sin(float64(x*(channel+1))/40)*math.Cos(float64(y)/25) + grain)
	}
	var file bytes.Buffer
	err := jpeg.Encode(&file, picture, &jpeg.Options{Quality: 85})
	return must(file.Bytes(), err)
}

func classifyCase(size image.Point, decodes bool) raceCase {
	from, open := "decoded pixels", ""
	if decodes {
		from, open = "a JPEG", "picture = Image.open(io.BytesIO(file))\n"
	}
	return servingCase(fmt.Sprintf("Classify: prepare %d×%d from %s, and top 5", size.X, size.Y, from), func() lineup {
		file, logits := wavyJPEG(size), standardNormal.sample(dtype.F32, 1, 1000)
		classifier := must(vision.Load(fstest.MapFS{"preprocessor_config.json": {Data: []byte(resNetConfig)}, "config.json": {Data: []byte("{}")}}))
		picture := must(jpeg.Decode(bytes.NewReader(file)))
		return lineup{
			inputs: inputs{"raw": must(tensor.FromSlice(file, -1)), "logits": logits},
			ours: inScope(func(s *tensor.Scope) (*tensor.Tensor, error) {
				if decodes {
					picture = must(jpeg.Decode(bytes.NewReader(file)))
				}
				must(classifier.Pixels(s, picture))
				return nil, errorOf(classifier.Best(s.Use(logits), 5))
			}),
			peers: []contender{{name: "Transformers", python: torchEnv, setup: `import io
from PIL import Image
from transformers import ConvNextImageProcessorPil
processor = ConvNextImageProcessorPil.from_dict(` + resNetConfig + `)
file, x = raw.tobytes(), as_torch(logits)
decoded = Image.open(io.BytesIO(file)).copy()`,
				stmt: "picture = decoded\n" + open + "processor(picture, return_tensors='np')\n[t.tolist() for t in x[0].softmax(0).topk(5)]",
			}},
		}
	})
}
