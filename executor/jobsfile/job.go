package jobsfile

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// parseJob parses one item of jobs. It returns false if item is not a mapping.
func (p *parser) parseJob(item value, handlers map[string]job.Handler) (Entry, bool) {
	var j job.Job
	var fields handlerFields
	var triggers, handlerName *value
	firstProblemIndex := len(p.problems)
	parsers := fields.newFieldParsers()
	maps.Copy(parsers, fieldParsers{
		"name":               p.bindString(&j.Name),
		"description":        p.bindString(&j.Description),
		"group":              p.bindString(&j.Group),
		"cron":               p.bindString(&j.Cron),
		"time_zone":          p.bindString(&j.TimeZone),
		"exclude":            func(v value) { j.Exclude = p.parseCalendar(v) },
		"triggers":           bindValue(&triggers),
		"spread":             p.bindDuration(&j.Spread),
		"depends_on":         p.bindString(&j.DependsOn),
		"wait_for":           func(v value) { j.WaitFor = p.parseWaitFor(v) },
		"pool":               func(v value) { j.Pool = p.parsePool(v) },
		"broadcast":          func(v value) { j.Broadcast = p.parseScalar(v, parseBool) },
		"shards":             func(v value) { j.Shards = p.parseInt(v, 1) },
		"shard_params":       func(v value) { j.ShardParams = p.parseShardParams(v) },
		"param":              p.bindString(&j.Param),
		"data":               func(v value) { j.Data = p.parseStringMap(v, p.parseStoredString) },
		"misfire":            func(v value) { p.parseEnum(v, &j.Misfire) },
		"misfire_threshold":  p.bindDuration(&j.MisfireThreshold),
		"delivery":           func(v value) { p.parseEnum(v, &j.Delivery) },
		"max_recoveries":     func(v value) { j.MaxRecoveries = p.parseInt(v, 1) },
		"timeout":            p.bindDuration(&j.Timeout),
		"ttl_after_finished": p.bindDuration(&j.TTLAfterFinished),
		"deadline":           p.bindDuration(&j.Deadline),
		"takeover_delay":     func(v value) { j.TakeoverDelay = p.parseScalar(v, parseTakeoverDelay) },
		"resolve_on_success": func(v value) { j.ResolveOnSuccess = p.parseScalar(v, parseBool) },
		"retry":              func(v value) { j.Retry = p.parseRetry(v) },
		"max_concurrent":     func(v value) { j.MaxConcurrent = p.parseInt(v, 0) },
		"strategy":           func(v value) { j.Strategy = p.parseStrategy(v) },
		"selector":           func(v value) { j.Selector = p.parseStringMap(v, p.parseStoredString) },
		"handler":            bindValue(&handlerName),
	})
	if !p.parseFields(item, parsers) {
		return Entry{}, false
	}
	if triggers != nil {
		for _, trigger := range p.parseList(*triggers) {
			j.Triggers = append(j.Triggers, p.parseTrigger(trigger, j.TimeZone))
		}
	}
	p.addValidationErrors(j.Validate(), item, p.problems[firstProblemIndex:])
	if handlerName == nil {
		return Entry{j, p.parseHandler(fields, item.line)}, true
	}
	name := p.parseString(*handlerName)
	handler, found := handlers[name]
	switch {
	case fields != handlerFields{}:
		p.addProblem(handlerName.line, "handler: cannot be combined with script, http, dir, env or stdin")
	case len(handlers) == 0:
		p.addProblem(handlerName.line, "handler %q: the file has no handlers", textfmt.Abbreviate(name))
	case !found:
		p.addUnknownName(handlerName.line, "handler", name, handlers)
	}
	return Entry{j, handler}, true
}

func (p *parser) bindDuration(target *time.Duration) func(value) {
	return func(v value) { *target = p.parseScalar(v, inputparse.ParseDuration) }
}

// parseShardParams parses a list as the list form of [job.Job.ShardParams], and a scalar as that field's text.
func (p *parser) parseShardParams(v value) string {
	if v.node.Kind == yaml.ScalarNode {
		return p.parseStoredString(v)
	}
	return job.FormatShardParams(p.parseStrings(v)...)
}

// parseWaitFor rejects a scalar with a comma, which would otherwise silently name one job that does not exist.
func (p *parser) parseWaitFor(v value) []string {
	if v.node.Kind == yaml.ScalarNode && strings.Contains(v.node.Value, ",") {
		p.addProblem(v.line, "wait_for %q: write a list, such as [orders, usage]", textfmt.Abbreviate(v.node.Value))
	}
	return p.parseStrings(v)
}

func (p *parser) parsePool(v value) (pool job.Pool) {
	previousErrorCount := p.errorCount
	if v.node.Kind == yaml.MappingNode {
		p.parseFields(v, fieldParsers{"name": p.bindString(&pool.Name), "limit": func(v value) {
			v.key = "pool.limit"
			pool.Limit = p.parseInt(v, 1)
		}})
	}
	if p.errorCount > previousErrorCount {
		return job.Pool{}
	}
	if pool.Name == "" || pool.Limit == 0 {
		p.addProblem(v.line, "pool: needs a name and a limit, such as {name: database, limit: 5}")
		return job.Pool{}
	}
	return pool
}

func (p *parser) parseStrategy(v value) string {
	name := p.parseStoredString(v)
	if err := job.CheckStrategy(name); err != nil {
		p.addProblem(v.line, "%v", err)
	}
	return name
}

func (p *parser) parseRetry(v value) (retry job.Retry) {
	if v.node.Kind == yaml.ScalarNode {
		return job.Retry{Max: p.parseInt(v, 0)}
	}
	if v.node.Kind == yaml.MappingNode && findField(v, "Max").node.IsZero() {
		p.addProblem(v.line, "retry: needs max, the number of retries")
	}
	p.parseFields(v, fieldParsers{
		"max":         func(v value) { retry.Max = p.parseInt(v, 0) },
		"backoff":     p.bindDuration(&retry.Backoff),
		"max_backoff": p.bindDuration(&retry.MaxBackoff),
	})
	return retry
}

func (p *parser) parseCalendar(v value) (calendar schedule.Calendar) {
	bindStrings := func(target *[]string) func(value) { return func(v value) { *target = p.parseStrings(v) } }
	p.parseFields(v, fieldParsers{
		"dates": bindStrings(&calendar.Dates), "yearly": bindStrings(&calendar.Yearly), "weekdays": bindStrings(&calendar.Weekdays),
		"windows": bindStrings(&calendar.Windows), "crons": bindStrings(&calendar.Crons),
	})
	return calendar
}

func (p *parser) parseTrigger(item value, jobZone string) (t job.Trigger) {
	var at, start, end *value
	p.parseFields(item, fieldParsers{
		"name":      p.bindString(&t.Name),
		"cron":      p.bindString(&t.Cron),
		"every":     p.bindDuration(&t.Every),
		"count":     func(v value) { t.Count = p.parseInt(v, 0) },
		"time_zone": p.bindString(&t.TimeZone),
		"at":        bindValue(&at),
		"start":     bindValue(&start),
		"end":       bindValue(&end),
		"exclude":   func(v value) { t.Exclude = p.parseCalendar(v) },
		"data":      func(v value) { t.Data = p.parseStringMap(v, p.parseStoredString) },
	})
	zone, _ := schedule.LoadZone(cmp.Or(t.TimeZone, jobZone)) // Validate reports an invalid zone
	parseTime := func(v *value) time.Time {
		if v == nil {
			return time.Time{}
		}
		return p.parseScalar(*v, func(text string) (time.Time, error) {
			return inputparse.ParseFixedTime(text, cmp.Or(zone, time.UTC), v == end)
		})
	}
	t.At = parseTime(at)
	t.Start = parseTime(start)
	t.End = parseTime(end)
	return t
}

func parseTakeoverDelay(text string) (time.Duration, error) {
	return inputparse.ParseDurationOrOff(text, job.NoTakeoverDelay)
}
