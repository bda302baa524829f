package textfmt

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// EscapeInvalidUTF8 replaces each byte of text that is not valid UTF-8 by an escape such as \xbf.
func EscapeInvalidUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}
