package main

import (
	"encoding/xml"
	"slices"
	"testing"
)

func exampleReport() report {
	return report{name: "demo", about: "A <demo>", tier: "avx2", results: []result{
		{name: "alone", elements: 1000, ours: 1e-6},
		{name: "ahead", elements: 1000, ours: 250e-9, peer: score{"P", 2e-6}, plainCopy: score{"C", 200e-9}},
		{name: "behind", elements: 1000, ours: 4e-6, allocs: 1, peer: score{"Q", 2e-6}},
	}}
}

func TestMarkdown(t *testing.T) {
	const want = `### demo

A <demo>. Tier: avx2.

| Case   | Ratio | tensorbuf | G elements/s | Allocations | Fastest peer | Its time | Share of a copy | Fastest copy |
| ---    |   --: |       --: |          --: |         --: | ---          |      --: |             --: | ---          |
| behind | 0.50x |   4.00 µs |         0.25 |           1 | Q            |  2.00 µs |            none | none         |
| ahead  | 8.00x |    250 ns |         4.00 |           0 | P            |  2.00 µs |             80% | C            |
| alone  |  none |   1.00 µs |         1.00 |           0 | none         |     none |            none | none         |

Against the fastest peer: geometric mean 2.00x, worst 0.50x (behind).

Against a plain copy: geometric mean 80%, worst 80% (ahead).
`
	rep := exampleReport()
	rep.sortWorstFirst()
	if got := rep.markdown(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestChartBarsAreProportionalToSpeed(t *testing.T) {
	var chart struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(exampleReport().svg()), &chart); err != nil {
		t.Fatal(err)
	}
	var widths []string
	for _, r := range chart.Rects[3:] { // after the background and the legend
		widths = append(widths, r.Width)
	}
	// Speeds of 4, 0.5, 0.25 and 0.5, where the longest bar has 542 pixels.
	if want := []string{"542", "67", "33", "67"}; !slices.Equal(widths, want) {
		t.Errorf("bar widths are %v, want %v", widths, want)
	}
}
