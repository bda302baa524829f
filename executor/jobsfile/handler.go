package jobsfile

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
)

// handlerFields holds the keys that define a script or an HTTP request. They are never stored in etcd.
type handlerFields struct{ script, dir, env, stdin, http *value }

func (fields *handlerFields) newFieldParsers() fieldParsers {
	return fieldParsers{
		"script": bindValue(&fields.script), "dir": bindValue(&fields.dir), "env": bindValue(&fields.env),
		"stdin": bindValue(&fields.stdin), "http": bindValue(&fields.http),
	}
}

// parseHandler returns nil if it has recorded a problem.
func (p *parser) parseHandler(fields handlerFields, line int) job.Handler {
	h := &handlerParser{parser: p, hasUnsetVariable: map[*yaml.Node]bool{}}
	switch scriptField := cmp.Or(fields.script, fields.dir, fields.env, fields.stdin); {
	case fields.http != nil && scriptField != nil:
		p.addProblem(scriptField.line, "%s: cannot be combined with http; a job is either a script or a request", scriptField.key)
	case fields.http != nil:
		return h.parseHTTP(*fields.http)
	case fields.script != nil:
		return h.parseScript(fields)
	default:
		p.addProblem(line, "script or http is required")
	}
	return nil
}

func (h *handlerParser) parseScript(fields handlerFields) job.Handler {
	script := handlers.Script{Dir: h.directory}
	switch fields.script.node.Kind {
	case yaml.ScalarNode:
		script.Shell = h.parseString(*fields.script)
	case yaml.SequenceNode:
		script.Command = h.parseArguments(*fields.script)
	default: // Script.Handler rejects the empty command
	}
	if fields.dir != nil {
		script.Dir = h.expandVariables(*fields.dir)
		if !filepath.IsAbs(script.Dir) {
			script.Dir = filepath.Join(h.directory, script.Dir)
		}
	}
	if fields.env != nil {
		script.Env = h.parseStringMap(*fields.env, h.expandVariables)
	}
	if fields.stdin != nil {
		script.Stdin = h.parseString(*fields.stdin)
	}
	script.Secrets = h.secrets
	return h.buildHandler(script, func(field string) value {
		return *cmp.Or(map[string]*value{"Dir": fields.dir, "Env": fields.env}[field], fields.script)
	})
}

// parseArguments substitutes no variables, because a secret in an argument would be visible in ps.
func (h *handlerParser) parseArguments(list value) []string {
	var args []string
	for i, item := range h.parseList(list) {
		arg := h.parseString(item)
		isShellCode := strings.ContainsAny(arg, " \n") || i > 0 && strings.HasPrefix(args[i-1], "-") && strings.HasSuffix(args[i-1], "c")
		if match := variablePattern.FindStringSubmatch(arg); match != nil && match[1] != "" && !isShellCode {
			h.addProblem(item.line, "script: ${%s} is not substituted in a list; write the script as one shell line", match[1])
		}
		args = append(args, arg)
	}
	return args
}

func (h *handlerParser) parseHTTP(v value) job.Handler {
	var request handlers.HTTP
	findValue := func(field string) value { return findField(v, field) }
	if v.node.Kind == yaml.ScalarNode {
		request.URL = h.expandVariables(v)
		findValue = func(string) value { return v }
	} else if !h.parseFields(v, fieldParsers{
		"url":             func(v value) { request.URL = h.expandVariables(v) },
		"method":          func(v value) { request.Method = h.parseString(v) },
		"headers":         func(v value) { request.Headers = h.parseStringMap(v, h.expandVariables) },
		"body":            func(v value) { request.Body = h.expandVariables(v) },
		"result":          func(v value) { request.Result = h.parseScalar(v, parseBool) },
		"timeout":         h.bindDuration(&request.Timeout),
		"connect_timeout": h.bindDuration(&request.ConnectTimeout),
	}) {
		return nil
	}
	request.Secrets = h.secrets
	return h.buildHandler(request, findValue)
}

// buildHandler calls definition.Handler, and records each error at the value that findValue returns for its field.
func (h *handlerParser) buildHandler(definition interface{ Handler() (job.Handler, error) }, findValue func(string) value) job.Handler {
	handler, err := definition.Handler()
	for _, err := range splitErrors(err) {
		kindErr, ok := errors.AsType[*handlers.KindError](err)
		if !ok {
			kindErr = &handlers.KindError{Rule: err.Error()}
		}
		switch v := findValue(kindErr.Field); {
		case h.hasUnsetVariable[v.node]:
		case kindErr.Missing:
			h.addMissing(v.line, "%s: %s", v.key, kindErr.Rule)
		default:
			h.addProblem(v.line, "%s: %s", v.key, kindErr.Rule)
		}
	}
	return handler
}
