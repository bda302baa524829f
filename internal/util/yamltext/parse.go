package yamltext

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Parse returns the documents of text that are not empty. Their trees have no aliases or merge
// keys, and may share nodes.
func Parse(text string) ([]*yaml.Node, *Problem) {
	if err := cmp.Or(CheckSize(text), checkTagDirectives(text)); err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	resolver := aliasResolver{expandedBytes: map[*yaml.Node]int{}}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, newSyntaxError(err, text)
		}
		if err := resolver.resolve(&document); err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !IsNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
}

// IsNull reports whether node is an empty or null scalar.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

type aliasResolver struct {
	// expandedBytes is each anchored node's size after expansion, and 0 for a node being resolved.
	expandedBytes  map[*yaml.Node]int
	totalBytes     int
	mergedKeyCount int
}

func (r *aliasResolver) resolve(node *yaml.Node) *Problem {
	startBytes := r.totalBytes
	r.totalBytes += bytesPerNode*(1+countIndicators(node.Value)) + len(node.Value)
	for i, child := range node.Content {
		if child.Kind != yaml.AliasNode {
			if err := r.resolve(child); err != nil {
				return err
			}
			continue
		}
		size := r.expandedBytes[child.Alias]
		if size == 0 {
			return &Problem{child.Line, fmt.Sprintf("*%s refers to a value that contains it", child.Value)}
		}
		r.totalBytes += size
		if r.totalBytes > maxExpandedBytes {
			return &Problem{child.Line, fmt.Sprintf("aliases expand the file beyond the limit of %d MiB", maxExpandedBytes>>20)}
		}
		node.Content[i] = child.Alias
	}
	if node.Anchor != "" {
		r.expandedBytes[node] = r.totalBytes - startBytes
	}
	if node.Kind == yaml.MappingNode && slices.ContainsFunc(node.Content, isMergeKey) {
		return r.resolveMergeKeys(node)
	}
	return nil
}

func isMergeKey(node *yaml.Node) bool { return node.Tag == "!!merge" }

// resolveMergeKeys replaces each << key by the merged entries whose keys mapping does not have.
func (r *aliasResolver) resolveMergeKeys(mapping *yaml.Node) *Problem {
	var content, sources []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case !isMergeKey(key):
			content = append(content, key, value)
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	keyCount := 0
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return &Problem{source.Line, "the value of << must be a mapping or a list of mappings"}
		}
		keyCount += len(source.Content) / 2
	}
	if r.mergedKeyCount += keyCount; r.mergedKeyCount > maxMergedKeys {
		return &Problem{mapping.Line, fmt.Sprintf("<< merges more keys than the limit of %d", maxMergedKeys)}
	}
	hasKey := make(map[string]bool, len(content)/2+keyCount)
	for pair := range slices.Chunk(content, 2) {
		hasKey[pair[0].Value] = true
	}
	content = slices.Grow(content, 2*keyCount)
	for _, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			if !hasKey[pair[0].Value] {
				content = append(content, pair...)
				hasKey[pair[0].Value] = true
			}
		}
	}
	mapping.Content = content
	return nil
}
