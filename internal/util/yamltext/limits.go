package yamltext

import (
	"fmt"
	"strings"
)

// The limits admit 10,000 jobs of 20 lines each.
const (
	maxLines = 500_000
	// MaxIndicators bounds the parser's memory, which it allocates before any node can be counted.
	MaxIndicators = 200_000
	// maxWeightedBytes bounds long scalars and many nodes together. Each indicator counts as bytesPerNode.
	maxWeightedBytes = 16 << 20
	// maxExpandedBytes bounds a tree after alias expansion, in which each node and indicator counts as bytesPerNode.
	maxExpandedBytes = 64 << 20
	bytesPerNode     = 48
	// maxMergedKeys bounds nested merge keys, which copy the same entries once per level.
	maxMergedKeys = 1_000_000
)

// countIndicators counts the characters that can start an entry, a comment, an anchor or a document. Each yields at most two nodes.
// Those within scalars count too, since only a parser can tell them apart.
func countIndicators(text string) (count int) {
	for i := range len(text) {
		switch text[i] {
		case ':', ',', '?', '[', '{', '#':
			count++
		case '&':
			if i+1 < len(text) && text[i+1] > ' ' && text[i+1] != '&' {
				count++
			}
		case '-':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' { // YAML has line breaks outside ASCII
				count++
			}
		}
	}
	return count
}

// CheckSize returns the problem that [Decode] or [Parse] has with text because of its size, or nil.
func CheckSize(text string) *Problem {
	const rule = "counted as the characters : , ? [ { #, a - before a space and an & before a name"
	escapeGrowthBytes := strings.Count(text, `\L`) + strings.Count(text, `\P`) // the only escapes that decode to more bytes
	switch count := countIndicators(text); {
	case count > MaxIndicators:
		return &Problem{0, fmt.Sprintf("has more keys, list items and comments than the limit of %d, %s", MaxIndicators, rule)}
	case len(text)+escapeGrowthBytes+count*bytesPerNode > maxWeightedBytes:
		return &Problem{0, fmt.Sprintf("is larger than the limit of %d MiB, with %d bytes added for each of its %d keys, list items and comments",
			maxWeightedBytes>>20, bytesPerNode, count)}
	}
	return checkLineCount(text)
}

// checkTagDirectives rejects %TAG. The parser copies its prefix into each tagged node, and compares each directive with all others.
func checkTagDirectives(text string) *Problem {
	for _, lineBreak := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", "\ufeff"} {
		if index := strings.Index(text, lineBreak+"%TAG"); index >= 0 || strings.HasPrefix(text, "%TAG") {
			return &Problem{1 + strings.Count(text[:index+1], "\n"), "%TAG directives are not supported"}
		}
	}
	return nil
}

func checkLineCount(text string) *Problem {
	if strings.Count(text, "\n") > maxLines {
		return &Problem{0, fmt.Sprintf("has more lines than the limit of %d", maxLines)}
	}
	return nil
}
