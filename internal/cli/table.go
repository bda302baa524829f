package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	columnPadding = 2
	// minLastColumnWidth keeps the last column readable when the others fill the terminal.
	minLastColumnWidth = 24
)

// table aligns cells by display width. text/tabwriter counts runes, which misaligns double-width characters.
type table struct {
	header []string
	rows   [][]string
}

func newTable(header ...string) *table { return &table{header: header} }

func (t *table) addRow(cells ...any) {
	t.rows = append(t.rows, mapToStrings(cells, func(cell any) string { return escapeControls(fmt.Sprint(cell)) }))
}

// addField adds a label and value to a headerless table, unless value is empty.
func (t *table) addField(label, value string) {
	if value != "" {
		t.addRow(label+":", value)
	}
}

// printTable omits empty columns. On a terminal it truncates the last column of a table with a header.
func (p *printer) printTable(t *table) {
	if len(t.rows) == 0 {
		return
	}
	widths, lastIndex := t.measureColumns()
	var b strings.Builder
	writeRow := func(row []string, getCellStyle func(column int, cell string) string) {
		usedWidth := 0
		for i, cell := range row[:lastIndex+1] {
			if widths[i] == 0 {
				continue
			}
			cell = cmp.Or(cell, "-")
			if i == lastIndex && p.width > 0 && t.header != nil {
				truncated := truncateToWidth(cell, max(minLastColumnWidth, p.width-usedWidth))
				p.hasTruncated = p.hasTruncated || truncated != cell
				cell = truncated
			}
			b.WriteString(p.applyStyle(getCellStyle(i, cell), cell))
			if i < lastIndex {
				b.WriteString(strings.Repeat(" ", widths[i]+columnPadding-uniseg.StringWidth(cell)))
				usedWidth += widths[i] + columnPadding
			}
		}
		b.WriteByte('\n')
	}
	if t.header != nil {
		writeRow(t.header, func(int, string) string { return bold })
	}
	for _, row := range t.rows {
		writeRow(row, t.getCellStyle)
	}
	p.writeRaw(b.String())
}

// printSection prints t under title, unless t has no rows.
func (p *printer) printSection(title string, t *table) {
	if len(t.rows) > 0 {
		p.printHeading(title)
		p.printTable(t)
	}
}

// measureColumns returns each column's width, 0 for an empty column, and the index of the last non-empty one.
func (t *table) measureColumns() (widths []int, lastIndex int) {
	widths = make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	for i := range widths {
		if widths[i] > 0 {
			lastIndex = i
			if t.header != nil {
				widths[i] = max(widths[i], len(t.header[i]))
			}
		}
	}
	return widths, lastIndex
}

// ANSI SGR parameters.
const bold, red, green, yellow = "1", "31", "32", "33"

func (t *table) getCellStyle(column int, cell string) string {
	if t.header == nil || t.header[column] != "STATE" && t.header[column] != "OUTCOME" {
		return ""
	}
	return getStateStyle(cell)
}

func getStateStyle(state string) string {
	switch state {
	case "ok", "succeeded", "active", "stopped":
		return green
	case "failing", "failed", "overdue", "abandoned", "lost", "no_node", "damaged", "fault", "quarantined", "stuck", "incomplete", "past_deadline", "no_upstream":
		return red
	case "running", "pending", "on_request", "finished", "-":
		return ""
	}
	return yellow
}

func (p *printer) applyStyle(style, text string) string {
	if !p.useColor || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// truncateToWidth truncates text to a display width, at a grapheme boundary.
func truncateToWidth(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	end := 0
	for graphemes := uniseg.NewGraphemes(text); graphemes.Next(); {
		width -= graphemes.Width()
		if width < 1 {
			break
		}
		_, end = graphemes.Positions()
	}
	return text[:end] + "…"
}
