package importer

import (
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// literalString is encoded with ${ escaped, so that the jobs file does not substitute a variable.
type literalString string

func (s literalString) MarshalYAML() (any, error) {
	return newScalarNode(escapeVariables(string(s)), 0), nil
}

// templateString is text in which the jobs file substitutes variables. Its literal parts are already escaped.
type templateString string

func (s templateString) MarshalYAML() (any, error) { return newScalarNode(string(s), 0), nil }

func escapeVariables(s string) string { return strings.ReplaceAll(s, "${", "$${") }

// quotedString is always double-quoted, so that it stays valid YAML if a user changes its first character to * or @.
type quotedString string

func (q quotedString) MarshalYAML() (any, error) {
	return newScalarNode(string(q), yaml.DoubleQuotedStyle), nil
}

// unquotedScalar is an unvalidated number.
type unquotedScalar string

func (s unquotedScalar) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(s)}, nil
}

// scriptSpec is a shell line or a list of arguments.
type scriptSpec struct {
	Line string
	Args []string
}

func (s scriptSpec) MarshalYAML() (any, error) {
	if len(s.Args) == 0 {
		node := newScalarNode(s.Line, 0)
		// A script of several lines is readable as a block, unless white space at either end needs the block's indicators.
		lines := strings.Split(s.Line, "\n")
		if len(lines) > 1 && s.Line == strings.TrimSpace(s.Line) && !strings.ContainsFunc(strings.Join(lines, ""), isNonPrintable) {
			node.Style = yaml.LiteralStyle
		}
		return node, nil
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, arg := range s.Args {
		list.Content = append(list.Content, newScalarNode(arg, 0))
	}
	return list, nil
}

func newScalarNode(value string, style yaml.Style) *yaml.Node {
	if strings.ContainsFunc(value, isNonPrintable) {
		style = yaml.DoubleQuotedStyle // keeps the value on one line, which a # can comment out
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Style: style}
}

func isNonPrintable(r rune) bool { return !unicode.IsPrint(r) }

// replaceNonPrintable replaces non-printable runes by spaces, so that a line break cannot end a comment.
func replaceNonPrintable(text string) string {
	return strings.Map(func(r rune) rune {
		if isNonPrintable(r) {
			return ' '
		}
		return r
	}, text)
}

// formatDuration omits the zero minutes and seconds that time.Duration.String ends in.
func formatDuration(duration time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(duration.String())
}
