package importer

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// completionIndexVariable is where an indexed Job's pod finds its index.
const completionIndexVariable = "JOB_COMPLETION_INDEX"

var (
	// referencePattern matches Kubernetes' escape $$, or its reference $(NAME).
	referencePattern = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	// importedNamePattern tells a variable of envFrom, as in $(DB_HOST), from a command substitution such as $(date).
	importedNamePattern = regexp.MustCompile(`^[A-Z_][A-Z\d_]*$`)
)

// convertPod sets the script that runs the pod's container, or externalCode if there is none. It returns that container.
func (c *converter) convertPod(pod manifestField, isIndexed bool) manifestField {
	spec := pod.spec
	containers := slices.Concat(pod.takeField("containers").listItems(), pod.takeField("initContainers").listItems())
	if len(containers) == 0 {
		spec.skipf("it has no jobTemplate.spec.template.spec.containers")
		return manifestField{pod.manifestReader, "container", nil}
	}
	var images []string
	for _, container := range containers {
		images = append(images, container.takeField("image").getText())
	}
	imageList := strings.Join(images, ", ")
	spec.comments = append(spec.comments, "Image: "+imageList)
	switch command := containers[0].takeField("command").listItems(); {
	case len(containers) > 1:
		spec.externalCode = &externalCode{fmt.Sprintf("%d containers (%s)", len(containers), imageList), string(spec.Name)}
	case len(command) == 0:
		spec.externalCode = &externalCode{"the entrypoint of the image " + imageList, string(spec.Name)}
		var arguments []string
		for _, argument := range containers[0].takeField("args").listItems() {
			arguments = append(arguments, argument.getText())
		}
		if len(arguments) > 0 {
			spec.comments = append(spec.comments, fmt.Sprintf("Arguments: %q", arguments))
		}
	default:
		c.addNote(spec.position, "job %q ran in the image %q; its command now runs on the agent's host", spec.Name, imageList)
		p := containerParser{converter: c, spec: spec, hasEnvFrom: containers[0].takeField("envFrom").isSet(), isIndexVariable: map[string]bool{}}
		p.isIndexVariable[completionIndexVariable] = isIndexed
		p.parseEnv(containers[0].takeField("env").listItems())
		p.parseCommand(slices.Concat(command, containers[0].takeField("args").listItems()))
		spec.Dir = templateString(escapeVariables(containers[0].takeField("workingDir").getText()))
	}
	return containers[0]
}

// containerParser converts a container's environment and command.
type containerParser struct {
	*converter
	spec       *jobSpec
	hasEnvFrom bool
	// isIndexVariable marks the variables that hold the completion index, which the script exports itself.
	isIndexVariable map[string]bool
}

func (p *containerParser) parseEnv(entries []manifestField) {
	p.spec.Env = map[string]templateString{}
	var externalNames []string
	for _, entry := range entries {
		name, source := entry.takeField("name").getText(), entry.takeField("valueFrom")
		switch {
		case !source.isSet():
			p.spec.Env[name] = templateString(p.expandReferences(entry.takeField("value").getText(), escapeVariables, p.formatEnvReference))
		case !syntax.ValidName(name):
			p.spec.skipf("the variable %q has a valueFrom, and its name is not valid in a shell", textfmt.Abbreviate(name))
		case strings.Contains(source.takeField("fieldRef").takeField("fieldPath").getText(), "job-completion-index"):
			p.isIndexVariable[name] = true
		default:
			p.spec.Env[name], externalNames = templateString("${"+name+"}"), append(externalNames, name)
			if source.takeField("secretKeyRef").takeField("optional").getBool() || source.takeField("configMapKeyRef").takeField("optional").getBool() {
				p.spec.Env[name] = templateString("${" + name + ":-}")
			}
		}
	}
	if p.hasEnvFrom {
		externalNames = append(externalNames, "the variables of envFrom")
	}
	if len(externalNames) > 0 {
		p.addNote(p.spec.position, "job %q: set %s in the agent's environment", p.spec.Name, strings.Join(externalNames, ", "))
	}
}

func (p *containerParser) formatEnvReference(name string) string {
	if p.isIndexVariable[name] {
		p.spec.skipf("a variable refers to $(%s); set that variable in the script", name)
	}
	value, found := p.spec.Env[name]
	if !found {
		return "${" + name + "}"
	}
	// Each reference can double a value.
	if p.expandedBytes += len(value); len(value) > maxValueBytes || p.expandedBytes > jobsfile.MaxBytes {
		p.spec.skipf("$(%s) expands beyond the limit of %d KiB for a value or %d MiB for all", name, maxValueBytes>>10, jobsfile.MaxBytes>>20)
		return ""
	}
	return string(value)
}

// parseCommand writes a shell line, since a list of arguments would get the run's context as one more.
func (p *containerParser) parseCommand(arguments []manifestField) {
	hasReference := false
	words := make([]string, len(arguments))
	for i, argument := range arguments {
		words[i] = p.expandReferences(argument.getText(), quoteWord, func(name string) string {
			if hasReference = true; !syntax.ValidName(name) {
				p.spec.skipf("the command refers to $(%s), whose name is not valid in a shell", textfmt.Abbreviate(name))
			}
			return `"$` + name + `"`
		})
	}
	line := strings.Join(words, " ")
	if len(words) == 3 && path.Base(words[0]) == "sh" && words[1] == "-c" && !hasReference {
		line = p.expandReferences(arguments[2].getText(), func(text string) string { return text }, nil)
	}
	var exports []string
	for name, isIndex := range p.isIndexVariable {
		if isIndex {
			exports = append(exports, "export "+name+`="$SHARDCRON_SHARD"; `)
		}
	}
	slices.Sort(exports)
	p.spec.Script.Line = strings.Join(exports, "") + strings.TrimRight(line, "\n")
}

// expandReferences applies formatReference to each $(NAME) of a defined variable, and formatLiteral to the text between them.
func (p *containerParser) expandReferences(text string, formatLiteral, formatReference func(string) string) string {
	var expanded, literal strings.Builder
	offset := 0
	for _, match := range referencePattern.FindAllStringIndex(text, -1) {
		literal.WriteString(text[offset:match[0]])
		reference := text[match[0]:match[1]]
		offset = match[1]
		name := strings.TrimSuffix(reference[2:], ")")
		_, isDefined := p.spec.Env[name]
		switch {
		case reference == "$$":
			literal.WriteString("$")
		case isDefined || p.isIndexVariable[name] || p.hasEnvFrom && importedNamePattern.MatchString(name):
			if literal.Len() > 0 {
				expanded.WriteString(formatLiteral(literal.String()))
				literal.Reset()
			}
			expanded.WriteString(formatReference(name))
		default:
			literal.WriteString(reference)
		}
	}
	if literal.WriteString(text[offset:]); literal.Len() > 0 || expanded.Len() == 0 {
		expanded.WriteString(formatLiteral(literal.String()))
	}
	return expanded.String()
}
