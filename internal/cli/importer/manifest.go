package importer

import (
	"math"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/internal/util/yamltext"
)

// manifestReader reads the fields of one Kubernetes object. A value of the wrong type sets the skipReason of spec.
type manifestReader struct {
	spec *jobSpec
	// lineOffset is the number of lines before the text that the nodes were parsed from.
	lineOffset int
	// isTaken marks the keys that takeField has returned.
	isTaken map[*yaml.Node]bool
}

// manifestField is a value in a manifest. Its node is nil if the field is absent or null.
type manifestField struct {
	*manifestReader
	name string
	node *yaml.Node
}

func (f manifestField) isSet() bool { return f.node != nil }

func (f manifestField) getContent(kind yaml.Kind, kindName string) []*yaml.Node {
	if !f.isSet() {
		return nil
	}
	if f.node.Kind != kind {
		f.spec.skipf("%s on line %d must be %s", f.name, f.lineOffset+f.node.Line, kindName)
		return nil
	}
	return f.node.Content
}

func (f manifestField) takeField(name string) manifestField {
	field, isFound := manifestField{f.manifestReader, name, nil}, false
	for pair := range slices.Chunk(f.getContent(yaml.MappingNode, "a mapping"), 2) {
		if pair[0].Value != name {
			continue
		}
		if isFound {
			f.spec.skipf("%s is given twice, on line %d too", name, f.lineOffset+pair[0].Line)
		}
		if isFound, f.isTaken[pair[0]] = true, true; !yamltext.IsNull(pair[1]) {
			field.node = pair[1]
		}
	}
	return field
}

func (f manifestField) listItems() (items []manifestField) {
	for _, node := range f.getContent(yaml.SequenceNode, "a list") {
		items = append(items, manifestField{f.manifestReader, "an item of " + f.name, node})
	}
	return items
}

// listUntakenKeys returns the keys of the mapping f that were not read, have a value and are not in ignoredKeys.
func (f manifestField) listUntakenKeys(ignoredKeys []string) (keys []string) {
	for pair := range slices.Chunk(f.getContent(yaml.MappingNode, "a mapping"), 2) {
		hasValue := len(pair[1].Content) > 0 || pair[1].Value != "" && !yamltext.IsNull(pair[1])
		if hasValue && !f.isTaken[pair[0]] && !slices.Contains(ignoredKeys, pair[0].Value) {
			keys = append(keys, textfmt.Abbreviate(pair[0].Value))
		}
	}
	return keys
}

func (f manifestField) getText() string {
	if f.getContent(yaml.ScalarNode, "text"); !f.isSet() {
		return ""
	}
	return f.node.Value
}

func (f manifestField) getInteger(defaultValue int) int {
	if !f.isSet() {
		return defaultValue
	}
	n, err := strconv.ParseUint(f.getText(), 10, 31)
	if err != nil {
		f.spec.skipf("%s %q must be an integer from 0 to %d", f.name, textfmt.Abbreviate(f.getText()), math.MaxInt32)
		return defaultValue
	}
	return int(n)
}

// getBool accepts the booleans of YAML 1.1, as kubectl does.
func (f manifestField) getBool() (value bool) {
	if f.getText() != "" && f.node.Decode(&value) != nil {
		f.spec.skipf("%s %q must be true or false", f.name, textfmt.Abbreviate(f.node.Value))
	}
	return value
}
