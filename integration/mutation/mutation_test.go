package mutation

import (
	"bytes"
	"encoding/json"
	"flag"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
)

var seedsFlag = flag.String("seeds", "", "the seeds to simulate on each mutant, as in 1-2000; without it mutants are only compiled")

var (
	violatedRulePattern = regexp.MustCompile(`(?m)^\s*seed \d+: (\[[^]]*\])`)
	namedTestPattern    = regexp.MustCompile(`(?m)^test: (\S+) (\S+)$`)
	simulationPattern   = regexp.MustCompile(`(?m)^simulation: (\S+)$`)
	seedCountPattern    = regexp.MustCompile(`\d+ seeds played`)
)

func TestMutants(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			require.NoError(t, err)
			overlayPath := writeOverlay(t, root, archive)
			for _, file := range archive.Files {
				output, err := exec.Command("go", "build", "-C", root, "-overlay", overlayPath, "./"+file.Name).CombinedOutput()
				require.NoError(t, err, "%s", output)
			}
			if test := namedTestPattern.FindStringSubmatch(string(archive.Comment)); test != nil && *seedsFlag != "" {
				requireTestFailure(t, root, overlayPath, test[1], test[2])
			} else if *seedsFlag != "" {
				requireDetection(t, root, overlayPath, string(archive.Comment))
			}
		})
	}
}

// requireDetection requires that the checker reports a violation. A crash or a hang is not a detection.
func requireDetection(t *testing.T, root, overlayPath, comment string) {
	testName := "TestSeeds"
	if match := simulationPattern.FindStringSubmatch(comment); match != nil {
		testName = match[1]
	}
	output, _ := exec.Command("go", "test", "-C", root, "-overlay", overlayPath, "-vet=off", "-count=1", "-timeout=0", "-v",
		"./integration/simulation", "-run", testName, "-seeds", *seedsFlag).CombinedOutput()
	var rules []string
	for _, match := range violatedRulePattern.FindAllSubmatch(output, -1) {
		rules = append(rules, string(match[1]))
	}
	require.NotEmpty(t, rules, "the mutant survived:\n%s", output[max(0, len(output)-2000):])
	t.Logf("%s: %s", seedCountPattern.Find(output), slices.Compact(slices.Sorted(slices.Values(rules))))
}

// requireTestFailure is for a guard against a fault that the simulation does not inject. A build error is not a detection.
func requireTestFailure(t *testing.T, root, overlayPath, packagePath, testPattern string) {
	output, _ := exec.Command("go", "test", "-C", root, "-overlay", overlayPath, "-vet=off", "-count=1", packagePath, "-run", testPattern).CombinedOutput()
	require.Contains(t, string(output), "--- FAIL: Test", "the mutant survived")
}

// writeOverlay returns the path of a build overlay that applies the mutant.
func writeOverlay(t *testing.T, root string, archive *txtar.Archive) string {
	directory := t.TempDir()
	replacements := map[string]string{}
	replaceFile := func(path string, content []byte) {
		replacements[path] = filepath.Join(directory, strings.ReplaceAll(strings.TrimPrefix(path, root), string(filepath.Separator), "_"))
		require.NoError(t, os.WriteFile(replacements[path], content, 0o600))
	}
	fileSet := token.NewFileSet()
	for _, file := range archive.Files {
		mutant, err := parser.ParseFile(fileSet, file.Name, file.Data, 0)
		require.NoError(t, err)
		unmatched := indexFunctions(mutant)
		require.NotEmpty(t, unmatched)
		sourcePaths, err := filepath.Glob(filepath.Join(root, file.Name, "*.go"))
		require.NoError(t, err)
		for _, sourcePath := range sourcePaths {
			source, err := parser.ParseFile(fileSet, sourcePath, nil, parser.ParseComments)
			require.NoError(t, err)
			for name, function := range indexFunctions(source) {
				if unmatched[name] != nil {
					delete(unmatched, name)
					function.Name.Name = "unmutated" + strings.ToUpper(function.Name.Name[:1]) + function.Name.Name[1:]
					var content bytes.Buffer
					require.NoError(t, format.Node(&content, fileSet, source))
					replaceFile(sourcePath, content.Bytes())
				}
			}
		}
		require.Empty(t, unmatched, "package %s no longer has these functions", file.Name)
		replaceFile(filepath.Join(root, file.Name, "mutant.go"), file.Data)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	require.NoError(t, err)
	path := filepath.Join(directory, "overlay.json")
	require.NoError(t, os.WriteFile(path, overlay, 0o600))
	return path
}

// indexFunctions returns a file's functions by receiver type and name.
func indexFunctions(file *ast.File) map[string]*ast.FuncDecl {
	functions := map[string]*ast.FuncDecl{}
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			name := function.Name.Name
			if function.Recv != nil {
				name = types.ExprString(function.Recv.List[0].Type) + "." + name
			}
			functions[name] = function
		}
	}
	return functions
}
