package docs

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// placeholdersPath declares the imports and the identifiers that a fragment may use without declaring them.
const placeholdersPath = "testdata/placeholders.go"

var (
	goBlockPattern     = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	declarationPattern = regexp.MustCompile(`(?m)^func \w`)
	bareLiteralPattern = regexp.MustCompile(`(?m)^shardcron\.\w+\{`)
	unusedNamePattern  = regexp.MustCompile(`declared and not used|imported (as \w+ )?and not used`)
)

// A snippet is a Go code block: a whole file, or a fragment of declarations or statements.
type snippet struct {
	// location is the page and the line of the code's first line, as in a //line directive.
	location string
	code     string
}

func (s snippet) isWholeFile() bool { return strings.HasPrefix(s.code, "package ") }

// buildSource returns the snippet as a Go file. A fragment is appended to placeholders.
func (s snippet) buildSource(placeholders string) string {
	code := "//line " + s.location + "\n" + s.code
	switch {
	case s.isWholeFile():
		return code
	case declarationPattern.MatchString(code):
		return placeholders + code
	default:
		return placeholders + "func _() error {\n" + bareLiteralPattern.ReplaceAllString(code, "_ = $0") + "return nil\n}\n"
	}
}

func listSnippets(t *testing.T) (snippets []snippet) {
	t.Helper()
	for _, page := range listPages(t) {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		text := string(content)
		for _, match := range goBlockPattern.FindAllStringSubmatchIndex(text, -1) {
			lineNumber := 1 + strings.Count(text[:match[2]], "\n")
			snippets = append(snippets, snippet{location: fmt.Sprintf("%s:%d", filepath.ToSlash(page), lineNumber), code: text[match[2]:match[3]]})
		}
	}
	return snippets
}

// buildImporter compiles the packages that files import, in one run of the go command.
func buildImporter(t *testing.T, fileSet *token.FileSet, files []*ast.File) types.Importer {
	t.Helper()
	exportPaths := map[string]string{}
	for _, file := range files {
		for _, spec := range file.Imports {
			importPath, err := strconv.Unquote(spec.Path.Value)
			require.NoError(t, err)
			exportPaths[importPath] = ""
		}
	}
	args := slices.AppendSeq([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, maps.Keys(exportPaths))
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Stderr = t.Output()
	output, err := command.Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(output)) {
		importPath, exportPath, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportPaths[importPath] = exportPath
	}
	return importer.ForCompiler(fileSet, "gc", func(importPath string) (io.ReadCloser, error) { return os.Open(exportPaths[importPath]) })
}

func TestSnippets_Compile(t *testing.T) {
	placeholders, err := os.ReadFile(placeholdersPath)
	require.NoError(t, err)
	snippets := listSnippets(t)
	require.NotEmpty(t, snippets)

	fileSet := token.NewFileSet()
	files := make([]*ast.File, len(snippets))
	for i, s := range snippets {
		files[i], err = parser.ParseFile(fileSet, "placeholders.go", s.buildSource(string(placeholders)), parser.SkipObjectResolution)
		assert.NoError(t, err, s.location)
	}
	packageImporter := buildImporter(t, fileSet, files)
	for i, s := range snippets {
		config := types.Config{Importer: packageImporter, Error: func(err error) {
			// A fragment may leave variables unused, and uses only some of the imports.
			if s.isWholeFile() || !unusedNamePattern.MatchString(err.Error()) {
				t.Error(err)
			}
		}}
		_, _ = config.Check("snippet", fileSet, files[i:i+1], nil) // config.Error receives each error
	}
}
