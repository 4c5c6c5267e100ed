package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart paints its own background, so it is readable on a page whose
// theme differs from the one that the browser reports.
const chartStyle = `<style>
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .ours { fill: #0969da } .peer { fill: #9aa4af }
.title { font-size: 14px; font-weight: 600 } .ratio { font-weight: 600 }
.note { font-size: 11px; fill: #59636e } .end { text-anchor: end }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9ea7b3 }
  .page { fill: #0d1117 } .ours { fill: #4493f8 } .peer { fill: #656c76 }
}
</style>
`

// The chart's measures, in pixels.
const (
	chartWidth  = 820
	chartMargin = 16
	chartHeader = 88
	rowHeight   = 36
	barHeight   = 13
	letterWidth = 7   // generous, for the 12-pixel font
	labelRoom   = 210 // right of the longest bar: its label and the ratio
)

// svg draws each case as two bars of speed: ours, and the fastest peer's.
func (rep report) svg() string {
	results := rep.having(result.ratio)
	unit, perUnit := "Millions of calls a second", 1e6
	if !slices.ContainsFunc(results, func(r result) bool { return r.elements == 0 }) {
		unit, perUnit = "Billions of elements a second", 1e9
	}
	var topRate float64
	left := 0
	for _, r := range results {
		topRate = max(topRate, r.rate(min(r.ours, r.peer.seconds)))
		left = max(left, chartMargin+letterWidth*len(r.name)+10)
	}
	height := chartHeader + rowHeight*len(results) + chartMargin/2

	var b strings.Builder
	text := func(class string, x, y int, s string) {
		fmt.Fprintf(&b, "<text class=%q x=\"%d\" y=\"%d\">%s</text>\n", class, x, y, html.EscapeString(s))
	}
	bar := func(class string, x, y, width int, label string) {
		fmt.Fprintf(&b, "<rect class=%q x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\"/>\n", class, x, y, width, barHeight)
		text("note", x+width+6, y+barHeight-2, label)
	}
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">`, chartWidth, height)
	fmt.Fprintf(&b, "\n<title>%s</title>\n%s", html.EscapeString(rep.about), chartStyle)
	b.WriteString(`<rect class="page" width="100%" height="100%" rx="8"/>` + "\n")
	text("title", chartMargin, 26, rep.about)
	text("note", chartMargin, 45, fmt.Sprintf("%s; longer is better. Tier: %s. %s", unit, rep.tier, rep.ratioSummary()))
	bar("ours", left, 60, barHeight, "tensorbuf")
	bar("peer", left+100, 60, barHeight, "fastest peer")
	text("note end", chartWidth-chartMargin, 71, "ratio")
	for i, r := range results {
		y := chartHeader + rowHeight*i
		speedBar := func(class string, y int, seconds float64, who string) {
			width := int(r.rate(seconds) / topRate * float64(chartWidth-left-labelRoom))
			bar(class, left, y, max(width, 1), threeDigits(r.rate(seconds)/perUnit)+who)
		}
		text("end", left-10, y+barHeight+5, r.name)
		speedBar("ours", y, r.ours, "")
		speedBar("peer", y+barHeight+1, r.peer.seconds, " "+r.peer.name)
		text("ratio end", chartWidth-chartMargin, y+barHeight+5, formatRatio(r.ratio()))
	}
	return b.String() + "</svg>\n"
}
