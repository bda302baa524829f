package jobsfile

import (
	"maps"
	"slices"

	"github.com/shardcron/shardcron/job"
)

// parseQueues must follow parseJobs, since queues and jobs share their names. firstLines holds the line of each job.
func (p *parser) parseQueues(list value, file *File, firstLines map[string]int) {
	isQueue := map[string]bool{}
	for _, item := range p.parseList(list) {
		if entry, ok := p.parseQueue(item); ok {
			p.checkUniqueName(firstLines, "job or queue", entry.Queue.Name, item.line)
			file.Queues, isQueue[entry.Queue.Name] = append(file.Queues, entry), true
		}
	}
	for i := range file.Jobs {
		j := &file.Jobs[i].Job
		upstreams := j.ListUpstreams()
		if index := slices.IndexFunc(upstreams, func(name string) bool { return isQueue[name] }); index >= 0 {
			p.addProblem(firstLines[j.Name], "a job cannot depend on the queue %q, which has no ticks", upstreams[index])
		}
	}
}

// parseQueue parses one item of queues. It returns false if item is not a mapping.
func (p *parser) parseQueue(item value) (QueueEntry, bool) {
	var q job.Queue
	var fields handlerFields
	firstProblemIndex := len(p.problems)
	rejectSchedule := func(v value) {
		p.addProblem(v.line, "%s: a queue has no schedule; give each task its own when it is enqueued", v.key)
	}
	parsers := fields.newFieldParsers()
	maps.Copy(parsers, fieldParsers{
		"name":              p.bindString(&q.Name),
		"description":       p.bindString(&q.Description),
		"group":             p.bindString(&q.Group),
		"shards":            func(v value) { q.Shards = p.parseInt(v, 1) },
		"max_concurrent":    func(v value) { q.MaxConcurrent = p.parseInt(v, 1) },
		"max_tasks":         func(v value) { q.MaxTasks = p.parseInt(v, 1) },
		"misfire":           func(v value) { p.parseEnum(v, &q.Misfire) },
		"misfire_threshold": p.bindDuration(&q.MisfireThreshold),
		"delivery":          func(v value) { p.parseEnum(v, &q.Delivery) },
		"timeout":           p.bindDuration(&q.Timeout),
		"retry":             func(v value) { q.Retry = p.parseRetry(v) },
		"selector":          func(v value) { q.Selector = p.parseStringMap(v, p.parseStoredString) },
		"stdin":             func(v value) { p.addProblem(v.line, "stdin: cannot be set in a queue, since it is the task's payload") },
	})
	if !findField(item, "Cron").node.IsZero() { // only then, so that no hint lists cron as a valid key
		parsers["cron"] = rejectSchedule
	}
	if !p.parseFields(item, parsers) {
		return QueueEntry{}, false
	}
	p.addValidationErrors(q.Validate(), item, p.problems[firstProblemIndex:])
	if fields.http != nil {
		if body := findField(*fields.http, "Body"); !body.node.IsZero() {
			p.addProblem(body.line, "body: cannot be set in a queue, since it is the task's payload")
		}
		if result := findField(*fields.http, "Result"); !result.node.IsZero() {
			p.addProblem(result.line, "result: cannot be set in a queue, since a task has no result")
		}
	}
	return QueueEntry{q, p.parseHandler(fields, item.line)}, true
}
