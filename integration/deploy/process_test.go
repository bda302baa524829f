//go:build linux

package deploy

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/cli"
)

const (
	deployDirectory = "../../deploy/"
	// commandVariable makes the test binary run as the shardcron command.
	commandVariable = "DEPLOY_TEST_COMMAND"
)

func TestMain(m *testing.M) {
	if os.Getenv(commandVariable) != "" {
		os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	testutil.RunWithParallelism(m, 8)
}

// newShardcronCommand runs the test binary, or else SHARDCRON_TEST_BINARY, which ".ci/run image" builds as the Dockerfile does.
func newShardcronCommand(t *testing.T, args ...string) *exec.Cmd {
	executable, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("SHARDCRON_TEST_BINARY"), executable), args...)
	cmd.Env = []string{commandVariable + "=1", "PATH=" + os.Getenv("PATH")}
	return cmd
}

// newToolCommand skips the test if the program is not installed.
func newToolCommand(t *testing.T, name string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(err)
	}
	return exec.CommandContext(t.Context(), name, args...)
}

// process is killed when its test ends.
type process struct {
	t   *testing.T
	cmd *exec.Cmd
	log *testutil.LogBuffer
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{t, cmd, testutil.NewLogBuffer(t, cmd.String())}
	cmd.Stdout, cmd.Stderr = p.log, p.log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the error reports the kill, or an earlier Wait
	return p
}

// waitForLog returns the last submatch of pattern.
func (p *process) waitForLog(pattern string) string {
	var match []string
	testutil.WaitUntil(p.t, "a log line that matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.log.String())
		return match != nil
	})
	return match[len(match)-1]
}

func getURL(t *testing.T, url string) (status int, body []byte) {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, body
}

func readDeployFile(t *testing.T, path string) []byte {
	content, err := os.ReadFile(deployDirectory + path)
	require.NoError(t, err)
	return content
}
