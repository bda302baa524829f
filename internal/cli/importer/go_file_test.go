package importer_test

import (
	"encoding/json"
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/cli/importer"
)

func TestImport_GoMatchesGoldenFiles(t *testing.T) {
	for _, name := range []string{"spring.xml", "quartz.xml", "cronjobs.yaml"} {
		result, err := importer.Import(name, []byte(readTestdata(t, name)), importer.Options{AsGo: true})
		require.NoError(t, err)
		requireGolden(t, name+".go.golden", result.Go)
		formatted, err := format.Source([]byte(result.Go))
		require.NoError(t, err)
		require.Equal(t, string(formatted), result.Go)
	}
}

const goMainFormat = `package main

import (
	"log"

	"github.com/shardcron/shardcron"
	%s
)

func main() {
	for _, register := range []func(*shardcron.Scheduler) error{%s} {
		// New connects to nothing, and Register validates each job.
		scheduler, err := shardcron.New(shardcron.Config{Endpoints: []string{"127.0.0.1:1"}, Namespace: "imported"})
		if err != nil {
			log.Fatal(err)
		}
		if err := register(scheduler); err != nil {
			log.Print(err)
		}
	}
	log.Print("registered")
}
`

// The generated packages are built through an overlay, as part of this module.
func TestImport_GoCompilesAndRegisters(t *testing.T) {
	sources := []string{
		"@reboot /srv/only-skipped",
		`<beans><job:simple id="a" class="x.Job"/><job:simple id="b" class="y.Job"/><job:simple id="c" class="x.Job"/>` +
			`<job:simple id="d" job-ref="*/ &#10;}" description="&quot;&#10;"/><job:simple id="e" class="对账"/></beans>`,
	}
	for _, name := range samples {
		sources = append(sources, readTestdata(t, name))
	}
	root, err := filepath.Abs("generated")
	require.NoError(t, err)
	directory, overlay := t.TempDir(), map[string]string{}
	addFile := func(name, text string) {
		path := filepath.Join(directory, fmt.Sprint(len(overlay), ".go"))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		overlay[filepath.Join(root, name)] = path
	}
	var imports, functions string
	for i, source := range sources {
		result, err := importer.Import("f", []byte(source), importer.Options{AsGo: true})
		require.NoError(t, err)
		addFile(fmt.Sprintf("p%d/jobs.go", i), result.Go)
		imports += fmt.Sprintf("p%d \"github.com/shardcron/shardcron/internal/cli/importer/generated/p%[1]d\"\n", i)
		functions += fmt.Sprintf("p%d.Register, ", i)
	}
	addFile("main.go", fmt.Sprintf(goMainFormat, imports, functions))
	overlayJSON, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(t, err)
	overlayPath := filepath.Join(directory, "overlay.json")
	require.NoError(t, os.WriteFile(overlayPath, overlayJSON, 0o600))

	command := exec.CommandContext(t.Context(), "go", "run", "-overlay", overlayPath, "./generated")
	command.Env = append(os.Environ(), "BILLING_BASEURL=https://billing.example")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for line := range strings.Lines(string(output)) {
		require.Regexp(t, `registered\n$|cannot run "|directory "[^"]*" does not exist`, line) // the samples' programs are not on this host
	}
	require.Contains(t, string(output), "registered")
}
