//go:build unix

package upgrade

import (
	"archive/zip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	releaseCommit  = "6ea53f93f60fac462bc50891f4f90dd231c1d31d"
	repositoryRoot = "../.."
	// nodePackage is relative to the module root.
	nodePackage = "./integration/upgrade/testdata/node"
)

// version is the node program built against one version of the library.
type version struct {
	name, binary string
}

// buildCommit builds the node program against a commit, or skips the test if the commit is unavailable.
func buildCommit(t *testing.T, commit string) version {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skipf("git is required to extract commit %s: %v", commit, err)
	}
	if output, err := exec.CommandContext(t.Context(), "git", "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("commit %s is not in this repository (shallow clone or source archive): %v: %s", commit, err, output)
	}
	archivePath, moduleDir := filepath.Join(t.TempDir(), "source.zip"), t.TempDir()
	runCommand(t, repositoryRoot, "git", "archive", "--output", archivePath, commit)
	archive, err := zip.OpenReader(archivePath)
	require.NoError(t, err)
	defer func() { require.NoError(t, archive.Close()) }()
	require.NoError(t, os.CopyFS(moduleDir, archive))

	nodeDir := filepath.Join(moduleDir, nodePackage)
	require.NoError(t, os.RemoveAll(nodeDir)) // a later release has its own copy
	require.NoError(t, os.CopyFS(nodeDir, os.DirFS(filepath.Join(repositoryRoot, nodePackage))))
	// With -trimpath, the build cache is reused although moduleDir differs in each run.
	return buildNode(t, commit[:7], moduleDir, "-trimpath")
}

func buildWorkingTree(t *testing.T) version {
	t.Helper()
	return buildNode(t, "working tree", repositoryRoot)
}

func buildNode(t *testing.T, name, moduleDir string, flags ...string) version {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "node")
	args := append([]string{"build", "-buildvcs=false", "-o", binary}, flags...)
	runCommand(t, moduleDir, "go", append(args, nodePackage)...)
	return version{name, binary}
}

func runCommand(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s in %s:\n%s", cmd, dir, output)
}
