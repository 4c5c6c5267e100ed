package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"
)

// escape spells out the characters that a terminal would obey or hide.
func escape(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// display returns text from a file as it is if that is plain, and otherwise in quotes.
func display(s string) string {
	if s == "" || s[0] == '"' || s != strings.TrimSpace(s) || escape(s) != s || !utf8.ValidString(s) {
		return strconv.Quote(s)
	}
	return s
}

// writeJSON also escapes what JSON allows but a terminal obeys, such as C1 controls.
func writeJSON[T any](w io.Writer, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var b strings.Builder
	for _, r := range string(data) {
		if r == '\n' || strconv.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(w, b.String())
	return err
}

// A table aligns rows of cells. Text from a file must go through display first.
type table struct{ *tabwriter.Writer }

// widestCell is wider than any real name. If a column grew to fit a longer
// cell, the output would be that cell's length times the number of rows.
const widestCell = 160

func newTable(w io.Writer, header ...string) *table {
	t := &table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if header != nil {
		t.row(header...)
	}
	return t
}

// row adds a row. One with a very long cell is not aligned, and the alignment starts anew after it.
func (t *table) row(cells ...string) {
	separator := "\t"
	if slices.ContainsFunc(cells[:max(len(cells)-1, 0)], func(cell string) bool { return len(cell) > widestCell }) {
		separator = "  "
	}
	fmt.Fprintln(t, strings.Join(cells, separator))
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func byteSize(n int64) string {
	if n < 1024 {
		return fmt.Sprint(n, " B")
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1023.95; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

func number(x float64) string { return strconv.FormatFloat(x, 'g', 6, 64) }
