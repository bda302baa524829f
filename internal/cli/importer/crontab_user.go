package importer

import (
	"regexp"
	"strings"
	"unicode"
)

// These patterns decide whether a word is a user or a program. PATH is not searched: it belongs to the importing machine,
// and a name such as postgres is both.
var (
	userNamePattern = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	// systemUserPattern matches the accounts that are not also programs, and serviceUserPattern some that may be.
	systemUserPattern  = regexp.MustCompile(`^(root|www-data|nobody|daemon|apache|ubuntu|ec2-user)$`)
	serviceUserPattern = regexp.MustCompile(`^(postgres|oracle|deploy|admin|app|www|jenkins|tomcat|munin|pi)$`)
	// commonProgramPattern matches shell keywords, and the programs that often have a path or a command as their first argument.
	commonProgramPattern = regexp.MustCompile(`^(cd|test|source|export|sleep|command|umask|ulimit|set|if|for|while|until|case|exec|eval|time|` +
		`(ba|da|z|k|c|tc)?sh|(python|php|perl|ruby|lua)[\d.]*|java|Rscript|bundle|npm|make|docker|kubectl|systemctl|service|` +
		`nice|ionice|nohup|setsid|env|sudo|su|flock|timeout|chronic|cronic|run-parts|run-one|logrotate|` +
		`find|rm|cp|mv|ln|cat|echo|printf|date|touch|mkdir|chmod|chown|ls|du|df|tar|gzip|rsync|ssh|scp|curl|wget|mysqldump|pg_dump)$`)
	// commandStartPattern matches a path, an assignment, a variable or a compound command.
	commandStartPattern = regexp.MustCompile(`^([\w.~-]*/|\w+=|[$(\[{]|\.$)`)
	// argumentStartPattern matches what cannot start a command: an option, an operator, a redirection, a number or a URL.
	argumentStartPattern = regexp.MustCompile(`^([-+|&;<>#\d]|\w+://)`)
)

func cutWord(line string) (word, rest string) {
	end := strings.IndexFunc(line, unicode.IsSpace)
	if end < 0 {
		return line, ""
	}
	return line[:end], strings.TrimSpace(line[end:])
}

// hasUserColumn reports whether any entry has a well-known account name where a user's crontab has the command.
func hasUserColumn(source string) bool {
	for line := range strings.Lines(source) {
		_, afterSchedule, _ := cutSchedule(strings.TrimSpace(line))
		if first, rest := cutWord(afterSchedule); systemUserPattern.MatchString(first) && rest != "" {
			return true
		}
	}
	return false
}

// cutUser returns the text after an entry's schedule without the user column. If the format was detected and the first word
// may be either a user or a program, it sets spec.skipReason.
func (p *crontabParser) cutUser(spec *jobSpec, text string) string {
	first, rest := cutWord(text)
	second, _ := cutWord(rest)
	isDetected, mayBeUser := p.options.Format == "", rest != "" && userNamePattern.MatchString(first)
	switch isProgram := commonProgramPattern.MatchString(first); {
	case p.format == SystemCrontab && !mayBeUser:
		spec.skipf("a system crontab needs a user before each command")
	case p.format == SystemCrontab && isDetected && isProgram:
		spec.skipf(ambiguousUserFormat, first)
	case p.format == SystemCrontab:
		if p.userJobCounts[first] == 0 {
			p.addNote(spec.position, "the jobs of the user %q will run as the user of the agent", first)
		}
		p.userJobCounts[first]++
		return rest
	case !isDetected || !mayBeUser || isProgram || scriptFilePattern.MatchString(first) || argumentStartPattern.MatchString(second):
	case serviceUserPattern.MatchString(first) || commandStartPattern.MatchString(second) || commonProgramPattern.MatchString(second):
		spec.skipf(ambiguousUserFormat, first)
	default:
		p.addNote(spec.position, "%q was read as a program; if it is a user, import with --format %s", first, SystemCrontab)
	}
	return text
}

const ambiguousUserFormat = "%q may be a program or a user; import with --format crontab or --format system-crontab"
