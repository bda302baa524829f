package importer

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	scriptFilePattern  = regexp.MustCompile(`^([\pL\pN_-][\pL\pN_.-]{0,60})\.(sh|bash|py|rb|pl|php|js|jar)$`)
	programFilePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]{0,60}$`)
	unquotedPattern    = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

	// setupCommands usually precede a job's main program, and wrapperCommands run their first argument.
	setupCommands   = []string{"cd", "test", "[", ".", "source", "sleep", "command", "umask", "ulimit", "set", "trap", "exit"}
	wrapperCommands = []string{"exec", "nohup", "nice", "setsid", "env", "sudo", "chronic"}
)

// maxShellOperators limits the characters ( { & in a command. The parser's time is quadratic in nesting, and each & may be wrapped.
const maxShellOperators = 100

// parseShell accepts Bash's syntax, because /bin/sh is Bash on some systems. It returns nil for an invalid command.
func parseShell(command string) *syntax.File {
	if strings.Count(command, "(")+strings.Count(command, "{")+strings.Count(command, "&") > maxShellOperators {
		return nil
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	return file
}

// parseShellLine is parseShell, but returns an empty file and adds a note for an invalid command.
func (c *converter) parseShellLine(position sourcePosition, command string) *syntax.File {
	file := parseShell(command)
	if file == nil {
		c.addNote(position, "the command could not be parsed as a shell line and is copied unchanged; check that it runs, "+
			"and that it leaves no work in the background")
	}
	return cmp.Or(file, &syntax.File{})
}

// unquoteParts returns the text of a word's parts without quotes, and with a $ for each expansion.
func unquoteParts(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquoteParts(part.Parts))
		default:
			text.WriteString("$")
		}
	}
	return text.String()
}

// listWords returns the program and arguments of node, or nil if it is not a simple command.
func listWords(node syntax.Node) (words []string) {
	if call, ok := node.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			words = append(words, unquoteParts(word.Parts))
		}
	}
	return words
}

// quoteWord returns text as one word for /bin/sh. Unlike syntax.Quote, it accepts line breaks.
func quoteWord(text string) string {
	if unquotedPattern.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// deriveJobName returns the name of the first script or program that command runs, outside conditions if there is one.
func deriveJobName(command *syntax.File) string {
	var name, nameInCondition string
	var conditionEnd uint
	syntax.Walk(command, func(node syntax.Node) bool {
		var condition []*syntax.Stmt
		switch node := node.(type) {
		case *syntax.IfClause:
			condition = node.Cond
		case *syntax.WhileClause:
			condition = node.Cond
		case *syntax.Word:
			return false // a command substitution only computes a value
		case *syntax.CallExpr:
			if node.Pos().Offset() < conditionEnd {
				nameInCondition = cmp.Or(nameInCondition, findProgramName(listWords(node)))
			} else {
				name = cmp.Or(name, findProgramName(listWords(node)))
			}
		}
		if len(condition) > 0 {
			conditionEnd = max(conditionEnd, condition[len(condition)-1].End().Offset())
		}
		return name == ""
	})
	return cmp.Or(name, nameInCondition, "job")
}

// findProgramName uses no argument but a script's file name, because job names are stored in etcd and an argument may be a secret.
func findProgramName(words []string) string {
	words = slices.DeleteFunc(words, func(word string) bool { return strings.Contains(word, "=") || strings.Contains(word, "://") })
	for len(words) > 1 && slices.Contains(wrapperCommands, path.Base(words[0])) && !strings.HasPrefix(words[1], "-") {
		words = words[1:]
	}
	if len(words) == 0 || slices.Contains(setupCommands, words[0]) {
		return ""
	}
	for _, word := range words {
		for _, field := range strings.Fields(word) { // the argument of sh -c is a command
			if match := scriptFilePattern.FindStringSubmatch(path.Base(field)); match != nil {
				return match[1]
			}
		}
	}
	return programFilePattern.FindString(path.Base(words[0]))
}
