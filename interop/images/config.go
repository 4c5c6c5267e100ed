package images

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/color"
	"maps"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// A processor is the settings of one of Transformers' image processors.
type processor struct {
	resizes, crops, rescales, normalizes bool
	size, cropSize                       configSize
	resample                             int
	scale                                float64
	mean, std                            perChannel
	// coversEdge makes a size that is one number the shortest edge, and not a square.
	coversEdge bool
	// cropShare is ConvNeXT's crop_pct, and 0 for the others.
	cropShare float64
}

// pillowFilters has the filters by Pillow's numbers.
var pillowFilters = [...]Filter{Nearest, Lanczos, Bilinear, Bicubic}

// processors returns the defaults of each class, which serve for what a file leaves out.
func processors() map[string]processor {
	half, square := perChannel{0.5, 0.5, 0.5}, configSize{Height: 224, Width: 224}
	vit := processor{resizes: true, rescales: true, normalizes: true, size: square, resample: 2, scale: 1.0 / 255, mean: half, std: half}
	beit := vit
	beit.resample, beit.cropSize = 3, square
	deit, siglip, clip, convNext := beit, beit, beit, beit
	deit.crops, deit.size = true, configSize{Height: 256, Width: 256}
	siglip.coversEdge = true
	clip.crops, clip.coversEdge, clip.size = true, true, configSize{ShortestEdge: 224}
	clip.mean, clip.std = perChannel{0.48145466, 0.4578275, 0.40821073}, perChannel{0.26862954, 0.26130258, 0.27577711}
	convNext.coversEdge, convNext.size, convNext.cropShare = true, configSize{ShortestEdge: 384}, 224.0/256
	return map[string]processor{"Beit": beit, "Bit": clip, "CLIP": clip, "ConvNext": convNext, "DeiT": deit, "Siglip": siglip, "ViT": vit}
}

// ParsePipeline reads a model's preprocessor_config.json. The result gives the values of Transformers'
// Pillow-based processors for BEiT, BiT (which DINOv2 uses), CLIP, ConvNeXT (which ResNet uses), DeiT,
// SigLIP and ViT. Any other processor, and any step that it does not know, gives [ErrOptions].
func ParsePipeline(preprocessorConfig []byte) (Pipeline, error) {
	p, err := parsePipeline(preprocessorConfig)
	if err != nil {
		return Pipeline{}, fmt.Errorf("%w: preprocessor config: %w", ErrOptions, err)
	}
	if err := p.check(); err != nil {
		return Pipeline{}, err
	}
	if _, err := p.Options.resolve(dtype.F32); err != nil {
		return Pipeline{}, err
	}
	return p, nil
}

func parsePipeline(text []byte) (Pipeline, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return Pipeline{}, err
	}
	// In Transformers, null turns a step off.
	for key, value := range fields {
		switch {
		case string(value) != "null":
		case strings.HasPrefix(key, "do_"):
			fields[key] = json.RawMessage("false")
		default:
			delete(fields, key)
		}
	}
	c, err := defaultsFor(fields)
	if err != nil {
		return Pipeline{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if err := c.set(key, fields[key]); err != nil {
			return Pipeline{}, fmt.Errorf("%s is %.80s: %w", key, fields[key], err)
		}
	}
	return c.pipeline()
}

func defaultsFor(fields map[string]json.RawMessage) (processor, error) {
	known := processors()
	name, named := fields["image_processor_type"]
	if !named {
		name, named = fields["feature_extractor_type"]
	}
	if !named {
		// The oldest files name no class. Those of ViT are the ones with a size and no crop.
		if fields["size"] == nil || fields["do_center_crop"] != nil || fields["crop_size"] != nil {
			return processor{}, errors.New(`it needs an "image_processor_type", such as "CLIPImageProcessor"`)
		}
		return known["ViT"], nil
	}
	for family, c := range known {
		for _, suffix := range []string{"ImageProcessor", "ImageProcessorFast", "ImageProcessorPil", "FeatureExtractor"} {
			if string(name) == `"`+family+suffix+`"` {
				return c, nil
			}
		}
	}
	return processor{}, fmt.Errorf("the processor %.80s is not one of %s; fill in a Pipeline by hand if it has the steps",
		name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}

func (c *processor) set(key string, value json.RawMessage) error {
	if flag := map[string]*bool{"do_resize": &c.resizes, "do_center_crop": &c.crops, "do_rescale": &c.rescales, "do_normalize": &c.normalizes}[key]; flag != nil {
		return json.Unmarshal(value, flag)
	}
	switch key {
	case "size":
		return c.size.parse(value, c.coversEdge)
	case "crop_size":
		return c.cropSize.parse(value, false)
	case "resample":
		return json.Unmarshal(value, &c.resample)
	case "rescale_factor":
		return json.Unmarshal(value, &c.scale)
	case "image_mean":
		return c.mean.parse(value)
	case "image_std":
		return c.std.parse(value)
	case "crop_pct":
		if c.cropShare != 0 {
			if err := json.Unmarshal(value, &c.cropShare); err != nil || c.cropShare <= 0 {
				return cmp.Or(err, errors.New("it must be above 0"))
			}
			return nil
		}
	case "data_format":
		if string(value) == `"channels_first"` {
			return nil
		}
	case "default_to_square":
		if string(value) == fmt.Sprint(!c.coversEdge) {
			return nil
		}
	case "image_processor_type", "feature_extractor_type", "processor_class", "_processor_class", "_valid_processor_keys",
		"do_convert_rgb", "do_reduce_labels", "reduce_labels", "disable_grouping", "return_tensors":
		return nil // these do not change the values of a picture
	default:
		if string(value) == "false" && (strings.HasPrefix(key, "do_") || key == "use_square_size") {
			return nil
		}
	}
	return errors.New("this setting is not supported")
}

func (c *processor) pipeline() (Pipeline, error) {
	p := Pipeline{Background: color.White, Options: Options{Scale: 1}}
	if c.resizes {
		if c.resample < 0 || c.resample >= len(pillowFilters) {
			return p, fmt.Errorf("resample is %d, and not 0 (nearest), 1 (Lanczos), 2 (bilinear) or 3 (bicubic)", c.resample)
		}
		p.Filter, p.Size = pillowFilters[c.resample], image.Pt(c.size.Width, c.size.Height)
		if edge := c.size.ShortestEdge; edge > 0 {
			p.Size, p.Fit = image.Pt(edge, edge), Cover
		}
	}
	if c.resizes && c.cropShare != 0 {
		const stretchesFrom = 384
		switch edge := c.size.ShortestEdge; {
		case edge == 0 || c.crops:
			return p, errors.New("ConvNext needs a size with a shortest_edge, and no do_center_crop")
		case edge >= stretchesFrom:
			p.Fit = Stretch
		default:
			wider := int(min(max(float64(edge)/c.cropShare, 1), maxSide+1))
			p.Crop, p.Size = p.Size, image.Pt(wider, wider)
		}
	}
	if c.crops {
		if p.Crop = image.Pt(c.cropSize.Width, c.cropSize.Height); p.Crop.X == 0 {
			return p, errors.New("do_center_crop needs a crop_size with a height and a width")
		}
	}
	if c.rescales {
		p.Options.Scale = c.scale
	}
	if c.normalizes {
		p.Options.Mean, p.Options.Std = c.mean, c.std
	}
	if p.Options.Scale == 0 || c.normalizes && slices.Contains(c.std[:], 0) {
		return p, fmt.Errorf("rescale_factor %g and image_std %g must not be 0", c.scale, c.std)
	}
	return p, nil
}

// A configSize has a height and a width, or else a shortest edge.
type configSize struct{ Height, Width, ShortestEdge int }

func (s *configSize) parse(value json.RawMessage, numberIsEdge bool) error {
	var number int
	var pair []int
	var named map[string]int
	switch {
	case json.Unmarshal(value, &number) == nil && numberIsEdge:
		*s = configSize{ShortestEdge: number}
	case number != 0:
		*s = configSize{Height: number, Width: number}
	case json.Unmarshal(value, &pair) == nil && len(pair) == 2:
		*s = configSize{Height: pair[0], Width: pair[1]}
	default:
		*s = configSize{}
		if json.Unmarshal(value, &named) == nil {
			maps.DeleteFunc(named, func(_ string, n int) bool { return n == 0 }) // as null is read
			if len(named) == 1 {
				s.ShortestEdge = named["shortest_edge"]
			} else if len(named) == 2 {
				s.Height, s.Width = named["height"], named["width"]
			}
		}
	}
	if s.ShortestEdge <= 0 && min(s.Height, s.Width) <= 0 {
		return errors.New("it must be a positive height and width, or a shortest_edge alone")
	}
	return nil
}

type perChannel [3]float64

func (p *perChannel) parse(value json.RawMessage) error {
	var one float64
	var list []float64
	switch {
	case json.Unmarshal(value, &one) == nil:
		*p = perChannel{one, one, one}
	case json.Unmarshal(value, &list) == nil && len(list) == len(p):
		*p = perChannel(list)
	default:
		return errors.New("it must be one number, or three")
	}
	return nil
}
