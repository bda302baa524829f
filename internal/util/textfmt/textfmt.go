// Package textfmt truncates, pluralizes and redacts text for messages.
package textfmt

import (
	"fmt"
	"strings"
)

// Abbreviate truncates user input to about 80 bytes for quoting in a message.
func Abbreviate(text string) string { return Truncate(text, 80+len("…"), "…") }

// Pluralize appends "s" to noun unless count is 1.
func Pluralize[N int | int64](count N, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// FormatCount returns a string such as "1 job" or "2 jobs".
func FormatCount[N int | int64](count N, noun string) string {
	return fmt.Sprintf("%d %s", count, Pluralize(count, noun))
}

// Truncate returns text as valid UTF-8 of at most maxBytes. Invalid bytes are dropped. If text is
// longer than maxBytes the result ends with suffix, or is empty if not even suffix fits.
func Truncate(text string, maxBytes int, suffix string) string {
	switch {
	case len(text) <= maxBytes:
		return strings.ToValidUTF8(text, "")
	case len(suffix) > maxBytes:
		return ""
	}
	return strings.ToValidUTF8(text[:maxBytes-len(suffix)], "") + suffix
}

// QuoteShellArg quotes text as one argument of a suggested shell command.
func QuoteShellArg(text string) string {
	if text != "" && !strings.ContainsAny(text, " !\"#$&'()*;<>?[\\]^`{|}~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
