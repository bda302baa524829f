//go:build unix

package proccluster

import (
	"cmp"
	"encoding/json"
	"io"
	"log"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// The environment variables that make the test binary a node or an etcd member. Each holds its spec as JSON.
const (
	nodeEnvName   = "SHARDCRON_TEST_NODE"
	memberEnvName = "SHARDCRON_TEST_MEMBER"
)

// Main runs the tests, or the node or etcd member that the environment selects.
func Main(m *testing.M) {
	for envName, program := range map[string]func(spec []byte) error{nodeEnvName: runNode, memberEnvName: runMember} {
		if spec := os.Getenv(envName); spec != "" {
			if err := program([]byte(spec)); err != nil {
				log.Fatal(err)
			}
			return
		}
	}
	testutil.RunWithParallelism(m, 32)
}

// process is a running or exited node or etcd member.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	stdin  io.Writer
	exited chan struct{} // closed once all of its stdout is read
}

// processConfig describes a child process. onReport receives each JSON value on its stdout. An empty binary is the test binary.
type processConfig[Spec, Report any] struct {
	name, binary, envName, dir string
	spec                       Spec
	log                        *testutil.LogBuffer
	onReport                   func(Report)
	onExit                     func(*os.ProcessState)
}

func (c processConfig[Spec, Report]) start(t testing.TB) *process {
	t.Helper()
	testBinary, err := os.Executable()
	require.NoError(t, err)
	spec, err := json.Marshal(c.spec)
	require.NoError(t, err)
	p := &process{t: t, cmd: exec.Command(cmp.Or(c.binary, testBinary)), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), c.envName+"="+string(spec))
	p.cmd.Dir = c.dir
	p.cmd.Stderr = c.log
	p.stdin, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		for decoder := json.NewDecoder(stdout); ; {
			var report Report
			if decoder.Decode(&report) != nil {
				break
			}
			c.onReport(report)
		}
		_ = p.cmd.Wait() // the result stays in ProcessState
		c.onExit(p.cmd.ProcessState)
	}()
	t.Cleanup(func() {
		p.Kill()
		// The exit status of a killed process does not show a race or a panic.
		for _, marker := range []string{"DATA RACE", "panic: ", "fatal error: "} {
			assert.NotContains(t, c.log.String(), marker, "log of %s", c.name)
		}
	})
	return p
}

// IsAlive reports whether the process has not exited.
func (p *process) IsAlive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL and waits for the exit. It returns the time just before the signal.
func (p *process) Kill() time.Time {
	now := time.Now()
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
	return now
}

func (p *process) sendSignal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
}

// Unfreeze sends SIGCONT.
func (p *process) Unfreeze() { p.sendSignal(syscall.SIGCONT) }

// Freeze sends SIGSTOP, and returns once every thread of the process has stopped.
func (p *process) Freeze() {
	p.t.Helper()
	p.sendSignal(syscall.SIGSTOP)
	_, err := syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(p.t, err)
}
