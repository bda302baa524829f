package importer

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/util/yamltext"
)

// document is a part of a file whose settings are applied together or not at all.
type document struct {
	settings []setting
	// fileProfile is prod in application-prod.yml.
	fileProfile string
	// onProfile and onPlatform are the document's own conditions, and have no value if it has none.
	onProfile, onPlatform setting
	// readErr is the error from reading a profile-specific file. It is fatal only if the profile is active.
	readErr error
}

// springBaseName is the default of spring.config.name.
const springBaseName = "application"

// springExtensions are in Spring Boot's order of increasing precedence.
var springExtensions = []string{".yaml", ".yml", ".properties"}

var springPropertyPattern = regexp.MustCompile(`(?mi)^(elastic-?job|spring)\.[^\s:=]+[ \t]*=`)

func getExtension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func getStem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// readDocuments detects the syntax from the extension of file or, if that is unknown, from source.
func (c *converter) readDocuments(file, source string) (documents []document, err error) {
	var parts [][]setting
	ext := getExtension(file)
	if ext == ".properties" || !slices.Contains(springExtensions, ext) && springPropertyPattern.MatchString(getDetectionPrefix(source)) {
		parts, err = c.readProperties(file, source)
	} else {
		parts, err = readYAML(file, source)
	}
	for _, settings := range parts {
		d := document{settings: joinLists(settings)}
		d.onPlatform = d.findSetting("spring.config.activate.oncloudplatform")
		d.onProfile = d.findSetting("spring.config.activate.onprofile", legacyOnProfileID)
		documents = append(documents, d)
	}
	return documents, err
}

func readYAML(file, source string) ([][]setting, error) {
	nodes, parseErr := yamltext.Parse(source)
	if parseErr != nil {
		return nil, sourcePosition{file, parseErr.Line}.errorf("%s", parseErr.Message)
	}
	documents := make([][]setting, len(nodes))
	var f flattener
	for i, node := range nodes {
		if err := f.flattenNode(node, nil, sourcePosition{file, node.Line}); err != nil {
			return nil, err
		}
		documents[i], f.settings = f.settings, nil
	}
	return documents, nil
}

// findSetting returns the last setting that has one of the ids, or an empty one.
func (d document) findSetting(ids ...string) setting {
	for _, s := range slices.Backward(d.settings) {
		if slices.Contains(ids, s.id()) {
			return s
		}
	}
	return setting{}
}

// parseFileProfile returns the profile that a file is named after, as in application-prod.yml.
func parseFileProfile(path, baseName string) string {
	if profile, found := strings.CutPrefix(getStem(path), baseName+"-"); found {
		return profile
	}
	return ""
}

// addSiblingFiles adds the documents of the files that Spring Boot would load with the imported file. Files for the same
// profile are in order of increasing precedence.
func (c *converter) addSiblingFiles(importedDocuments []document, dir fs.FS) (all []document, err error) {
	baseName := getStem(c.path)
	if parseFileProfile(c.path, springBaseName) != "" {
		baseName = springBaseName
	}
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return nil, fmt.Errorf("%s: cannot list its profile-specific files: %w", c.path, err)
	}
	names := []string{filepath.Base(c.path)}
	for _, entry := range entries {
		name := entry.Name()
		isRelated := parseFileProfile(name, baseName) != "" || baseName == springBaseName && getStem(name) == springBaseName
		if isRelated && slices.Contains(springExtensions, filepath.Ext(name)) && !strings.EqualFold(name, names[0]) {
			names = append(names, name)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Compare(slices.Index(springExtensions, getExtension(a)), slices.Index(springExtensions, getExtension(b)))
	})
	for _, name := range names {
		documents := importedDocuments
		if name != filepath.Base(c.path) {
			if documents, err = c.readFile(dir, filepath.Dir(c.path), name); err != nil || len(documents) == 0 {
				documents = []document{{readErr: err}} // an empty or unreadable file still defines its profile
			}
		}
		for _, d := range documents {
			d.fileProfile = parseFileProfile(name, baseName)
			all = append(all, d)
		}
	}
	return all, nil
}

// readFile returns the documents of the file name in dir, whose path is directory.
func (c *converter) readFile(dir fs.FS, directory, name string) ([]document, error) {
	file := filepath.Join(directory, name)
	source, err := readSource(dir, name, file)
	if err != nil {
		return nil, err
	}
	return c.readDocuments(file, source)
}

// readSource returns the text of name in dir. Errors call it file.
func readSource(dir fs.FS, name, file string) (string, error) {
	info, err := fs.Stat(dir, name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > jobsfile.MaxBytes {
		return "", sourcePosition{file: file}.errorf("must be a regular file of at most %d MiB", jobsfile.MaxBytes>>20)
	}
	data, err := fs.ReadFile(dir, name)
	if err != nil {
		return "", err
	}
	return decodeFile(file, data)
}
