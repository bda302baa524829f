package yamltext

import (
	"regexp"
	"strconv"
	"strings"
)

var linePrefixPattern = regexp.MustCompile(`^line (\d+): (.*)`)

// syntaxHints match the most common causes of an invalid YAML line.
var syntaxHints = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("^```"), "remove the ``` lines"},
	{regexp.MustCompile(`^ *[\t\x{a0}\x{3000}]`), "indent with plain spaces, not tabs"},
	{regexp.MustCompile(`^[ -]*[\w.-]+(：|:[^ ]|:?[\x{a0}\x{3000}])`), "a key needs a plain colon and a plain space after it"},
	{regexp.MustCompile(`^[ -]*[\w.-]+: +(\*[ /]|[@%\x60]|[^\s"'\[{|>#][^#]*: |[\[{][^"']*\$\{)`), "put the value in quotes"},
	{regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f]`), "remove the invisible character"},
}

// newSyntaxError adds to the parser's err a line number and, if one matches, a syntax hint.
func newSyntaxError(err error, text string) *Problem {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	lines := strings.Split(text, "\n")
	// The parser gives no line number for line 1, or for an error found outside its scanner.
	line, lastLine := 1, len(lines)
	if match := linePrefixPattern.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message, lastLine = match[2], min(lastLine, line+1)
	} else if _, anchor, found := strings.Cut(message, "unknown anchor '"); found {
		anchor, _, _ = strings.Cut(anchor, "'")
		line += strings.Count(text[:max(0, strings.Index(text, "*"+anchor))], "\n")
		lastLine = line
	}
	// The reported line number may be off by one.
	for candidateLine := max(1, line-1); candidateLine <= lastLine; candidateLine++ {
		for _, hint := range syntaxHints {
			if hint.pattern.MatchString(lines[candidateLine-1]) {
				return &Problem{candidateLine, "not valid YAML: " + message + "; " + hint.advice}
			}
		}
	}
	return &Problem{line, "not valid YAML: " + message}
}
