package jobsfile

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 16 << 20

// File is a valid jobs file.
type File struct {
	// Jobs are in the file's order.
	Jobs []Entry
	// Queues are in the file's order.
	Queues []QueueEntry
	// Handlers are offered, by name, to jobs that are stored through the Client.
	Handlers map[string]job.Handler
}

// Entry is a job and its script or request.
type Entry struct {
	Job     job.Job
	Handler job.Handler
}

// QueueEntry is a task queue and its script or request.
type QueueEntry struct {
	Queue   job.Queue
	Handler job.Handler
}

// Report is the result of [Check] for a valid file.
type Report struct {
	Jobs   []job.Job
	Queues []job.Queue
	// Handlers are the names offered to stored jobs.
	Handlers []string
	// Missing lists the programs, directories and environment variables that the file needs and this host does not have.
	// [Load] would reject the file because of them.
	Missing Problems
}

// Problem is one error in a file.
type Problem struct {
	File string `json:"file"`
	// Line counts from 1. It is 0 for a problem of the whole file.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`

	// isMissing means that the problem depends on this host, and the file may be valid on another.
	isMissing bool
}

// String returns the problem as file:line: message.
func (p Problem) String() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems is the error returned for an invalid file, sorted by line.
type Problems []Problem //nolint:errname // it is also a list of warnings

// Error returns one problem per line.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// Load reads a file to run its jobs on this machine. Scripts run in the file's directory. If the
// file can be read, any error is [Problems].
func Load(path string) (*File, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	file, problems := parseFile(path, text)
	if len(problems) > 0 {
		return nil, problems
	}
	return file, nil
}

// Check is like [Load] for a file that may be intended for another host: missing programs, directories and environment
// variables are listed in Report.Missing and are not errors.
func Check(path string) (*Report, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return CheckText(path, text)
}

// CheckText is [Check] for a file's content.
func CheckText(path string, text []byte) (*Report, error) {
	file, problems := parseFile(path, text)
	report := &Report{Handlers: slices.Sorted(maps.Keys(file.Handlers))}
	var invalid Problems
	for _, problem := range problems {
		if problem.isMissing {
			report.Missing = append(report.Missing, problem)
		} else {
			invalid = append(invalid, problem)
		}
	}
	if len(invalid) > 0 {
		return nil, invalid
	}
	report.Jobs = slices.Grow(report.Jobs, len(file.Jobs))
	for _, entry := range file.Jobs {
		report.Jobs = append(report.Jobs, entry.Job)
	}
	for i := range file.Queues {
		report.Queues = append(report.Queues, file.Queues[i].Queue)
	}
	return report, nil
}

// readFile returns the content of path, or an error if it exceeds [MaxBytes].
func readFile(path string) ([]byte, error) {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err == nil && len(text) > MaxBytes {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB", path, MaxBytes>>20)
	}
	return text, err
}
