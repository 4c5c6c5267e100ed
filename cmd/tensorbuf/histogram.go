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

func newHistogram(values sequence, whole bool, low, high float64) (histogram, error) {
	edges := binEdges(low, high, whole)
	h := histogram{edges, make([]int, len(edges))}
	return h, values.each(func(t *tensor.Tensor) error { return h.add(t, high) })
}

func (h histogram) add(t *tensor.Tensor, high float64) error {
	scratch := make([]float64, min(t.Len(), pieceElements))
	all, low := cut(t), h.edges[0]
	binsPerUnit := float64(len(h.edges)) / (high - low)
	for i := range all.Count() {
		piece := all.at(i)
		values := scratch[:piece.Len()]
		if err := tensor.CopyToSlice(values, piece); err != nil {
			return err
		}
		for _, x := range values {
			if x >= low && x <= high {
				h.counts[binOf(h.edges, x, int((x-low)*binsPerUnit))]++
			}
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

func (h histogram) print(t table) {
	t.row("FROM", "COUNT", "HISTOGRAM")
	tallest := float64(slices.Max(h.counts))
	for i, n := range h.counts {
		eighths := int(math.Ceil(float64(n) / tallest * histogramWidth * 8))
		bar := strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
		t.row(number(h.edges[i]), strconv.Itoa(n), bar)
	}
}
