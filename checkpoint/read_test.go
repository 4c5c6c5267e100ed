package checkpoint

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// computed returns the matrix of a formula's values, rounded to dt.
func computed(dt dtype.DType, rows, columns int, at func(r, c int) float64) *tensor.Tensor {
	values := make([]float64, rows*columns)
	for i := range values {
		values[i] = at(i/columns, i%columns)
	}
	return tensor.Must(tensor.Must(tensor.FromSlice(values, rows, columns)).Cast(dt))
}

func fp4(code int) float64 {
	return math.Copysign([]float64{0, 0.5, 1, 1.5, 2, 3, 4, 6}[code&7], float64(7-code))
}

// nvfp4Parts packs a layer by the formulas of cuBLAS's manual, and returns its values too.
func nvfp4Parts(rows, columns int, p Packing) ([]archive.Item, *tensor.Tensor) {
	code := func(r, c int) int { return (3*r + c + c/7) % 16 }
	scale := func(r, g int) float64 { return float64(1 + (r+5*g)%15) }
	packed := make([]byte, rows*columns/2)
	for i := range packed {
		low, high := code(2*i/columns, 2*i%columns), code(2*i/columns, 2*i%columns+1)
		if p == PackingComfyUI {
			low, high = high, low
		}
		packed[i] = byte(low | high<<4)
	}
	down, across := rows, columns/16
	if p != PackingPlain {
		down, across = (down+127)/128*128, (across+3)/4*4
	}
	scales := make([]float64, down*across)
	for i := range rows * columns / 16 {
		r, g := i/(columns/16), i%(columns/16)
		if p != PackingPlain {
			i = (r/128*(across/4)+g/4)*512 + r%32*16 + r%128/32*4 + g%4
		}
		scales[i] = scale(r, g)
	}
	return []archive.Item{
		listed("l.weight", dtype.U8, packed, rows, -1), listed("l.weight_scale", dtype.F8E4M3FN, scales, down, across),
		filled("l.weight_scale_2", dtype.F32, 0.25),
	}, computed(dtype.F32, rows, columns, func(r, c int) float64 { return fp4(code(r, c)) * scale(r, c/16) / 4 })
}

func TestMarkersDecideHowNVFP4IsPacked(t *testing.T) {
	t.Chdir(t.TempDir())
	header := map[string]string{layersKey: `{"layers": {"l": {"format": "nvfp4"}}}`}
	for _, shape := range [][2]int{{128, 64}, {16, 48}, {400, 1040}} {
		parts, want := nvfp4Parts(shape[0], shape[1], PackingComfyUI)
		save(t, "a.safetensors", header, append(parts, text("l.comfy_quant", `{"format": "nvfp4"}`))...)
		converted(t, "a.safetensors", "b.safetensors", WithDType(dtype.F32))
		wantSame(t, "marked", valuesOf(t, "b.safetensors", "l.weight", dtype.F32), want)

		for _, p := range Packings() {
			parts, want := nvfp4Parts(shape[0], shape[1], p)
			save(t, "a.safetensors", header, parts...)
			wantSame(t, string(p), valuesOf(t, "a.safetensors", "l.weight", dtype.F32, WithPacking(p)), want)
			if p != PackingPlain || shape[0] == 128 {
				refused(t, ErrAmbiguousLayout, "comfyui", "a.safetensors", "c.safetensors", WithDType(dtype.F32))
			}
		}
		parts, want = nvfp4Parts(shape[0], shape[1], PackingPlain)
		save(t, "a.safetensors", nil, parts...)
		wantSame(t, "unmarked", valuesOf(t, "a.safetensors", "l.weight", dtype.F32), want)
		// Version 0.1.0 kept the marker of an FP8 input when it wrote NVFP4.
		save(t, "a.safetensors", nil, append(parts, text("l.comfy_quant", `{"format": "float8_e4m3fn"}`))...)
		wantSame(t, "stale", valuesOf(t, "a.safetensors", "l.weight", dtype.F32), want)
	}
}

func TestMarkersGoWithTheScales(t *testing.T) {
	t.Chdir(t.TempDir())
	layer := func(name string) []archive.Item {
		return []archive.Item{
			filled(name+".weight", dtype.F8E4M3FN, 3, 2, 4), filled(name+".weight_scale", dtype.F32, 0.5),
			filled(name+".input_scale", dtype.F32, 1), text(name+".comfy_quant", `{"format": "float8_e4m3fn"}`),
		}
	}
	save(t, "a.safetensors", map[string]string{
		"author": "x", layersKey: `{"format_version":"1.0","layers":{"a":{"format":"float8_e4m3fn"},"b":{"format":"float8_e4m3fn"}}}`,
	}, append(layer("a"), layer("b")...)...)

	converted(t, "a.safetensors", "b.safetensors", WithDType(dtype.BF16), WithSkip("b.weight"))
	if got := namesIn(t, "b.safetensors"); got != "a.weight b.weight b.weight_scale b.input_scale b.comfy_quant" {
		t.Errorf("the tensors are %s", got)
	}
	if got := opened(t, "b.safetensors").File().Metadata()[layersKey]; got != `{"format_version":"1.0","layers":{"b":{"format":"float8_e4m3fn"}}}` {
		t.Errorf("the header has %s", got)
	}
	converted(t, "a.safetensors", "c.safetensors", WithDType(dtype.BF16))
	if names, metadata := namesIn(t, "c.safetensors"), opened(t, "c.safetensors").File().Metadata(); names != "a.weight b.weight" || len(metadata) != 1 {
		t.Errorf("got %s, with %v", names, metadata)
	}

	save(t, "a.safetensors", nil, filled("scaled_fp8", dtype.F8E4M3FN, 0, 2),
		filled("l.weight", dtype.F8E4M3FN, 3, 2, 4), filled("l.scale_weight", dtype.F32, 2), filled("l.scale_input", dtype.F32, 1))
	converted(t, "a.safetensors", "d.safetensors", WithDType(dtype.BF16))
	if got := namesIn(t, "d.safetensors"); got != "l.weight" {
		t.Errorf("the tensors are %s", got)
	}
}

func TestEverySpellingOfScaledFP8(t *testing.T) {
	t.Chdir(t.TempDir())
	const rows, columns = 160, 192
	element := func(r, c int) float64 { return float64((r+3*c)%8 - 3) }
	for _, c := range []struct {
		name          string
		element, dt   dtype.DType
		shape         []int
		height, width int
		config        string
	}{
		{"weight_scale_inv", dtype.F8E4M3FN, dtype.F32, []int{}, rows, columns, ""},
		{"weight_scale_inv", dtype.F8E4M3FN, dtype.BF16, []int{2, 2}, 128, 128, ""},
		{"weight_scale_inv", dtype.F8E4M3FN, dtype.F32, []int{3, 3}, 64, 64, ""},
		{"weight_scale_inv", dtype.F8E4M3FN, dtype.F32, []int{2, 2}, 80, 96, `{"quant_method": "fp8", "weight_block_size": [80, 96]}`},
		{"weight_scale_inv", dtype.F8E4M3FN, dtype.U8, []int{rows, 6}, 1, 32, ""},
		{"weight_scale", dtype.F8E5M2, dtype.F16, []int{1}, rows, columns, ""},
		{"weight_scale", dtype.F8E4M3FNUZ, dtype.F32, []int{rows}, 1, columns, ""},
		{"weight_scale", dtype.I8, dtype.F32, []int{rows, 1}, 1, columns, ""},
		{"scale_weight", dtype.F8E4M3FN, dtype.F32, []int{}, rows, columns, ""},
		{"qscale_weight", dtype.F8E4M3FN, dtype.BF16, []int{}, rows, columns, ""},
		{"scale", dtype.F8E4M3FN, dtype.F8E8M0, []int{2, 2}, 128, 128, ""},
	} {
		across := ceilDiv(columns, c.width)
		scale := func(y, x int) float64 { return math.Ldexp(1, (y*across+x)%9-1) }
		scales := computed(dtype.F32, ceilDiv(rows, c.height), across, scale)
		if c.dt == dtype.U8 {
			scales = tensor.Must(tensor.Must(scales.Cast(dtype.F8E8M0)).Bitcast(dtype.U8))
		}
		put(t, "config.json", "{}")
		if c.config != "" {
			put(t, "config.json", `{"quantization_config": `+c.config+"}")
		}
		save(t, "model.safetensors", nil, archive.NewItem("l.weight", computed(c.element, rows, columns, element)),
			archive.CastItem("l."+c.name, tensor.Must(scales.Reshape(c.shape...)), c.dt))
		want := computed(dtype.BF16, rows, columns, func(y, x int) float64 { return element(y, x) * scale(y/c.height, x/c.width) })
		wantSame(t, fmt.Sprint(c), valuesOf(t, "model.safetensors", "l.weight", dtype.BF16), want)
	}
}

// packWords packs rows of integers as compressed-tensors does: in one stream of bits for each row.
func packWords(rows, columns, width int, at func(r, c int) int) *tensor.Tensor {
	words := make([]uint32, rows*wordsFor(columns, width))
	for i := range rows * columns * width {
		r, bit := i/(columns*width), i%(columns*width)
		words[r*wordsFor(columns, width)+bit/32] |= uint32(at(r, bit/width)>>(bit%width)&1) << (bit % 32)
	}
	return tensor.Must(tensor.FromBlob(dtype.I32, words, rows, -1))
}

// A decoder is asked for whatever boxes the pieces make, so try seeded ones.
func TestAnyBoxOfPackedIntegers(t *testing.T) {
	t.Chdir(t.TempDir())
	const rows, columns, group = 70, 96, 32
	random := rand.New(rand.NewPCG(3, 4))
	for width := 1; width <= 8; width++ {
		for _, isReordered := range []bool{false, true} {
			code := func(r, c int) int { return (r*r + 7*c) % (1 << width) }
			zero := func(g, r int) int { return (r + 3*g) % (1 << width) }
			scale := func(r, g int) float64 { return float64(1+r%5+g) / 8 }
			groups := make([]int32, columns)
			for c := range groups {
				if groups[c] = int32(c / group); isReordered {
					groups[c] = int32(c % 3)
				}
			}
			parts := []archive.Item{
				archive.NewItem("l.weight_packed", packWords(rows, columns, width, code)),
				archive.NewItem("l.weight_scale", computed(dtype.F16, rows, 3, scale)),
				archive.NewItem("l.weight_zero_point", tensor.Must(packWords(3, rows, width, zero).Transpose(0, 1))),
				listed("l.weight_shape", dtype.I64, []int64{rows, columns}, 2),
			}
			if isReordered {
				parts = append(parts, listed("l.weight_g_idx", dtype.I32, groups, columns))
			}
			save(t, "a.safetensors", nil, parts...)
			want := computed(dtype.F32, rows, columns, func(r, c int) float64 {
				return float64(code(r, c)-zero(int(groups[c]), r)) * scale(r, int(groups[c]))
			})
			wantSame(t, fmt.Sprint(width, " bits"), valuesOf(t, "a.safetensors", "l.weight", dtype.F32), want)

			m := opened(t, "a.safetensors")
			source, err := m.source(&m.weights[0], false)
			for range 20 {
				b := box{row: random.IntN(rows), column: random.IntN(columns)}
				b.rows, b.columns = 1+random.IntN(rows-b.row), 1+random.IntN(columns-b.column)
				got := tensor.Must(tensor.Zeros(dtype.F32, b.rows, b.columns))
				if err := errors.Join(err, source.decodeBox(got, b, new(arena))); err != nil {
					t.Fatal(err)
				}
				wantSame(t, fmt.Sprint(width, " bits, ", b), got, tensor.Must(b.of(want)))
			}
			_ = m.Close()
		}
	}
}

func TestADividingScaleIsRoundedOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	// 1/divisor lies just above a tie of BF16, onto which float32 would round it.
	for tie := 257.0; tie < 512; tie += 2 {
		divisor := float64(float32(256 / tie))
		save(t, "a.safetensors", nil, filled("l.weight_packed", dtype.U8, 0x22, 1, 8),
			filled("l.weight_scale", dtype.F8E4M3FN, 1, 1, 1), filled("l.weight_global_scale", dtype.F32, divisor, 1))
		want := (tie - 1) / 256
		if divisor*tie < 256 { // the product is exact
			want = (tie + 1) / 256
		}
		if got, _ := tensor.At[float64](valuesOf(t, "a.safetensors", "l.weight", dtype.BF16), 0, 0); got != want {
			t.Errorf("1/%v is %v, want %v", divisor, got, want)
		}
	}
}

func TestReadRefusesWhatItCannotKnow(t *testing.T) {
	t.Chdir(t.TempDir())
	elements, scale := filled("l.weight", dtype.F8E4M3FN, 448, 4, 4), filled("l.weight_scale", dtype.F32, 1)
	for _, c := range []struct {
		file, config, phrase string
		items                []archive.Item
	}{
		{"model-00001-of-00002.safetensors", "{}", "one shard of several", []archive.Item{elements}},
		{"model.safetensors", `{"quantization_config": {"quant_method": "fp8"}}`, "found no scale", []archive.Item{elements}},
		{"model.safetensors", `{"quantization_config": {"quant_method": "other"}}`, `"other"`, []archive.Item{elements, scale}},
		{"model.safetensors", "{}", "pre_quant_scale", []archive.Item{elements, scale, filled("l.pre_quant_scale", dtype.F32, 1, 4)}},
		{"model.safetensors", "{}", "weight_perm", []archive.Item{elements, scale, filled("l.weight_perm", dtype.I32, 1, 4)}},
		{"model.safetensors", "{}", "do not fit", []archive.Item{elements, filled("l.weight_scale", dtype.F32, 1, 3)}},
		{"model.safetensors", "{}", "rotated", []archive.Item{elements, scale, text("l.comfy_quant", `{"format": "int8_tensorwise", "convrot": true}`)}},
		{"model.safetensors", "{}", `"new"`, []archive.Item{elements, scale, text("l.comfy_quant", `{"format": "new"}`)}},
	} {
		put(t, "config.json", c.config)
		save(t, c.file, nil, c.items...)
		m := opened(t, c.file)
		if _, err := m.Read("l.weight", dtype.F32); !errors.Is(err, ErrUnknownLayout) || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("got %v, want %q", err, c.phrase)
		}
		_ = m.Close()
	}
}

func TestReadLosesNothingInSilence(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, filled("big.weight", dtype.F8E4M3FN, 448, 2, 2), filled("big.weight_scale", dtype.F32, 1000),
		filled("small", dtype.BF16, 0.25, 2, 2), filled("wide", dtype.F32, 1e6, 2))
	m := opened(t, "a.safetensors")
	for _, c := range []struct {
		name  string
		dt    dtype.DType
		cause error
	}{
		{"big.weight", dtype.F16, dtype.ErrRange}, {"wide", dtype.F16, dtype.ErrRange}, {"small", dtype.I8, ErrLossy},
		{"small", dtype.I4, ErrLossy}, {"none", dtype.F16, archive.ErrNotFound}, {"small", dtype.F8E5M2, nil},
	} {
		if _, err := m.Read(c.name, c.dt); !errors.Is(err, c.cause) {
			t.Errorf("%s as %v: got %v, want %v", c.name, c.dt, err, c.cause)
		}
	}
	dst := tensor.Must(tensor.Zeros(dtype.F32, 2, 3))
	if err := m.ReadInto(dst, "big.weight"); !errors.Is(err, tensor.ErrShape) {
		t.Errorf("into another shape: %v", err)
	}
	if err := m.ReadInto(tensor.Must(dst.Narrow(1, 1, 2)), "big.weight"); err != nil {
		t.Fatal(err)
	}
	wantSame(t, "a view", dst, tensor.Must(tensor.FromSlice([]float32{0, 448e3, 448e3, 0, 448e3, 448e3}, 2, 3)))
}
