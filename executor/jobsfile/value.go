package jobsfile

import (
	"encoding"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/internal/util/yamltext"
)

// value is a YAML node, with the key and line to report its problems at.
type value struct {
	node *yaml.Node
	key  string
	line int
}

// fieldParsers maps each valid key of a mapping to the function that parses its value.
type fieldParsers map[string]func(value)

// bindValue saves a value for later, because parsing it depends on sibling keys.
func bindValue(target **value) func(value) { return func(v value) { *target = &v } }

func (p *parser) bindString(target *string) func(value) {
	return func(v value) { *target = p.parseStoredString(v) }
}

// parseMapping returns the entries of v, or false if v is not a mapping.
func (p *parser) parseMapping(v value) ([]value, bool) {
	if v.node.Kind != yaml.MappingNode {
		p.addProblem(v.line, `%s: needs lines of "key: value", with a space after each colon`, v.key)
		return nil, false
	}
	entries := make([]value, 0, len(v.node.Content)/2)
	firstLines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		if p.hasTooManyProblems() {
			return nil, false
		}
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			p.addProblem(key.Line, "%s: a key must be plain text; put text that has braces in quotes", v.key)
		} else if first, isDuplicate := firstLines[key.Value]; isDuplicate {
			p.addProblem(key.Line, "%s: is given twice, first on line %d", textfmt.Abbreviate(key.Value), first)
		} else {
			firstLines[key.Value] = key.Line
			entries = append(entries, value{pair[1], key.Value, key.Line})
		}
	}
	return entries, true
}

// parseFields calls parsers for each entry of the mapping v. A key with a null value is treated as absent.
func (p *parser) parseFields(v value, parsers fieldParsers) bool {
	entries, ok := p.parseMapping(v)
	for _, entry := range entries {
		if p.hasTooManyProblems() {
			return false
		}
		if parse, found := parsers[entry.key]; !found {
			p.addUnknownName(entry.line, "key", entry.key, parsers)
		} else if !yamltext.IsNull(entry.node) {
			parse(entry)
		}
	}
	return ok
}

func (p *parser) parseList(v value) iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		if v.node.Kind != yaml.SequenceNode {
			p.addProblem(v.line, `%s: needs a list, each item of which starts with "- "`, v.key)
			return
		}
		for i, node := range v.node.Content {
			if p.hasTooManyProblems() || !yield(i, value{node, v.key, node.Line}) {
				return
			}
		}
	}
}

// parseString returns a scalar's source text, so that 007, 1.10 and no are not converted to other types.
func (p *parser) parseString(v value) string {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		p.addProblem(v.line, "%s: needs one value; put text that starts with [ or { in quotes", v.key)
	case v.node.Style&yaml.TaggedStyle != 0 && v.node.Tag != "!!str", p.hasNonSpecificTag(v.node):
		p.addProblem(v.line, "%s: put text that starts with ! in quotes", v.key)
	}
	return v.node.Value
}

// hasNonSpecificTag detects the leading ! of a shell line such as "! grep x y", which YAML silently drops as a tag.
func (p *parser) hasNonSpecificTag(node *yaml.Node) bool {
	if node.Style != 0 || node.Line < 1 || node.Line > len(p.lines) || len(p.lines[node.Line-1]) > 4096 {
		return false
	}
	if !strings.Contains(p.lines[node.Line-1], "!") {
		return false
	}
	line := []rune(p.lines[node.Line-1])
	return node.Column >= 1 && node.Column <= len(line) && line[node.Column-1] == '!'
}

func (p *parser) parseStringMap(v value, parse func(value) string) map[string]string {
	entries, _ := p.parseMapping(v)
	values := make(map[string]string, len(entries))
	for _, entry := range entries {
		values[entry.key] = parse(entry)
	}
	return values
}

// parseScalar parses a scalar with parse, whose error is reported after the key and the value.
func (p *parser) parseScalar[T any](v value, parse func(string) (T, error)) (result T) {
	previousErrorCount := p.errorCount
	text := p.parseStoredString(v)
	if p.errorCount > previousErrorCount {
		return result
	}
	result, err := parse(strings.TrimSpace(text))
	if err != nil {
		p.addProblem(v.line, "%s %q: %v", v.key, textfmt.Abbreviate(text), err)
	}
	return result
}

// parseInt rejects a value below minimum, which is 1 for the fields where job.Job treats 0 as the default.
func (p *parser) parseInt(v value, minimum int64) int {
	return p.parseScalar(v, func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < minimum {
			return 0, fmt.Errorf("must be an integer of at least %d", minimum)
		}
		return int(n), nil
	})
}

// parseBool accepts only the booleans of YAML 1.2, in any case: yes and on are text.
func parseBool(text string) (bool, error) {
	isTrue := strings.EqualFold(text, "true")
	if !isTrue && !strings.EqualFold(text, "false") {
		return false, errors.New("must be true or false")
	}
	return isTrue, nil
}

func (p *parser) parseEnum(v value, target encoding.TextUnmarshaler) {
	if err := target.UnmarshalText([]byte(strings.ReplaceAll(textfmt.Abbreviate(p.parseString(v)), "_", "-"))); err != nil {
		p.addProblem(v.line, "%s: %v", v.key, err)
	}
}

// parseStrings parses a list, or a scalar as a list of one item.
func (p *parser) parseStrings(v value) (values []string) {
	if v.node.Kind == yaml.ScalarNode {
		return []string{p.parseStoredString(v)}
	}
	for _, item := range p.parseList(v) {
		values = append(values, p.parseStoredString(item))
	}
	return values
}
