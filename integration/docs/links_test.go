package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlockPattern   = regexp.MustCompile("(?s)```.*?```")
	linkPattern        = regexp.MustCompile(`\]\(([^)#\s]*)(?:#([^)\s]*))?\)`)
	headingPattern     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuationPattern = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readWithoutCodeBlocks(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return codeBlockPattern.ReplaceAllString(string(text), "")
}

// listAnchors returns the anchors that GitHub generates for the headings in text.
func listAnchors(text string) (names []string) {
	for _, match := range headingPattern.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(punctuationPattern.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func listPages(t *testing.T) []string {
	t.Helper()
	rootPages, _ := filepath.Glob("../../*.md") // fails only for a bad pattern
	nestedPages, _ := filepath.Glob("../../*/*.md")
	require.NotEmpty(t, rootPages)
	require.NotEmpty(t, nestedPages)
	return append(rootPages, nestedPages...)
}

func TestLinks_Resolve(t *testing.T) {
	for _, page := range listPages(t) {
		for _, match := range linkPattern.FindAllStringSubmatch(readWithoutCodeBlocks(t, page), -1) {
			file, anchor, target := match[1], match[2], page
			if strings.Contains(file, "://") {
				continue
			} else if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, listAnchors(readWithoutCodeBlocks(t, target)), anchor, "link from %s to %s", page, target)
			}
		}
	}
}
