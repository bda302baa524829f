package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/shardcron/shardcron/executor/jobsfile"
)

var (
	// placeholderPattern matches Spring's ${name} and the start of ${name:default}.
	placeholderPattern = regexp.MustCompile(`\$\{([A-Za-z_][\w.-]*)[:}]`)
	// canonicalNamePattern matches Spring's canonical form, in which a placeholder matches every spelling of a key.
	canonicalNamePattern = regexp.MustCompile(`^[a-z0-9.-]+$`)

	errExpansionLimit = errors.New("has placeholders that are recursive or exceed the size limit")
)

// expandPlaceholders replaces the Spring placeholders in s by values from config. An undefined one becomes an environment
// variable if inRequest is set, and its default otherwise.
func (c *converter) expandPlaceholders(config *springConfig, s setting, inRequest bool) (string, error) {
	e := placeholderExpander{converter: c, config: config, position: s.position, inRequest: inRequest}
	value, err := e.expandText(s.value, 0)
	if err != nil {
		return s.value, fmt.Errorf("%s %w", s.key(), err)
	}
	return value, nil
}

type placeholderExpander struct {
	*converter
	config    *springConfig
	position  sourcePosition
	inRequest bool
}

func (e placeholderExpander) expandText(rest string, depth int) (string, error) {
	if depth > 0 {
		e.expandedBytes += len(rest)
	}
	if depth > maxDepth || depth > 0 && e.expandedBytes > jobsfile.MaxBytes {
		return "", errExpansionLimit
	}
	var expanded strings.Builder
	for {
		match := placeholderPattern.FindStringSubmatchIndex(rest)
		if match == nil {
			return expanded.String() + rest, nil
		}
		name, after := rest[match[2]:match[3]], rest[match[3]:]
		end := findClosingBrace(after)
		if end < 0 {
			return expanded.String() + rest, nil
		}
		value, err := e.expandPlaceholder(name, after[:end], depth+1)
		if err != nil {
			return "", err
		}
		expanded.WriteString(rest[:match[0]] + value)
		rest = after[end+1:]
	}
}

// expandPlaceholder resolves one placeholder, whose suffix is empty or a colon and the default.
func (e placeholderExpander) expandPlaceholder(name, suffix string, depth int) (string, error) {
	if s, found := e.config.findPlaceholder(name); found {
		return e.expandText(s.value, depth)
	}
	defaultValue, hasDefault := strings.CutPrefix(suffix, ":")
	defaultValue, err := e.expandText(defaultValue, depth)
	switch {
	case err != nil:
		return "", err
	case e.inRequest && !strings.Contains(defaultValue, "}"): // a jobs file's default ends at the first brace
		variable := strings.ToUpper(strings.NewReplacer(".", "_", "-", "").Replace(name))
		e.addNote(e.position, "${%s} now comes from the environment variable %s", name, variable)
		if hasDefault {
			return "${" + variable + ":-" + defaultValue + "}", nil
		}
		return "${" + variable + "}", nil
	case hasDefault:
		e.addNote(e.position, "${%s} is replaced by its default", name)
		return defaultValue, nil
	case e.config.isForXML:
		return "", fmt.Errorf("needs the value of ${%s}; give its file with --properties", name)
	}
	return "", fmt.Errorf("needs the value of ${%s}", name)
}

// findPlaceholder returns the setting that ${name} refers to, and records the reference.
func (config *springConfig) findPlaceholder(name string) (setting, bool) {
	if config.isForXML {
		s, found := config.settingsByID[name]
		return s, found
	}
	id := setting{path: splitKey(name)}.id()
	config.referencedIDs[id] = true
	s, found := config.settingsByID[id]
	return s, found && (s.key() == name || canonicalNamePattern.MatchString(name))
}

// findClosingBrace returns the index of the first unmatched } in text, or -1.
func findClosingBrace(text string) int {
	depth := 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth == 0:
			return i
		case r == '}':
			depth--
		}
	}
	return -1
}
