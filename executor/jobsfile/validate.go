package jobsfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// addValidationErrors records the errors of a job's or a queue's Validate, with line numbers and the file's key names.
func (p *parser) addValidationErrors(validationErr error, item value, parseProblems Problems) {
	// A value that failed to parse was left zero; suppress the validation errors that this causes.
	hasParseError := func(key string) bool {
		return slices.ContainsFunc(parseProblems, func(problem Problem) bool {
			return strings.HasPrefix(problem.Message, key+" ") || strings.HasPrefix(problem.Message, key+":")
		})
	}
	for _, err := range splitErrors(validationErr) {
		field, ok := errors.AsType[*job.FieldError](err)
		if !ok {
			p.addProblem(item.line, "%v", err)
			continue
		}
		v := findField(item, field.Field)
		if strings.HasPrefix(field.Field, "Pool.") {
			v.key = "pool." + v.key
		}
		switch {
		case field.Field == "ShardParams" && (hasParseError("shards") || hasParseError("shard_params")), field.Field == "Name" && hasParseError("name"),
			strings.HasSuffix(field.Field, ".Cron") && field.Value == "" && (hasParseError("every") || hasParseError("at")):
		case field.Value == "":
			p.addProblem(v.line, "%s: %s", v.key, replaceGoFieldNames(field.Rule))
		default:
			p.addProblem(v.line, "%s %q: %s", v.key, textfmt.Abbreviate(field.Value), replaceGoFieldNames(field.Rule))
		}
	}
}

func splitErrors(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	if err != nil {
		return []error{err}
	}
	return nil
}

var (
	goFieldPattern      = regexp.MustCompile(`"[^"]*"|\b(?:Cron|Every|At|Start|End|Triggers|Exclude|Shards|ShardParams|Param|Data|Command|Shell|DependsOn|WaitFor|Broadcast)\b`)
	wordBoundaryPattern = regexp.MustCompile(`([a-z])([A-Z])`)
	pathSegmentPattern  = regexp.MustCompile(`\w+`)
)

func convertToKey(goName string) string {
	return strings.ToLower(wordBoundaryPattern.ReplaceAllString(goName, "${1}_$2"))
}

// replaceGoFieldNames replaces the Go field names in rule by keys, except inside quotes.
func replaceGoFieldNames(rule string) string {
	return goFieldPattern.ReplaceAllStringFunc(rule, func(found string) string {
		if found[0] == '"' {
			return found
		}
		return convertToKey(found)
	})
}

// findField returns the value at a Go field path such as Triggers[1].Every. If the file omits it, the result has a zero node
// and the line of its nearest ancestor.
func findField(v value, path string) value {
	for _, segment := range pathSegmentPattern.FindAllString(path, -1) {
		next := value{node: &yaml.Node{}, key: convertToKey(segment), line: v.line}
		for i, child := range v.node.Content {
			switch {
			case v.node.Kind == yaml.SequenceNode && segment == fmt.Sprint(i):
				next = value{child, v.key, child.Line}
			case v.node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == next.key:
				next = value{v.node.Content[i+1], next.key, child.Line}
			}
		}
		v = next
	}
	return v
}

// keySynonyms maps other schedulers' keys, normalized, to the keys of a jobs file.
var keySynonyms = map[string]string{
	"jobname": "name", "schedule": "cron", "tz": "time_zone", "interval": "every", "every": "triggers", "at": "triggers",
	"command": "script", "cmd": "script", "run": "script", "shell": "script", "args": "script",
	"environment": "env", "cwd": "dir", "workdir": "dir", "workingdir": "dir", "url": "http", "uri": "url", "data": "body",
	"shardingtotalcount": "shards", "shardingitemparameters": "shard_params", "jobparameter": "param",
	"jobshardingstrategytype": "strategy", "failover": "delivery", "retries": "retry", "attempts": "max",
	"needs": "wait_for", "after": "depends_on", "slots": "limit", "size": "limit",
}

// addUnknownName records that name is not in validNames, and suggests the nearest valid name or lists them all.
func (p *parser) addUnknownName[V any](line int, kind, name string, validNames map[string]V) {
	const maxHintNames = 100 // a hint compares name with every valid name, or prints them all
	name = textfmt.Abbreviate(name)
	if len(validNames) > maxHintNames {
		p.addProblem(line, "unknown %s %q", kind, name)
		return
	}
	names, input := slices.Sorted(maps.Keys(validNames)), name
	if synonym := keySynonyms[inputparse.NormalizeName(name)]; slices.Contains(names, synonym) {
		input = synonym
	}
	hint := cmp.Or(inputparse.FormatSuggestion(input, names), "; expected one of "+strings.Join(names, ", "))
	p.addProblem(line, "unknown %s %q%s", kind, name, hint)
}
