package history

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/shardcron/shardcron/job"
)

// The output column holds [Record.OutputOffset] as a first line, since a new column would need a format that older nodes refuse.
var offsetLinePattern = regexp.MustCompile(`^\[(\d{1,18}) earlier characters were cut\]\n`)

// encodeOutput also adds the offset line to a text that starts with one, so that decodeOutput is its exact inverse.
func encodeOutput(text string, offset int64) string {
	// A replacement character takes 3 bytes, so this limit never truncates the tail of the output.
	text = sanitizeText(text, 3*job.MaxOutputBytes)
	if offset == 0 && (text == "" || !offsetLinePattern.MatchString(text)) {
		return text
	}
	return fmt.Sprintf("[%d earlier characters were cut]\n%s", offset, text)
}

func decodeOutput(stored string) (text string, offset int64) {
	match := offsetLinePattern.FindStringSubmatch(stored)
	if match == nil {
		return stored, 0
	}
	offset, _ = strconv.ParseInt(match[1], 10, 64) // 18 digits fit
	return stored[len(match[0]):], offset
}
