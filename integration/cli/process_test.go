package cli

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// process is a background shardcron. Unlike testscript's background commands, its output can be read
// while it runs, and it can be sent any signal.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// startProcess implements "start-process NAME [VARIABLE=VALUE...] ARGS...": it starts shardcron with its output in NAME.log.
func startProcess(ts *testscript.TestScript, _ bool, args []string) {
	name, args := args[0], args[1:]
	var env []string
	for _, key := range []string{"PATH", "HOME", "TZ", "TMPDIR", "GORACE", "GOCOVERDIR", "SHARDCRON_ENDPOINTS"} {
		env = append(env, key+"="+ts.Getenv(key))
	}
	for ; strings.Contains(args[0], "="); args = args[1:] {
		env = append(env, args[0])
	}
	log, err := os.Create(ts.MkAbs(name + ".log"))
	ts.Check(err)
	defer log.Close()
	p := &process{cmd: exec.Command("shardcron", args...), done: make(chan struct{})}
	p.cmd.Dir = ts.MkAbs(".")
	p.cmd.Env = env
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	ts.Check(p.cmd.Start())
	go func() {
		defer close(p.done)
		p.err = p.cmd.Wait()
	}()
	getScriptState(ts).processes[name] = p
	ts.Defer(func() {
		_ = p.cmd.Process.Kill() // it may have exited already
		<-p.done
		if t := getScriptState(ts).t; t.Failed() {
			output, _ := os.ReadFile(log.Name())
			t.Logf("%s.log:\n%s", name, output)
		}
	})
}

// signalProcess implements "signal-process NAME HUP|INT|TERM|KILL".
func signalProcess(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	ts.Check(getScriptState(ts).processes[args[0]].cmd.Process.Signal(signals[args[1]]))
}

// waitForExit implements "wait-for-exit NAME CODE". CODE is -1 for a process that a signal terminated.
func waitForExit(ts *testscript.TestScript, _ bool, args []string) {
	p := getScriptState(ts).processes[args[0]]
	select {
	case <-p.done:
	case <-time.After(testutil.WaitTimeout):
		ts.Fatalf("%s is still running:\n%s", args[0], ts.ReadFile(args[0]+".log"))
	}
	if code := getExitCode(ts, p.err); strconv.Itoa(code) != args[1] {
		ts.Fatalf("%s exited with %d, expected %s:\n%s", args[0], code, args[1], ts.ReadFile(args[0]+".log"))
	}
}
