//go:build linux

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// startAsPID1 runs the command in a new PID namespace, as the image's user.
func startAsPID1(t *testing.T, args ...string) *process {
	newAttributes := func() *syscall.SysProcAttr {
		const imageUser = 65532
		return &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: imageUser, HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: imageUser, HostID: os.Getgid(), Size: 1}},
		}
	}
	probe := exec.Command("true")
	probe.SysProcAttr = newAttributes()
	if err := probe.Run(); err != nil {
		t.Skip("cannot create a PID namespace: ", err)
	}
	cmd := newShardcronCommand(t, args...)
	cmd.SysProcAttr = newAttributes()
	return startProcess(t, cmd)
}

// startAgentAsPID1 runs an agent with one job, which fires at once. The script runs in directory.
func startAgentAsPID1(t *testing.T, directory, script string) *process {
	path := filepath.Join(directory, "jobs.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "jobs: [{name: j, cron: '* * * * * ?', script: %q}]", script), 0o600))
	return startAsPID1(t, "agent", "--file", path, "--endpoints", testutil.StartEtcd(t).Endpoints()[0], "--drain-timeout=10m")
}

func waitForFile(t *testing.T, path string) {
	testutil.WaitUntil(t, path, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// countChildren includes zombies.
func countChildren(pid int) (count int) {
	parentPattern := regexp.MustCompile(fmt.Sprintf(`(?m)^PPid:\s+%d$`, pid))
	paths, _ := filepath.Glob("/proc/[0-9]*/status") // fails only for a bad pattern
	for _, path := range paths {
		if status, err := os.ReadFile(path); err == nil && parentPattern.Match(status) {
			count++
		}
	}
	return count
}

func TestPID1_ReapsOrphansAndDrains(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	const waitForRelease = `until [ -e %s ]; do sleep 0.05; done`
	agent := startAgentAsPID1(t, directory,
		"(("+fmt.Sprintf(waitForRelease, "end-orphan")+") &); touch started; "+fmt.Sprintf(waitForRelease, "end-script")+"; exit 7")
	pid := agent.cmd.Process.Pid
	waitForFile(t, filepath.Join(directory, "started"))
	require.Equal(t, 2, countChildren(pid), "the agent and the orphan")
	require.NoError(t, os.WriteFile(filepath.Join(directory, "end-orphan"), nil, 0o600))
	testutil.WaitUntil(t, "the orphan to be reaped", func() bool { return countChildren(pid) == 1 })

	require.NoError(t, agent.cmd.Process.Signal(syscall.SIGHUP))
	agent.waitForLog("reloaded the jobs file")
	require.NoError(t, agent.cmd.Process.Signal(syscall.SIGTERM))
	agent.waitForLog("draining")
	require.NoError(t, os.WriteFile(filepath.Join(directory, "end-script"), nil, 0o600))
	require.NoError(t, agent.cmd.Wait())
	require.Contains(t, agent.log.String(), "exit status 7", "reaping must not take a script's exit status")
}

func TestPID1_ExitsOnSecondSignal(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	agent := startAgentAsPID1(t, directory, "touch started; sleep 600")
	waitForFile(t, filepath.Join(directory, "started"))
	require.NoError(t, agent.cmd.Process.Signal(syscall.SIGTERM))
	agent.waitForLog("draining")
	require.NoError(t, agent.cmd.Process.Signal(syscall.SIGTERM))
	require.EqualError(t, agent.cmd.Wait(), "exit status 143")
}

func TestPID1_ReturnsExitCode(t *testing.T) {
	t.Parallel()
	agent := startAsPID1(t, "agent")
	require.EqualError(t, agent.cmd.Wait(), "exit status 2")
	require.Equal(t, 1, strings.Count(agent.log.String(), "--file is required"))
}
