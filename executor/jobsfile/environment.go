package jobsfile

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// variablePattern matches the escape $${, or ${NAME} with an optional :-default.
var variablePattern = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

func substituteVariables(text string, lookup func(name, defaultSuffix string) string) string {
	return variablePattern.ReplaceAllStringFunc(text, func(found string) string {
		match := variablePattern.FindStringSubmatch(found)
		if match[1] == "" {
			return "${"
		}
		return lookup(match[1], match[2])
	})
}

// parseStoredString parses a string that is stored in etcd, and therefore rejects environment variables.
func (p *parser) parseStoredString(v value) string {
	return substituteVariables(p.parseString(v), func(name, _ string) string {
		p.addProblem(v.line, "%s: is stored in etcd, so ${%s} is not substituted; use env or http, or write $${ for a literal ${", v.key, name)
		return ""
	})
}

// handlerParser parses one script or HTTP request. Its values stay on the node, so they may use environment variables.
type handlerParser struct {
	*parser
	secrets []string
	// hasUnsetVariable marks the values that cannot be validated because a variable is unset.
	hasUnsetVariable map[*yaml.Node]bool
}

func (h *handlerParser) expandVariables(v value) string {
	return substituteVariables(h.parseString(v), func(name, defaultSuffix string) string {
		text := os.Getenv(name)
		switch {
		case text == "" && defaultSuffix != "":
			return strings.TrimPrefix(defaultSuffix, ":-")
		case text == "" && strings.HasPrefix(name, "SHARDCRON_"):
			h.addMissing(v.line, "%s: the environment variable %s is not set; per-run values are in the context, not substituted", v.key, name)
		case text == "":
			h.addMissing(v.line, "%s: the environment variable %s is not set, or is empty", v.key, name)
		case !slices.Contains([]string{"HOME", "HOSTNAME", "LANG", "LOGNAME", "PATH", "PWD", "TMPDIR", "TZ", "USER"}, name):
			h.secrets = append(h.secrets, text)
		}
		h.hasUnsetVariable[v.node] = h.hasUnsetVariable[v.node] || text == ""
		return text
	})
}
