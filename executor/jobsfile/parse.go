package jobsfile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/util/yamltext"
	"github.com/shardcron/shardcron/job"
)

// maxProblems bounds the work and the output for a file that is not a jobs file at all.
const maxProblems = 200

const (
	// maxEntries bounds the jobs, the queues and the handlers of a file. An entry of two YAML lines takes kilobytes once it is parsed.
	maxEntries = 20_000
	// maxSchedules bounds the triggers and excluded crons of a file, which aliases can multiply and validation must compile.
	maxSchedules = 40_000
)

// parser converts YAML nodes to Go values, and collects problems.
type parser struct {
	path, directory string
	lines           []string
	problems        Problems
	// errorCount counts the problems without isMissing, and missingCount the others. Both include those beyond maxProblems.
	errorCount, missingCount int
}

// parseFile returns the parts of the file that could be parsed, and its problems sorted by line.
func parseFile(path string, data []byte) (*File, Problems) {
	p := &parser{path: path}
	p.directory, _ = filepath.Abs(filepath.Dir(path)) // on error, scripts run in the working directory
	file := &File{Handlers: map[string]job.Handler{}}
	if root := p.parseDocument(data); root != nil {
		p.parseRoot(root, file)
	}
	slices.SortStableFunc(p.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if p.missingCount > maxProblems {
		message := fmt.Sprintf("and %d more missing programs, directories or variables", p.missingCount-maxProblems)
		p.problems = append(p.problems, Problem{File: path, Message: message, isMissing: true})
	}
	if p.hasTooManyProblems() {
		p.problems = append(p.problems, Problem{File: path, Message: fmt.Sprintf("stopped after %d problems", maxProblems)})
	}
	return file, slices.Compact(p.problems)
}

// hasTooManyProblems ends the loops over mappings and lists, which aliases can make millions of entries long.
func (p *parser) hasTooManyProblems() bool { return p.errorCount > maxProblems }

func (p *parser) addProblem(line int, format string, args ...any) {
	p.errorCount++
	if !p.hasTooManyProblems() {
		p.problems = append(p.problems, Problem{File: p.path, Line: line, Message: fmt.Sprintf(format, args...)})
	}
}

func (p *parser) addMissing(line int, format string, args ...any) {
	p.missingCount++
	if p.missingCount <= maxProblems {
		p.problems = append(p.problems, Problem{File: p.path, Line: line, Message: fmt.Sprintf(format, args...), isMissing: true})
	}
}

func (p *parser) parseDocument(data []byte) *yaml.Node {
	var documents []*yaml.Node
	text, err := yamltext.Decode(data)
	if err == nil {
		p.lines = strings.Split(text, "\n")
		documents, err = yamltext.Parse(text)
	}
	switch {
	case err != nil:
		p.addProblem(err.Line, "%s", err.Message)
	case len(documents) == 0:
		// An editor may truncate the file while saving it; that must not unregister every job.
		p.addProblem(0, `the file is empty; for no jobs, write "jobs: []"`)
	case len(documents) > 1:
		p.addProblem(documents[1].Line, "a second document starts here; remove the --- and keep one list of jobs")
	case documents[0].Kind != yaml.MappingNode:
		p.addProblem(documents[0].Line, `a jobs file starts with "jobs:", and the list of jobs comes under it`)
	default:
		return documents[0]
	}
	return nil
}

func (p *parser) parseRoot(root *yaml.Node, file *File) {
	// Keys that start with x- only define anchors, and are ignored.
	filteredRoot := &yaml.Node{Kind: root.Kind, Line: root.Line}
	for pair := range slices.Chunk(root.Content, 2) {
		if !strings.HasPrefix(pair[0].Value, "x-") {
			filteredRoot.Content = append(filteredRoot.Content, pair...)
		}
	}
	var jobs, queues, handlers *value
	p.parseFields(value{filteredRoot, "the file", root.Line}, fieldParsers{"jobs": bindValue(&jobs), "queues": bindValue(&queues), "handlers": bindValue(&handlers)})
	if jobs == nil && queues == nil && handlers == nil && p.errorCount == 0 {
		p.addProblem(root.Line, `the file lists no jobs; if that is intended, write "jobs: []"`)
	}
	if handlers != nil && p.checkEntryCount(*handlers) {
		p.parseHandlers(*handlers, file)
	}
	firstLines := map[string]int{}
	if jobs != nil && p.checkEntryCount(*jobs) {
		p.parseJobs(*jobs, file, firstLines)
	}
	if queues != nil && p.checkEntryCount(*queues) {
		p.parseQueues(*queues, file, firstLines)
	}
}

// checkEntryCount reports whether list is within maxEntries, and adds a problem if it is not.
func (p *parser) checkEntryCount(list value) bool {
	isTooLong := list.node.Kind == yaml.SequenceNode && len(list.node.Content) > maxEntries
	if isTooLong {
		p.addProblem(list.line, "%s: has %d items, more than the limit of %d", list.key, len(list.node.Content), maxEntries)
	}
	return !isTooLong
}

func (p *parser) parseHandlers(list value, file *File) {
	firstLines := map[string]int{}
	for _, item := range p.parseList(list) {
		var name string
		var fields handlerFields
		parsers := fields.newFieldParsers()
		parsers["name"] = p.bindString(&name)
		if !p.parseFields(item, parsers) {
			continue
		}
		if err := job.CheckName(name, job.MaxNameBytes); err != nil {
			p.addProblem(item.line, "name: %v", err)
		}
		p.checkUniqueName(firstLines, "handler", name, item.line)
		file.Handlers[name] = p.parseHandler(fields, item.line)
	}
}

func (p *parser) parseJobs(list value, file *File, firstLines map[string]int) {
	scheduleCount := 0
	file.Jobs = slices.Grow(file.Jobs, min(len(list.node.Content), maxEntries))
	for _, item := range p.parseList(list) {
		if entry, ok := p.parseJob(item, file.Handlers); ok {
			p.checkUniqueName(firstLines, "job", entry.Job.Name, item.line)
			file.Jobs = append(file.Jobs, entry)
			if scheduleCount += countSchedules(&entry.Job); scheduleCount > maxSchedules {
				p.addProblem(item.line, "the file has more triggers and excluded crons than the limit of %d", maxSchedules)
				return
			}
		}
	}
	const maxCycleCount = 10 // each search is linear
	listUpstreams, cycleCount := indexUpstreams(file.Jobs), 0
	ordered, isOnCycle := job.SortByDependency(listNames(file.Jobs), listUpstreams)
	for _, name := range ordered {
		if !isOnCycle[name] || cycleCount == maxCycleCount || slices.Contains(listUpstreams(name), name) { // Validate reports a job that depends on itself
			continue
		}
		// The cycle is reported from the job at which the search entered it.
		closing, _ := errors.AsType[*job.FieldError](job.CheckDependencyCycle(name, listUpstreams))
		cycle, _ := errors.AsType[*job.FieldError](job.CheckDependencyCycle(closing.Value, listUpstreams))
		p.addProblem(firstLines[cycle.Job], "%s: %s", map[string]string{"DependsOn": "depends_on", "WaitFor": "wait_for"}[cycle.Field], cycle.Rule)
		cycleCount++
	}
}

func (p *parser) checkUniqueName(firstLines map[string]int, kind, name string, line int) {
	if first, isDuplicate := firstLines[name]; !isDuplicate {
		firstLines[name] = line
	} else if name != "" {
		p.addProblem(line, "there is already a %s named %q, on line %d", kind, name, first)
	}
}

// countSchedules counts each trigger of j, and each excluded cron that applies to it.
func countSchedules(j *job.Job) (count int) {
	for _, trigger := range j.AllTriggers() {
		count += 1 + len(trigger.Exclude.Crons)
	}
	return count
}
