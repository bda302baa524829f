package handlers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

// Script is a job that runs a program. Set one of Command and Shell.
//
// The program gets the run as ElasticJob's context JSON in an extra last argument, and in SHARDCRON_*
// variables. An exit status other than 0 fails the run. The tail of stdout and stderr becomes the
// run's output, except that a line "shardcron:progress DONE [TOTAL]" sets its progress.
// The program and its child processes are killed when the run ends or the node dies. A child
// that is still running 2 seconds after the program has exited fails the run.
//
// What the program writes to the file named in SHARDCRON_RESULT_FILE becomes the run's result. If the run has upstream jobs or
// follows a Before hook, SHARDCRON_UPSTREAM_FILE names their results as JSON: {"JOB": [{"shard": 0, "value": "12"}]}. That file
// does not exist if some of them cannot be read.
//
// As the handler of a queue, the program gets the task's ID in SHARDCRON_TASK_ID and its payload on standard input.
type Script struct {
	// Command is the program and its arguments. They are not interpreted by a shell.
	Command []string
	// Shell is a line for /bin/sh, in which $1 is the context. On Windows it is for PowerShell.
	Shell string
	// Dir is the working directory, against which a relative program path such as ./settle.sh is resolved. The default is the
	// node's.
	Dir string
	// Env is added to the node's environment, from which SHARDCRON_* variables are removed.
	Env map[string]string
	// Stdin is the program's standard input. If it is set, a task with a payload fails.
	Stdin string
	// Secrets are shown as *** in the run's output.
	Secrets []string
}

const variablePrefix = "SHARDCRON_"

var dataKeyPattern = regexp.MustCompile(`^\w+$`)

// Handler returns the job's handler, or a joined error with a [KindError] for each invalid field.
func (s Script) Handler() (job.Handler, error) {
	s.Command = slices.Clone(s.Command)
	s.Env = maps.Clone(s.Env)
	s.Secrets = slices.Clone(s.Secrets)
	var errs fieldErrors
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(s.Env[name], "\x00") {
			errs.add("Env", "a variable name must be non-empty and contain no =, and no name or value may contain a NUL character")
		}
	}
	if dir, err := os.Stat(cmp.Or(s.Dir, ".")); err != nil || !dir.IsDir() {
		errs.addMissing("Dir", fmt.Sprintf("directory %q does not exist", s.Dir))
	}
	hasShell := strings.TrimSpace(s.Shell) != ""
	switch {
	case hasShell && len(s.Command) > 0:
		errs.add("Shell", "set only one of Command and Shell")
	case strings.Contains(s.Shell+strings.Join(s.Command, ""), "\x00"):
		errs.add("Command", "must not contain a NUL character")
	case hasShell:
		s.checkProgram(&errs, "Shell", buildShellCommand(s.Shell, "")[0])
	case len(s.Command) == 0 || s.Command[0] == "":
		errs.add("Command", "needs a program to run, or a shell line")
	default:
		s.checkProgram(&errs, "Command", s.Command[0])
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return s.execute, nil
}

func (s Script) checkProgram(errs *fieldErrors, field, program string) {
	path := program
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		path, _ = filepath.Abs(filepath.Join(s.Dir, program)) // on error path is empty, and LookPath fails
	}
	if _, err := exec.LookPath(path); err != nil {
		rule := fmt.Sprintf("cannot run %q: %v", program, cmp.Or(errors.Unwrap(err), err))
		if strings.Contains(program, " ") {
			rule += "; pass each argument as a separate list item"
		}
		errs.addMissing(field, rule)
	}
}

func (s Script) buildCommand(run job.Run) *exec.Cmd {
	contextJSON := encodeShardingContext(run, isSafeInArgument)
	args := append(slices.Clip(s.Command), contextJSON)
	if len(s.Command) == 0 {
		args = buildShellCommand(s.Shell, contextJSON)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.Dir
	if s.Stdin != "" {
		cmd.Stdin = strings.NewReader(s.Stdin)
	} else if len(run.Payload) > 0 {
		cmd.Stdin = bytes.NewReader(run.Payload)
	}
	// The node's own SHARDCRON_* variables hold its etcd password, or another run's values.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, variablePrefix) })
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, buildRunVariables(run, contextJSON)...)
	return cmd
}

// buildRunVariables returns run as environment entries. Every name has variablePrefix, so run.Data cannot set PATH or LD_PRELOAD.
func buildRunVariables(run job.Run, contextJSON string) []string {
	entries := []string{
		"CONTEXT=" + contextJSON,
		"JOB=" + run.Job,
		"KEY=" + run.Key,
		"SCHEDULED=" + run.Scheduled.Format(time.RFC3339Nano),
		"TRIGGER=" + run.Trigger,
		"CAUSE=" + string(run.Cause),
		"SHARD=" + strconv.Itoa(run.Shard),
		"SHARDS=" + strconv.Itoa(run.Shards),
		"SHARD_PARAM=" + run.ShardParam,
		"PARAM=" + run.Param,
		"ATTEMPT=" + strconv.Itoa(run.Attempt),
		"MISSED=" + strconv.Itoa(run.Missed),
		"RECOVERED=" + strconv.FormatBool(run.Recovered),
		"FENCE=" + strconv.FormatInt(run.Fence, 10),
	}
	if run.TaskID != "" {
		entries = append(entries, "TASK_ID="+run.TaskID)
	}
	for _, key := range slices.Sorted(maps.Keys(run.Data)) {
		if dataKeyPattern.MatchString(key) {
			entries = append(entries, "DATA_"+strings.ToUpper(key)+"="+run.Data[key])
		}
	}
	for i := range entries {
		entries[i] = variablePrefix + entries[i]
	}
	return entries
}
