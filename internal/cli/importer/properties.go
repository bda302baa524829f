package importer

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
)

const propertyWhitespace = " \t\f"

var (
	documentSeparatorPattern = regexp.MustCompile(`^[#!]---\s*$`)
	// surrogatePairPattern matches a surrogate pair written as two \u escapes. It also matches \\, to skip it.
	surrogatePairPattern = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
)

// readProperties returns the settings of each document. The properties library supports neither line numbers nor Spring's
// document separators, so it is called with one entry at a time.
func (c *converter) readProperties(file, source string) (documents [][]setting, err error) {
	lines, err := splitLines(file, source)
	if err != nil {
		return nil, err
	}
	var current []setting
	for i := 0; i < len(lines); i++ {
		position := sourcePosition{file, i + 1}
		isAdjacentToComment := i > 0 && isComment(lines[i-1]) || i+1 < len(lines) && isComment(lines[i+1])
		switch {
		case documentSeparatorPattern.MatchString(lines[i]) && isAdjacentToComment:
			c.addNote(position, "as in Spring Boot, %s starts no document here, since a comment is next to it", lines[i][:4])
		case documentSeparatorPattern.MatchString(lines[i]):
			documents = append(documents, deduplicateKeys(current))
			current = nil
		case !isComment(lines[i]) && strings.Trim(lines[i], propertyWhitespace) != "":
			firstIndex := i
			for endsInEscape(lines[i]) && i+1 < len(lines) {
				i++
			}
			s, err := readEntry(strings.Join(lines[firstIndex:i+1], "\n"), position)
			if err != nil {
				return nil, err
			}
			current = append(current, s)
		}
	}
	return append(documents, deduplicateKeys(current)), nil
}

func isComment(line string) bool {
	line = strings.TrimLeft(line, propertyWhitespace)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!")
}

func endsInEscape(text string) bool { return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 }

func readEntry(entry string, position sourcePosition) (setting, error) {
	if len(entry) > maxValueBytes {
		return setting{}, position.errorf("the property is longer than the limit of %d KiB", maxValueBytes>>10)
	}
	// Trailing white space is invisible, so it is kept only if it is escaped.
	if trimmed := strings.TrimRight(entry, propertyWhitespace); !endsInEscape(trimmed) {
		entry = trimmed
	}
	// Placeholders are Spring's, and are resolved once the profiles are known.
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(surrogatePairPattern.ReplaceAllStringFunc(entry, decodeSurrogatePair) + "\n"))
	if err != nil || parsed.Len() != 1 {
		return setting{}, position.errorf(`not a valid property: it needs a key, and four hex digits after each \u; write \\ for a backslash`)
	}
	key := parsed.Keys()[0]
	value, _ := parsed.Get(key)
	return setting{splitKey(strings.TrimSuffix(key, "[]")), value, position}, nil
}

// decodeSurrogatePair decodes a match of surrogatePairPattern, whose halves the library would each replace by U+FFFD.
func decodeSurrogatePair(match string) string {
	if match == `\\` {
		return match
	}
	high, _ := strconv.ParseInt(match[2:6], 16, 32)
	low, _ := strconv.ParseInt(match[8:], 16, 32)
	return string(utf16.DecodeRune(rune(high), rune(low)))
}

// deduplicateKeys keeps the last value of each key, as java.util.Properties does.
func deduplicateKeys(settings []setting) (unique []setting) {
	for _, duplicates := range groupBy(settings, setting.key) {
		unique = append(unique, duplicates[len(duplicates)-1])
	}
	return unique
}
