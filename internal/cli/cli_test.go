package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func readMatchingFiles(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	var combined []byte
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		combined = append(combined, content...)
	}
	return string(combined)
}

func TestCommands_AreDocumentedAndTested(t *testing.T) {
	manual := readMatchingFiles(t, "../../docs/cli.md")
	scripts := readMatchingFiles(t, "../../integration/cli/testdata/*.txtar")
	root := (&app{stdout: newPrinter(io.Discard)}).newRootCommand()
	for _, cmd := range root.Commands() {
		t.Run(cmd.Name(), func(t *testing.T) {
			require.Contains(t, cmd.Example, "shardcron "+cmd.Name())
			require.True(t, regexp.MustCompile("`"+cmd.Name()+"[ `]").MatchString(manual), "docs/cli.md does not list the command")
			invocation := regexp.MustCompile(`(?m)^(expect-exit 0|start-process \w+( \S+=\S+)*) ` + cmd.Name() + `\b`)
			require.True(t, invocation.MatchString(scripts), "no script runs the command successfully")
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				if flag.Annotations[envVarAnnotation] != nil {
					require.True(t, strings.Contains(manual, "`--"+flag.Name), "docs/cli.md does not list --%s", flag.Name)
				}
			})
		})
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestMain_FailsOnStdoutWriteError(t *testing.T) {
	for _, args := range [][]string{{"version"}, {"version", "--json"}} {
		var stderr strings.Builder
		require.Equal(t, exitFailure, Main(args, nil, failingWriter{}, &stderr), "args %v", args)
		require.Contains(t, stderr.String(), "no space left", "args %v", args)
	}
}
