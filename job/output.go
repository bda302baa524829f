package job

import (
	"strings"
	"unicode/utf8"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// OutputTail is the end of an attempt's output.
type OutputTail struct {
	// Text is valid UTF-8 of at most [MaxOutputBytes].
	Text string
	// Offset counts the characters that were cut before Text. Unlike a byte count, it stays valid when a reader replaces characters.
	Offset int64
}

// NewOutputTail returns the tail of text, in which each byte that is not valid UTF-8 is an escape such as \xbf.
func NewOutputTail(text string) OutputTail {
	text = textfmt.EscapeInvalidUTF8(text)
	start := max(0, len(text)-MaxOutputBytes)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return OutputTail{strings.Clone(text[start:]), int64(utf8.RuneCountInString(text[:start]))}
}

// Append returns the tail of t followed by next.
func (t OutputTail) Append(next OutputTail) OutputTail {
	if next.Offset > 0 {
		return OutputTail{next.Text, t.Offset + int64(utf8.RuneCountInString(t.Text)) + next.Offset}
	}
	joined := NewOutputTail(t.Text + next.Text)
	joined.Offset += t.Offset
	return joined
}

// SetOutput replaces the attempt's output, which goes to listeners and the history, about once a second while the handler runs.
// The last [MaxOutputBytes] are kept. It is not stored in etcd.
func (r Run) SetOutput(text string) {
	if r.control != nil {
		r.control.SetOutput(NewOutputTail(text))
	}
}

// AppendOutput adds text to the attempt's output; see [Run.SetOutput]. It does no I/O, so it may be called for each line.
func (r Run) AppendOutput(text string) {
	if r.control != nil {
		r.control.AppendOutput(NewOutputTail(text))
	}
}
