package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"shardcron": func() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
	})
}

// scriptState holds the etcd server and the background processes of one script.
type scriptState struct {
	t         testing.TB
	etcd      *testutil.EtcdServer
	processes map[string]*process
}

func getScriptState(ts *testscript.TestScript) *scriptState { return ts.Value("state").(*scriptState) }

func TestScripts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts need /bin/sh and signals")
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			state := &scriptState{t: env.T().(testing.TB), processes: map[string]*process{}}
			state.etcd = testutil.StartEtcd(state.t)
			env.Values["state"] = state
			env.Setenv("SHARDCRON_ENDPOINTS", state.etcd.Endpoints()[0])
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("TZ", "UTC")
			env.Setenv("ESC", "\x1b")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"expect-exit": expectExit, "wait-for-output": waitForOutput, "wait-for-file": waitForFile, "capture-variable": captureVariable,
			"start-process": startProcess, "signal-process": signalProcess, "wait-for-exit": waitForExit,
			"http-get": httpGet, "start-webhook": startWebhook, "enable-auth": enableAuth, "start-tls-proxy": startTLSProxy,
			"start-smtp-server":  startSMTPServer,
			"start-library-node": startLibraryNode, "trigger-runs": triggerRuns, "put-key": putKey, "delete-key": deleteKey,
			"stop-etcd":    func(ts *testscript.TestScript, _ bool, _ []string) { getScriptState(ts).etcd.Stop() },
			"restart-etcd": func(ts *testscript.TestScript, _ bool, _ []string) { getScriptState(ts).etcd.Restart() },
		},
	})
}

func getExitCode(ts *testscript.TestScript, err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

// expectExit implements "expect-exit CODE ARGS...": it runs shardcron and checks the exit code.
func expectExit(ts *testscript.TestScript, _ bool, args []string) {
	if code := getExitCode(ts, ts.Exec("shardcron", args[1:]...)); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code = %d, expected %s", code, args[0])
	}
}

// waitForOutput implements "wait-for-output PATTERN ARGS...": it runs shardcron until its output matches.
func waitForOutput(ts *testscript.TestScript, _ bool, args []string) {
	pollUntilMatch(ts, args[0], func() string {
		_ = ts.Exec("shardcron", args[1:]...) // the pattern may match an error message
		return ts.ReadFile("stdout") + ts.ReadFile("stderr")
	})
}

func pollUntilMatch(ts *testscript.TestScript, pattern string, read func() string) {
	expected := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(testutil.WaitTimeout); ; time.Sleep(50 * time.Millisecond) {
		text := read()
		if expected.MatchString(text) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("timed out waiting for %#q in:\n%s", pattern, text)
		}
	}
}

// captureVariable implements "capture-variable VARIABLE PATTERN FILE": it sets VARIABLE to the first submatch.
func captureVariable(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if match == nil {
		ts.Fatalf("%s has no match for %#q", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}

// waitForFile implements "wait-for-file PATTERN FILE": it waits until FILE exists and matches.
func waitForFile(ts *testscript.TestScript, _ bool, args []string) {
	pollUntilMatch(ts, args[0], func() string {
		content, err := os.ReadFile(ts.MkAbs(args[1]))
		if err != nil {
			return fmt.Sprint("(", errors.Unwrap(err), ")")
		}
		return string(content)
	})
}
