package inputparse

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// FormatSuggestion returns `; did you mean "name"?` for the name nearest to input or, if none is near, the first
// that contains input. It returns "" if there is neither.
func FormatSuggestion(input string, names []string) string {
	input = strings.ToLower(input)
	nearest := FindNearest(input, names, 1+min(utf8.RuneCountInString(input), 12)/3)
	if nearest == "" {
		index := slices.IndexFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), input) })
		if index < 0 || input == "" {
			return ""
		}
		nearest = names[index]
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}

// FindNearest returns the name with the smallest edit distance from input, or "" if every distance exceeds
// maxDistance. Case and separators are ignored.
func FindNearest(input string, names []string, maxDistance int) (nearest string) {
	input = NormalizeName(input)
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(input, NormalizeName(name)); distance <= maxDistance {
			nearest, maxDistance = name, distance-1
		}
	}
	return nearest
}

var separatorRemover = strings.NewReplacer("_", "", "-", "", " ", "")

// NormalizeName maps the camel, kebab and snake case spellings of name to the same string.
func NormalizeName(name string) string { return separatorRemover.Replace(strings.ToLower(name)) }
