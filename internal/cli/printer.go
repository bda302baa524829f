package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// printer writes text with terminal control characters escaped. It records a write error in writeErr instead of returning it.
type printer struct {
	writer io.Writer
	// width is the terminal's column count, or 0 if writer is not a terminal.
	width        int
	useColor     bool
	hasTruncated bool

	mu       sync.Mutex
	writeErr error
}

func newPrinter(w io.Writer) *printer {
	p := &printer{writer: w, width: getTerminalWidth(w)}
	terminal := os.Getenv("TERM")
	p.useColor = p.width > 0 && os.Getenv("NO_COLOR") == "" && terminal != "" && terminal != "dumb"
	return p
}

func getTerminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		width, _, _ := term.GetSize(int(file.Fd()))
		return cmp.Or(width, 80) // a pseudo-terminal may report a size of 0
	}
	return 0
}

func (p *printer) isTerminalClosed() bool { return p.width > 0 && getTerminalWidth(p.writer) == 0 }

// writeRaw writes text that is already escaped.
func (p *printer) writeRaw(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := io.WriteString(p.writer, text); err != nil {
		p.writeErr = err
	}
}

// printLinef writes exactly one line: newlines in args are escaped.
func (p *printer) printLinef(format string, args ...any) {
	p.writeRaw(escapeControls(fmt.Sprintf(format, args...)) + "\n")
}

func (p *printer) printBlankLine() { p.writeRaw("\n") }

func (p *printer) printHeading(title string) { p.writeRaw("\n" + p.applyStyle(bold, title+":") + "\n") }

func (p *printer) printBlock(indent, text string) { p.writeRaw(indentLines(indent, text)) }

func indentLines(indent, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(indent + escapeControls(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
	return b.String()
}

// wrapText splits text into lines that fit the terminal after margin columns.
func (p *printer) wrapText(text string, margin int) (lines []string) {
	if p.width == 0 {
		return []string{text}
	}
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && margin+uniseg.StringWidth(lines[last]+" "+word) < p.width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func (p *printer) printJSON(value any) error {
	encoder := json.NewEncoder(jsonEscaper{p.writer})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// isTerminalControl reports whether r could move the cursor, start an escape sequence or reorder text.
func isTerminalControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escapeControls replaces each terminal control character in text with its Go escape sequence.
func escapeControls(text string) string {
	quote := func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }
	return replaceRunes(strings.ToValidUTF8(text, "\uFFFD"), isTerminalControl, quote)
}

// replaceRunes replaces each rune of text that matches, and each invalid byte with U+FFFD.
func replaceRunes(text string, matches func(rune) bool, replace func(rune) string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, matches) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if matches(r) {
			b.WriteString(replace(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// jsonEscaper escapes the terminal control characters that JSON permits in strings. Each Write must be a complete value.
type jsonEscaper struct{ writer io.Writer }

func (j jsonEscaper) Write(value []byte) (int, error) {
	// The encoder has escaped the C0 controls in strings; those that remain are white space between tokens.
	needsEscape := func(r rune) bool { return r > '~' && isTerminalControl(r) }
	escaped := replaceRunes(string(value), needsEscape, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
	if _, err := io.WriteString(j.writer, escaped); err != nil {
		return 0, err
	}
	return len(value), nil
}
