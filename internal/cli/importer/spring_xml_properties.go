package importer

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

const (
	// maxPropertyFiles limits the locations that an XML file names, and the files that they match.
	maxPropertyFiles = 100
	// maxClassPathDepth is how far above the XML file the root of the class path is searched for.
	maxClassPathDepth = 4
)

// loadPlaceholderValues reads the properties files that elements name, and then Options.PropertyFiles.
func (c *converter) loadPlaceholderValues(elements []*xmlElement) (*springConfig, error) {
	var locations []setting
	// Spring takes a value from the first configurer that has it, but from that configurer's last file.
	for _, e := range slices.Backward(elements) {
		for _, location := range listPropertyLocations(e) {
			locations = append(locations, setting{value: location, position: sourcePosition{c.path, e.line}})
		}
	}
	limitErr := fmt.Errorf("%s: names more properties files than the limit of %d", c.path, maxPropertyFiles)
	if len(locations) > maxPropertyFiles {
		return nil, limitErr
	}
	var files []string
	for _, location := range locations {
		matches := c.findOnClassPath(location.value)
		if len(matches) > 0 {
			c.addNote(location.position, "placeholders are read from %s", strings.Join(matches, ", "))
		} else if len(c.options.PropertyFiles) == 0 {
			c.addNote(location.position, "%q was not found; --properties gives its path", textfmt.Abbreviate(location.value))
		}
		files = append(files, matches...)
	}
	if len(files) > maxPropertyFiles {
		return nil, limitErr
	}
	config := &springConfig{settingsByID: map[string]setting{}, isForXML: true}
	settingsByFile := map[string][]setting{}
	for _, file := range append(files, c.options.PropertyFiles...) {
		if _, isRead := settingsByFile[file]; !isRead {
			settings, err := c.readPropertyFile(file)
			if err != nil {
				return nil, err
			}
			settingsByFile[file] = settings
		}
		for _, s := range settingsByFile[file] {
			config.settingsByID[s.key()] = s
		}
	}
	return config, nil
}

func (c *converter) readPropertyFile(file string) ([]setting, error) {
	source, err := readSource(os.DirFS(filepath.Dir(file)), filepath.Base(file), file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the properties file %s: %w", file, err)
	}
	documents, err := c.readProperties(file, source)
	return slices.Concat(documents...), err
}

// listPropertyLocations returns the resources that e names, if it is <property-placeholder> or a bean with that purpose.
func listPropertyLocations(e *xmlElement) (locations []string) {
	if e.name.Local == "property-placeholder" {
		return splitList(e.getAttribute("location"))
	}
	if !strings.HasSuffix(e.getAttribute("class"), "PlaceholderConfigurer") {
		return nil
	}
	for _, attribute := range e.attributes { // p:location and p:locations
		if strings.HasPrefix(attribute.Name.Local, "location") {
			locations = append(locations, splitList(attribute.Value)...)
		}
	}
	for _, property := range e.children {
		if strings.HasPrefix(property.getAttribute("name"), "location") {
			locations = append(locations, splitList(property.getAttribute("value"))...)
			for value := range property.walkDescendants() {
				locations = append(locations, splitList(value.text)...)
			}
		}
	}
	return locations
}

// findOnClassPath returns the .properties files that location matches in the imported file's directory, or else in the nearest
// ancestor that has any. An absolute path or a URL refers to the old host, and matches nothing.
func (c *converter) findOnClassPath(location string) (files []string) {
	pattern := strings.TrimPrefix(strings.TrimPrefix(location, "classpath*:"), "classpath:")
	pattern = strings.TrimPrefix(pattern, "/")
	if c.options.Dir == nil || !fs.ValidPath(pattern) || strings.Contains(pattern, ":") || strings.Count(pattern, "*") > 2 {
		return nil
	}
	directory := filepath.Dir(c.path)
	for range maxClassPathDepth + 1 {
		matches, _ := fs.Glob(os.DirFS(directory), pattern) // an invalid pattern matches nothing
		for _, match := range matches {
			if getExtension(match) == ".properties" {
				files = append(files, filepath.Join(directory, match))
			}
		}
		absolute, _ := filepath.Abs(directory) // on error the search only continues further
		if name := filepath.Base(absolute); len(files) > 0 || name == "resources" || name == "classes" {
			break
		}
		directory = filepath.Join(directory, "..")
	}
	return files
}
