package handlers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/shardcron/shardcron/job"
)

// resultFiles are the files through which one attempt of a script sets its result and reads those of other runs.
type resultFiles struct {
	// directory is private to the attempt. If createErr is set, it is a path under which no file can exist, so that only a
	// script that uses results fails for want of a temporary directory.
	directory string
	createErr error
}

// upstreamResult is one entry of SHARDCRON_UPSTREAM_FILE. Bytes replaces Value if that is not UTF-8, which JSON would alter.
type upstreamResult struct {
	Shard int    `json:"shard"`
	Value string `json:"value,omitempty"`
	Bytes []byte `json:"value_base64,omitempty"`
}

func createResultFiles() resultFiles {
	parent, err := filepath.Abs(os.TempDir()) // the script has another working directory
	var directory string
	if err == nil {
		directory, err = os.MkdirTemp(parent, "shardcron-run-")
	}
	return resultFiles{cmp.Or(directory, os.DevNull), err}
}

func (f resultFiles) remove() {
	if f.createErr == nil {
		_ = os.RemoveAll(f.directory) // a leftover directory does not change the outcome
	}
}

func (f resultFiles) getResultPath() string   { return filepath.Join(f.directory, "result") }
func (f resultFiles) getUpstreamPath() string { return filepath.Join(f.directory, "upstream.json") }

// prepare writes the upstream file, and returns the environment entries that name the files. If any source cannot be read, the
// file does not exist: a script that reads it then fails, where a missing key could pass for an empty list.
func (f resultFiles) prepare(ctx context.Context, run job.Run, output io.Writer) []string {
	entries := []string{variablePrefix + "RESULT_FILE=" + f.getResultPath()}
	sources := job.ListResultSources(run)
	if len(sources) == 0 {
		return entries
	}
	if f.createErr == nil {
		if err := f.writeUpstreamFile(ctx, run, sources); err != nil {
			_ = os.Remove(f.getUpstreamPath()) // exists only after a partial write
			fmt.Fprintf(output, "shardcron: %sUPSTREAM_FILE was not written: %v\n", variablePrefix, err)
		}
	}
	return append(entries, variablePrefix+"UPSTREAM_FILE="+f.getUpstreamPath())
}

func (f resultFiles) writeUpstreamFile(ctx context.Context, run job.Run, sources []string) error {
	entriesByJob := map[string][]upstreamResult{}
	for _, source := range sources {
		results, err := run.GetUpstreamResults(ctx, source)
		if err != nil {
			return err
		}
		entries := make([]upstreamResult, len(results))
		for i, result := range results {
			entries[i] = upstreamResult{Shard: result.Shard, Bytes: result.Value}
			if utf8.Valid(result.Value) {
				entries[i] = upstreamResult{Shard: result.Shard, Value: string(result.Value)}
			}
		}
		entriesByJob[source] = entries
	}
	content, err := json.Marshal(entriesByJob)
	if err != nil {
		return err
	}
	return os.WriteFile(f.getUpstreamPath(), append(content, '\n'), 0o600)
}

// storeResult passes the result file to Run.SetResult, if the script wrote one.
func (f resultFiles) storeResult(run job.Run) error {
	const name = variablePrefix + "RESULT_FILE"
	info, err := os.Stat(f.getResultPath())
	var value []byte
	switch {
	case f.createErr != nil || errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
	case !info.Mode().IsRegular(): // reading a FIFO would block
		return errors.New(name + " is not a regular file")
	case info.Size() > job.MaxResultBytes:
		return fmt.Errorf("%s has %d bytes; the limit of a result is %d", name, info.Size(), job.MaxResultBytes)
	default:
		value, err = os.ReadFile(f.getResultPath())
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read: %s", name, describeSystemError(err))
	}
	return run.SetResult(value)
}
