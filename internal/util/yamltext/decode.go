// Package yamltext decodes configuration files to text, and parses YAML into a tree of bounded size whose aliases and merge
// keys are resolved.
package yamltext

import (
	"strings"
	"unicode/utf8"

	"github.com/shardcron/shardcron/internal/util/inputparse"
)

// Problem is an error at one line of a file. Line 0 means the whole file.
type Problem struct {
	Line    int
	Message string
}

// Decode converts data with [inputparse.DecodeText] and normalizes line endings to \n. It rejects NUL, invalid UTF-8 and
// more than maxLines lines.
func Decode(data []byte) (string, *Problem) {
	decoded, err := inputparse.DecodeText(data)
	if err != nil {
		return "", &Problem{1, err.Error()}
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(decoded), "\r\n", "\n"), "\r", "\n")
	if index := strings.IndexAny(text, "\x00"+string(utf8.RuneError)); index >= 0 {
		return "", &Problem{1 + strings.Count(text[:index], "\n"), "this is not UTF-8 text; save the file as UTF-8"}
	}
	return text, checkLineCount(text)
}
