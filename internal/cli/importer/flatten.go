package importer

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/util/yamltext"
)

// flattener converts the YAML documents of one file to settings.
type flattener struct {
	settings []setting
	// settingCount and totalBytes cover all documents. A setting counts with its whole path, which each use of its id copies.
	settingCount, totalBytes int
}

func (f *flattener) flattenNode(node *yaml.Node, path []string, position sourcePosition) error {
	path = slices.Clip(path)
	switch {
	case len(path) > maxDepth:
		return f.chargeSetting(setting{path, "", position})
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			if err := f.flattenNode(pair[1], append(path, splitKey(pair[0].Value)...), sourcePosition{position.file, pair[0].Line}); err != nil {
				return err
			}
		}
	case len(node.Content) > 0:
		for i, item := range node.Content {
			if err := f.flattenNode(item, append(path, fmt.Sprintf("[%d]", i)), position); err != nil {
				return err
			}
		}
	default:
		s := setting{path, node.Value, position}
		if yamltext.IsNull(node) { // kept, since it clears an earlier document's value
			s.value = ""
		}
		f.settings = append(f.settings, s)
		return f.chargeSetting(s)
	}
	return nil
}

// chargeSetting counts s against the limits.
func (f *flattener) chargeSetting(s setting) error {
	size := len(s.key()) + len(s.value)
	f.settingCount++
	f.totalBytes += size
	switch file := (sourcePosition{file: s.position.file}); {
	case size > maxValueBytes:
		return s.position.errorf("the key and its value are longer than the limit of %d KiB", maxValueBytes>>10)
	case f.settingCount > maxEntries:
		return file.errorf("has more values than the limit of %d", maxEntries)
	case f.totalBytes > jobsfile.MaxBytes:
		return file.errorf("its values with their full keys are larger than the limit of %d MiB", jobsfile.MaxBytes>>20)
	}
	return nil
}
