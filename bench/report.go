package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A score is a contender's best seconds per call. The zero score stands for no contender.
type score struct {
	name    string
	seconds float64
}

// A result is what one case measured.
type result struct {
	name            string
	elements        int
	ours            float64 // seconds per call
	allocs          int     // ours, per call
	peer, plainCopy score   // the fastest of each
}

// ratio is how many times as fast as the fastest peer we are, or 0 without one.
func (r result) ratio() float64 { return r.peer.seconds / r.ours }

// copyShare is our bytes per second as a share of a plain copy's, or 0 without one.
func (r result) copyShare() float64 { return r.plainCopy.seconds / r.ours }

// rate turns seconds per call into elements, or else calls, per second.
func (r result) rate(seconds float64) float64 { return float64(max(r.elements, 1)) / seconds }

// A report is what one suite measured.
type report struct {
	name, about, tier string
	results           []result
}

// sortWorstFirst orders by ratio. Cases without a peer come last, slowest first.
func (rep report) sortWorstFirst() {
	slices.SortStableFunc(rep.results, func(a, b result) int {
		return cmp.Or(
			cmp.Compare(cmp.Or(a.ratio(), math.Inf(1)), cmp.Or(b.ratio(), math.Inf(1))),
			cmp.Compare(a.rate(a.ours), b.rate(b.ours)))
	})
}

// having returns the results for which the measure exists.
func (rep report) having(measure func(result) float64) []result {
	return slices.DeleteFunc(slices.Clone(rep.results), func(r result) bool { return measure(r) == 0 })
}

// summary gives the geometric mean and the worst of a measure, or "" if no result has it.
func (rep report) summary(what string, measure func(result) float64, format func(float64) string) string {
	results := rep.having(measure)
	if len(results) == 0 {
		return ""
	}
	var logs float64
	for _, r := range results {
		logs += math.Log(measure(r))
	}
	worst := slices.MinFunc(results, func(a, b result) int { return cmp.Compare(measure(a), measure(b)) })
	return fmt.Sprintf("%s: geometric mean %s, worst %s (%s).",
		what, format(math.Exp(logs/float64(len(results)))), format(measure(worst)), worst.name)
}

func (rep report) ratioSummary() string {
	return rep.summary("Against the fastest peer", result.ratio, formatRatio)
}

// A column is left out of a table in which no result has its measure.
type column struct {
	title, align string
	measure      func(result) float64
	cell         func(result) string
}

const alignLeft, alignRight = "---", "--:"

func everyResult(result) float64 { return 1 }

var columns = []column{
	{"Case", alignLeft, everyResult, func(r result) string { return r.name }},
	{"Ratio", alignRight, result.ratio, func(r result) string { return formatRatio(r.ratio()) }},
	{"tensorbuf", alignRight, everyResult, func(r result) string { return formatTime(r.ours) }},
	{"G elements/s", alignRight, func(r result) float64 { return float64(r.elements) },
		func(r result) string { return threeDigits(r.rate(r.ours) / 1e9) }},
	{"Allocations", alignRight, everyResult, func(r result) string { return strconv.Itoa(r.allocs) }},
	{"Fastest peer", alignLeft, result.ratio, func(r result) string { return r.peer.name }},
	{"Its time", alignRight, result.ratio, func(r result) string { return formatTime(r.peer.seconds) }},
	{"Share of a copy", alignRight, result.copyShare, func(r result) string { return formatShare(r.copyShare()) }},
	{"Fastest copy", alignLeft, result.copyShare, func(r result) string { return r.plainCopy.name }},
}

func (rep report) markdown() string {
	lines := make([]string, 2+len(rep.results))
	for _, c := range columns {
		if len(rep.having(c.measure)) == 0 {
			continue
		}
		cells := []string{c.title, c.align}
		for _, r := range rep.results {
			cell := "none"
			if c.measure(r) != 0 {
				cell = c.cell(r)
			}
			cells = append(cells, cell)
		}
		for i, cell := range pad(cells, c.align) {
			lines[i] += "| " + cell + " "
		}
	}
	text := fmt.Sprintf("### %s\n\n%s. Tier: %s.\n\n%s|\n", rep.name, rep.about, rep.tier, strings.Join(lines, "|\n"))
	for _, s := range []string{rep.ratioSummary(), rep.summary("Against a plain copy", result.copyShare, formatShare)} {
		if s != "" {
			text += "\n" + s + "\n"
		}
	}
	return text
}

// pad gives the cells one width, so that the table reads well in a terminal too.
func pad(cells []string, align string) []string {
	width := 0
	for _, cell := range cells {
		width = max(width, len([]rune(cell)))
	}
	if align == alignLeft {
		width = -width
	}
	for i, cell := range cells {
		cells[i] = fmt.Sprintf("%*s", width, cell)
	}
	return cells
}

func formatRatio(x float64) string { return threeDigits(x) + "x" }

func formatShare(x float64) string { return fmt.Sprintf("%.0f%%", 100*x) }

func formatTime(seconds float64) string {
	switch {
	case seconds < 1e-6:
		return threeDigits(seconds*1e9) + " ns"
	case seconds < 1e-3:
		return threeDigits(seconds*1e6) + " µs"
	}
	return threeDigits(seconds*1e3) + " ms"
}

// threeDigits prints three digits, or as many as the whole part has, with no exponent.
func threeDigits(x float64) string {
	decimals := 0
	for limit := 100.0; x < limit && decimals < 2; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}
