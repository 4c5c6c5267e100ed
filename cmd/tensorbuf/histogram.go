package main

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// A histogram counts the finite values from each edge up to the next.
type histogram struct {
	edges  []float64 // ascending, from the least value
	counts []int
	high   float64
}

const histogramBins, histogramWidth = 16, 40

// binEdges gives integers bins of one whole width, so that a comb does not appear.
func binEdges(low, high float64, whole bool) []float64 {
	edges := []float64{low}
	for i := 1.0; i < histogramBins; i++ {
		// Weighting the ends cannot overflow, as high-low can.
		edge := low*(1-i/histogramBins) + high*(i/histogramBins)
		if whole {
			edge = low + i*math.Ceil((high-low+1)/histogramBins)
		}
		if edge > edges[len(edges)-1] && edge <= high {
			edges = append(edges, edge)
		}
	}
	return edges
}

func newHistogram(whole bool, low, high float64) histogram {
	edges := binEdges(low, high, whole)
	return histogram{edges, make([]int, len(edges)), high}
}

// add counts the values of t, and of complex numbers both parts.
func (h histogram) add(t *tensor.Tensor) error {
	if t.DType().IsComplex() {
		pairs, err := t.Unsqueeze(-1)
		if err != nil {
			return err
		}
		if t, err = pairs.Bitcast(t.DType().Real()); err != nil {
			return err
		}
	}
	low, high := h.edges[0], h.high
	binsPerUnit := float64(len(h.edges)) / (high - low)
	for x, err := range tensor.Values[float64](t) {
		if err != nil {
			return err
		}
		if x >= low && x <= high {
			h.counts[binOf(h.edges, x, int((x-low)*binsPerUnit))]++
		}
	}
	return nil
}

// binOf corrects a guess, which may be any number, and is nearly always right.
func binOf(edges []float64, x float64, guess int) int {
	bin := min(max(guess, 0), len(edges)-1)
	for x < edges[bin] {
		bin--
	}
	for bin+1 < len(edges) && x >= edges[bin+1] {
		bin++
	}
	return bin
}

func (h histogram) print(t *table) {
	t.row("FROM", "COUNT", "HISTOGRAM")
	tallest := float64(slices.Max(h.counts))
	for i, n := range h.counts {
		eighths := int(math.Ceil(float64(n) / tallest * histogramWidth * 8))
		bar := strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
		t.row(number(h.edges[i]), strconv.Itoa(n), bar)
	}
}
