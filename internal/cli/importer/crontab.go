package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/internal/util/yamltext"
	"github.com/shardcron/shardcron/schedule"
)

var (
	variablePattern = regexp.MustCompile(`^([A-Za-z_]\w*)\s*=\s*(.*)$`)
	// schedulePattern matches the start of an entry. A leading - is cronie's "do not log". The minute and the hour have no
	// letters but Jenkins's H, so that prose is not taken for an entry.
	schedulePattern = regexp.MustCompile(`^-?(@(?i:every)\s+\S+|@[a-zA-Z]+|(?:[\d*~H][\d*~H,/()-]*\s+){2}\S+\s+\S+\s+\S+)(?:\s+|$)`)
	// optionsPattern matches the options of cronie and the BSDs before a command.
	optionsPattern = regexp.MustCompile(`^(?:-[nqs]+\s+)+`)
	// scheduleFieldPattern matches a sixth field, where cron would expect the command.
	scheduleFieldPattern = regexp.MustCompile(`^(?i:[\d*?,/#L-]|MON|TUE|WED|THU|FRI|SAT|SUN)+$`)
)

// maxVariables bounds the environment that each job repeats.
const maxVariables = 1000

// crontabParser holds the state that earlier lines of a crontab set for later ones.
type crontabParser struct {
	*converter
	env      map[string]templateString
	shell    string
	zone     string
	comments []string
	// nameCounts is the number of jobs with each base name, and userJobCounts the number for each user.
	nameCounts, userJobCounts map[string]int
	// repeatedVariableCount is the sum of the sizes of the jobs' copies of env.
	repeatedVariableCount int
}

// convertCrontab parses source by the rules of Debian's cron, plus cronie's CRON_TZ.
func (c *converter) convertCrontab(source string) error {
	lines, err := splitLines(c.path, source)
	if err != nil {
		return err
	}
	p := crontabParser{
		converter: c, env: map[string]templateString{}, nameCounts: map[string]int{}, userJobCounts: map[string]int{},
	}
	firstInvalidLine := 0
	for i, line := range lines {
		if len(c.jobs) > maxJobs {
			return nil
		}
		if p.repeatedVariableCount > yamltext.MaxIndicators {
			return fmt.Errorf("%s: its jobs would have more environment variables in total than the limit of %d", c.path, yamltext.MaxIndicators)
		}
		line = strings.TrimSpace(line)
		if comment, found := strings.CutPrefix(line, "#"); found {
			p.comments = append(p.comments, strings.TrimSpace(comment))
			continue
		}
		if variable := variablePattern.FindStringSubmatch(line); variable != nil {
			p.setVariable(i+1, variable[1], unquote(variable[2]))
		} else if cronExpression, rest, found := cutSchedule(line); found {
			p.parseEntry(i+1, cronExpression, rest)
		} else if line != "" {
			firstInvalidLine = cmp.Or(firstInvalidLine, i+1)
			p.addOmission(sourcePosition{c.path, i + 1}, "omitted: %s", invalidLineReason)
		}
		p.comments = nil
	}
	// Such a file is a script or a document that quotes entries, which must not become jobs.
	if c.omittedCount > len(c.jobs) {
		return c.newFormatError(firstInvalidLine, "not a crontab: %s, and such lines outnumber the entries", invalidLineReason)
	}
	c.addLineNote(0, "each job now runs on one node of the cluster, and a tick is skipped if the previous run delays it by a minute")
	return nil
}

const invalidLineReason = "the line is neither a setting nor five time fields and a command"

// cutSchedule splits an entry into its cron expression and the rest of the line.
func cutSchedule(line string) (cronExpression, rest string, found bool) {
	match := schedulePattern.FindStringSubmatch(line)
	if match == nil {
		return "", "", false
	}
	return strings.Join(strings.Fields(match[1]), " "), line[len(match[0]):], true
}

func unquote(value string) string {
	if len(value) >= 2 && (value[0] == '"' || value[0] == '\'') && value[len(value)-1] == value[0] {
		return value[1 : len(value)-1]
	}
	return value
}

func (p *crontabParser) setVariable(line int, name, value string) {
	switch name {
	case "CRON_TZ":
		p.zone = value
	case "MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING":
		if value != "" {
			p.addLineNote(line, "%s is omitted: output is kept with each run and is not mailed", name)
		}
	case "RANDOM_DELAY":
		p.addLineNote(line, "RANDOM_DELAY is omitted; spread delays a job by a fixed amount")
	default:
		if name == "SHELL" {
			p.shell = value
		}
		if name == "TZ" {
			p.addLineNote(line, "TZ is passed to the scripts but, as in cron, does not affect the schedule; time_zone does")
		}
		if _, exists := p.env[name]; !exists && len(p.env) == maxVariables {
			p.addLineNote(line, "%s is omitted: the limit is %d variables", name, maxVariables)
			return
		}
		p.env[name] = templateString(escapeVariables(value))
	}
}

func (p *crontabParser) parseEntry(line int, cronExpression, rest string) {
	// Cron neither runs a missed tick nor repeats a run after a crash.
	spec := jobSpec{
		Cron: quotedString(cronExpression), TimeZone: p.zone, Misfire: "skip", MisfireThreshold: "1m", Delivery: "at-most-once",
		Dir: cmp.Or(p.env["HOME"], "${HOME}"), Env: maps.Clone(p.env),
		position: sourcePosition{p.path, line}, comments: p.comments,
	}
	if first, _ := cutWord(rest); scheduleFieldPattern.MatchString(first) {
		spec.skipf("it has more than the five time fields of a crontab")
	} else {
		rest = p.cutUser(&spec, rest)
	}
	if strings.EqualFold(cronExpression, "@reboot") {
		spec.skipf("@reboot is not a schedule; start the command from the host's init system")
	}
	for _, note := range schedule.ListNotes(cronExpression) {
		p.addLineNote(line, "%s", note)
	}
	if options := optionsPattern.FindString(rest); options != "" {
		rest = rest[len(options):]
		p.addLineNote(line, "cron's option %s is omitted: output is kept with each run and is not mailed, and runs never overlap",
			textfmt.Abbreviate(strings.TrimSpace(options)))
	}
	command, input := splitAtPercent(rest)
	if input != "" {
		p.addLineNote(line, `as in cron, the first %% ends the command and the rest is its input; cron needs \%% for a literal %%`)
	}
	parsed := p.parseShellLine(spec.position, command)
	spec.Name = p.allocateName(deriveJobName(parsed))
	command = p.awaitBackgroundWork(&spec, command, parsed, p.shell)
	spec.Script = scriptSpec{Line: command}
	spec.Stdin = quotedString(input)
	if p.shell != "" && p.shell != "/bin/sh" && command != "" {
		spec.Script = scriptSpec{Args: []string{p.shell, "-c", command, p.shell}} // the last is $0, so that $1 is the context
	}
	p.jobs = append(p.jobs, spec)
	p.repeatedVariableCount += len(spec.Env)
}

func (p *crontabParser) allocateName(baseName string) literalString {
	name := baseName
	for p.nameCounts[name] > 0 {
		p.nameCounts[baseName]++
		name = fmt.Sprint(baseName, "-", p.nameCounts[baseName])
	}
	p.nameCounts[name]++
	return literalString(name)
}

// splitAtPercent applies cron's rule: the first % starts the input, in which each further one is
// a line break, and \% is a plain percent sign.
func splitAtPercent(line string) (command, input string) {
	line = strings.NewReplacer(`\\`, `\\`, `\%`, "%", "%", "\n").Replace(line)
	command, input, _ = strings.Cut(line, "\n")
	if input != "" && !strings.HasSuffix(input, "\n") {
		input += "\n"
	}
	return strings.TrimSpace(command), input
}
