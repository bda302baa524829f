//go:build unix

package handlers_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
)

func TestScript_PassesContextAsLastArgument(t *testing.T) {
	run := job.Run{
		Job: "订单", Key: "k", Shard: 1, Shards: 3, Param: `a "b" \ $c 😀` + "\n", Fence: 7,
		Scheduled: time.Date(2027, 3, 1, 8, 0, 0, 0, time.FixedZone("", 8*3600)),
	}
	expected := map[string]any{
		"jobName": "订单", "taskId": "k", "shardingTotalCount": 3.0, "jobParameter": run.Param, "shardingItem": 1.0,
		"key": "k", "scheduled": "2027-03-01T08:00:00+08:00", "trigger": "default", "cause": "schedule",
		"attempt": 1.0, "missed": 0.0, "recovered": false, "fence": 7.0,
	}
	for _, script := range []handlers.Script{
		{Command: []string{"printf", "%s"}}, {Shell: `printf %s "$1"`}, {Shell: `printf %s "$SHARDCRON_CONTEXT"`},
	} {
		output, err := callKind(t.Context(), t, script, run)
		require.NoError(t, err)
		var actual map[string]any
		require.NoError(t, json.Unmarshal([]byte(output), &actual), output)
		require.Equal(t, expected, actual, "%+v", script)
	}
}

func TestScript_SetsEnvDirAndStdin(t *testing.T) {
	t.Setenv("SHARDCRON_PASSWORD", "the node's")
	dir := t.TempDir()
	body := "#!/bin/sh\n" +
		`echo "$SHARDCRON_SHARD/$SHARDCRON_SHARDS $SHARDCRON_SHARD_PARAM $SHARDCRON_DATA_IFS [$SHARDCRON_PASSWORD$BASH_ENV] $OWN"; cat >&2; ls`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "show"), []byte(body), 0o700))
	output, err := callKind(t.Context(), t,
		handlers.Script{Command: []string{"sh", "show"}, Dir: dir, Env: map[string]string{"OWN": "own", "BASH_ENV": ""}, Stdin: "input\n"},
		job.Run{Shard: 1, Shards: 2, ShardParam: "上海", Data: map[string]string{"ifs": "x", "BASH_ENV": "evil", "a=b": "c"}})
	require.NoError(t, err)
	require.Equal(t, "1/2 上海 x [] own\ninput\nshow\n", output)
	_, err = handlers.Script{Command: []string{"./show"}, Dir: dir}.Handler()
	require.NoError(t, err, "a program path relative to Dir")
}

func TestScript_ContextPreventsShellInjection(t *testing.T) {
	dir := t.TempDir()
	for _, param := range []string{`$(touch hit)`, "`touch hit`", `"; touch hit; "`, `\"; touch hit #`, `'; touch hit; '`, "\ntouch hit\n"} {
		// Like ssh, eval passes its arguments to a shell again.
		run := job.Run{Param: param, Data: map[string]string{param: param}}
		_, err := callKind(t.Context(), t, handlers.Script{Shell: `eval echo "$1"`, Dir: dir}, run)
		require.NoError(t, err, param)
		createdFiles, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, createdFiles, param)
	}
}

func TestScript_ErrorsOmitCommand(t *testing.T) {
	output, err := callKind(t.Context(), t, handlers.Script{Shell: "echo private; exit 3"}, job.Run{})
	require.EqualError(t, err, "the script failed: exit status 3")
	require.Equal(t, "private\n", output)
	program := filepath.Join(t.TempDir(), "private")
	require.NoError(t, os.Symlink("/bin/sh", program))
	handler, err := handlers.Script{Command: []string{program}}.Handler()
	require.NoError(t, err)
	require.NoError(t, os.Remove(program))
	require.EqualError(t, handler(t.Context(), job.Run{}), "the script could not start: no such file or directory")
}

func TestScript_OutputIsRedactedTail(t *testing.T) {
	const secret = "correct-horse"
	filler := strings.Repeat(".", job.MaxOutputBytes-2*len("***"))
	script := handlers.Script{Shell: "cat", Stdin: strings.Repeat("x", 1<<20) + secret + filler + secret, Secrets: []string{secret, "."}}
	output, err := callKind(t.Context(), t, script, job.Run{})
	require.NoError(t, err)
	require.Equal(t, "***"+filler+"***", output)
}

func TestScript_KillsChildProcesses(t *testing.T) {
	for name, test := range map[string]struct {
		shell          string
		cause          error
		expectedOutput string
	}{
		"handles SIGTERM":       {`trap 'echo cleaned; exit 0' TERM; sleep 600 >fifo & wait`, job.ErrTimeout, "cleaned"},
		"ignores SIGTERM":       {`trap '' TERM; sleep 600 >fifo & wait`, job.ErrShardLost, ""},
		"new process group":     {`exec timeout 700 sleep 600 >fifo`, job.ErrShutdown, ""},
		"orphan holds output":   {`exec 3>fifo; sleep 600 &`, nil, ""},
		"orphan without output": {`exec 3>fifo; sleep 600 >/dev/null 2>&1 &`, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath("timeout"); err != nil && strings.Contains(test.shell, "timeout") {
				t.Skip(err)
			}
			dir := t.TempDir()
			require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			childExited := make(chan error, 1)
			go func() {
				fifo, err := os.Open(filepath.Join(dir, "fifo")) // returns once the child has opened the write end
				if err == nil {
					defer fifo.Close()
					if test.cause != nil {
						_, _ = fifo.Read(make([]byte, 1))
						cancel(test.cause)
					}
					_, err = io.ReadAll(fifo)
				}
				childExited <- err
			}()
			shell := strings.Replace(test.shell, "sleep 600 >fifo", `sh -c 'echo; exec sleep 600' >fifo`, 1)
			output, err := callKind(ctx, t, handlers.Script{Shell: shell, Dir: dir}, job.Run{})
			if test.cause == nil {
				require.ErrorContains(t, err, "left processes running, which were killed")
			} else {
				require.ErrorIs(t, err, test.cause)
			}
			require.Contains(t, output, test.expectedOutput)
			select {
			case err := <-childExited:
				require.NoError(t, err)
			case <-time.After(time.Minute):
				require.Fail(t, "the child is still running")
			}
		})
	}
}

func TestScript_SucceedsIfChildrenEndSoonAfterIt(t *testing.T) {
	// The child continues once the script has been reaped.
	const child = `(while kill -0 $$; do sleep 0.01; done; touch finished) >/dev/null 2>&1 &`
	dir := t.TempDir()
	_, err := callKind(t.Context(), t, handlers.Script{Shell: child, Dir: dir}, job.Run{})
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(dir, "finished"))
}

func TestScript_EscapesInvalidOutputBytes(t *testing.T) {
	output, err := callKind(t.Context(), t, handlers.Script{Shell: "cat", Stdin: "\xbf\xe2 caf\xe9 上海"}, job.Run{})
	require.NoError(t, err)
	require.Equal(t, `\xbf\xe2 caf\xe9 上海`, output)
}

func TestScript_HandlerValidatesFields(t *testing.T) {
	for expected, script := range map[string]handlers.Script{
		"Command: needs a program":          {},
		"only one of":                       {Command: []string{"true"}, Shell: "true"},
		"a separate list item":              {Command: []string{"echo hello"}},
		`cannot run "./absent"`:             {Command: []string{"./absent"}},
		`directory "absent" does not exist`: {Shell: "true", Dir: "absent"},
		"Env: ":                             {Shell: "true", Env: map[string]string{"A=B": ""}},
		"NUL":                               {Shell: "a\x00"},
	} {
		_, err := script.Handler()
		require.ErrorContains(t, err, expected)
	}
}
