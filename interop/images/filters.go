package images

import "math"

// In this file, a conversion around a product keeps the compiler from fusing it with a sum, as it would on some CPUs.

// Filter is a way to resize a picture.
type Filter uint8

// The first four give the levels of Pillow's filters of the same names. All but
// Nearest and OpenCVLinear average over every source pixel when they shrink.
const (
	Bilinear Filter = iota
	Bicubic
	Lanczos
	Nearest
	// OpenCVLinear is cv2.INTER_LINEAR, which blends the four nearest pixels.
	OpenCVLinear
)

const (
	pillowBits = 22 // of fraction in a weight
	openCVBits = 11
)

// A filterBank says how each result along an axis is made from as many neighbors in the source.
type filterBank struct {
	taps int
	// rows has, for each result, the index of its first neighbor and then the weights,
	// as integers or as the bits of float32s. No row starts before the one above it.
	rows []int32
}

func (b *filterBank) len() int        { return len(b.rows) / (b.taps + 1) }
func (b *filterBank) first(i int) int { return int(b.rows[i*(b.taps+1)]) }

func (b *filterBank) weights(i int) []int32 { return b.rows[i*(b.taps+1)+1:][:b.taps] }

// span returns the part of the source that the results from first to stop need.
func (b *filterBank) span(first, stop int) (from, to int) {
	return b.first(first), b.first(stop-1) + b.taps
}

// part copies the filters from first to stop into room, with indices that count from the start of their span.
func (b *filterBank) part(room *[]int32, first, stop int) filterBank {
	*room = append((*room)[:0], b.rows[first*(b.taps+1):stop*(b.taps+1)]...)
	for i := 0; i < len(*room); i += b.taps + 1 {
		(*room)[i] -= int32(b.first(first))
	}
	return filterBank{b.taps, *room}
}

// An axis is resized from one length to another. Only the results from first to stop are wanted.
type axis struct{ from, to, first, stop int }

// bank collects the weights that weigh appends for each result, from the source index that it returns.
// A neighbor past an end of the source gives its weight to that end.
func (a axis) bank(taps int, encode func(float64) int32, weigh func(i int, weights []float64) (int, []float64)) filterBank {
	b := filterBank{taps: min(taps, a.from)}
	b.rows = make([]int32, (a.stop-a.first)*(b.taps+1))
	room, merged := make([]float64, 0, taps), make([]float64, b.taps)
	for i := range a.stop - a.first {
		start, weights := weigh(a.first+i, room)
		first := min(max(start, 0), a.from-b.taps)
		if start != first || len(weights) > b.taps {
			clear(merged)
			for j, w := range weights {
				merged[min(max(start+j, 0), a.from-1)-first] += w
			}
			weights = merged
		}
		row := b.rows[i*(b.taps+1):]
		row[0] = int32(first)
		for j, w := range weights {
			row[1+j] = encode(w)
		}
	}
	return b
}

// picking returns a bank in which each result is one element of the source.
func (a axis) picking(encode func(float64) int32, index func(i int) int) filterBank {
	return a.bank(1, encode, func(i int, weights []float64) (int, []float64) { return index(i), append(weights, 1) })
}

func same(i int) int { return i }

func pillowWeight(w float64) int32 { return int32(float64(w*(1<<pillowBits)) + math.Copysign(0.5, w)) }
func openCVWeight(w float64) int32 { return int32(math.RoundToEven(w * (1 << openCVBits))) }
func floatWeight(w float64) int32  { return int32(math.Float32bits(float32(w))) }

// forPixels returns the integer weights of a filter.
func (a axis) forPixels(f Filter) filterBank {
	scale := float64(a.from) / float64(a.to)
	switch {
	case f == OpenCVLinear:
		return a.bank(2, openCVWeight, func(i int, weights []float64) (int, []float64) {
			first, left, right := a.openCV(i)
			return first, append(weights, left, right)
		})
	case a.from == a.to:
		return a.picking(pillowWeight, same)
	case f == Nearest:
		// Pillow adds up its steps, and their rounding decides ties.
		at, steps := float64(scale*0.5), 0
		return a.picking(pillowWeight, func(i int) int {
			for ; steps < i; steps++ {
				at += scale
			}
			return int(at)
		})
	}
	return a.averaging(f, scale, pillowWeight)
}

// openCV returns the first of the two neighbors of result i, which may be past an end, and their weights.
func (a axis) openCV(i int) (first int, before, after float64) {
	scale := 1 / (float64(a.to) / float64(a.from))
	at := float32(float64((float64(i)+0.5)*scale) - 0.5)
	whole := float32(math.Floor(float64(at)))
	return int(whole), float64(1 - (at - whole)), float64(at - whole)
}

// curves has the radius and the shape of each filter that averages.
var curves = [...]struct {
	radius float64
	at     func(distance float64) float64
}{
	Bilinear: {1, func(x float64) float64 { return max(1-x, 0) }},
	Bicubic:  {2, func(x float64) float64 { return cubic(-0.5, x) }},
	Lanczos:  {3, lanczos},
}

// averaging widens a filter's curve by as much as the axis shrinks, and scales each result's weights to add up to 1.
func (a axis) averaging(f Filter, scale float64, encode func(float64) int32) filterBank {
	curve, stretch := curves[f], max(scale, 1)
	radius, narrow := float64(curve.radius*stretch), 1/stretch
	window := func(i int) (center float64, first, stop int) {
		center = float64((float64(i) + 0.5) * scale)
		return center, max(int(center-radius+0.5), 0), min(int(center+radius+0.5), a.from)
	}
	taps := 1
	for i := a.first; i < a.stop; i++ {
		_, first, stop := window(i)
		taps = max(taps, stop-first)
	}
	return a.bank(taps, encode, func(i int, weights []float64) (int, []float64) {
		center, first, stop := window(i)
		total := 0.0
		for j := first; j < stop; j++ {
			w := curve.at(math.Abs((float64(j) - center + 0.5) * narrow))
			weights, total = append(weights, w), total+w
		}
		for j := range weights {
			weights[j] /= total
		}
		return first, weights
	})
}

// cubic is Keys' kernel, whose slope at distance 1 is a.
func cubic(a, x float64) float64 {
	switch {
	case x < 1:
		return float64((float64((a+2)*x)-(a+3))*x*x) + 1
	case x < 2:
		return float64((float64((float64((x-5)*x)+8)*x) - 4) * a)
	}
	return 0
}

func lanczos(x float64) float64 {
	switch {
	case x == 0:
		return 1
	case x >= 3:
		return 0
	}
	sinc := func(x float64) float64 { return math.Sin(x*math.Pi) / (x * math.Pi) }
	return sinc(x) * sinc(x/3)
}
