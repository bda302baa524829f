package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

var (
	// elasticJobNamespacePattern matches the namespaces of ElasticJob 2 and 3, and their usual prefixes if those are not declared.
	elasticJobNamespacePattern = regexp.MustCompile(`/schema/(ddframe/(job|reg)|elasticjob)/?$|^(job|reg|elasticjob)$`)
	// schedulingClassPattern matches the classes of beans that schedule a job without ElasticJob's namespace.
	schedulingClassPattern = regexp.MustCompile(`\.((Cron|Simple)Trigger(Factory)?Bean|(Spring)?JobScheduler|(Schedule|OneOff)JobBootstrap)$`)
)

func isJobElement(e *xmlElement) bool {
	return slices.Contains([]string{"job", "simple", "dataflow", "script", "bean"}, e.name.Local) &&
		elasticJobNamespacePattern.MatchString(e.name.Space)
}

// convertSpringXML converts the jobs of ElasticJob's Spring namespace under the root element <beans>.
func (c *converter) convertSpringXML(root *xmlElement) error {
	c.profiles = splitList(strings.Join(c.options.Profiles, ","))
	selector := beanSelector{converter: c, active: c.profiles}
	if len(c.profiles) == 0 {
		selector.active = []string{"default"}
	}
	if err := selector.selectElements(root); err != nil {
		return err
	}
	if err := selector.checkProfiles(root); err != nil {
		return err
	}
	config, err := c.loadPlaceholderValues(selector.elements)
	if err != nil {
		return err
	}
	beanClasses := map[string]string{}
	for _, e := range selector.elements {
		if e.name.Local == "bean" {
			beanClasses[cmp.Or(e.getAttribute("id"), e.getAttribute("name"))] = e.getAttribute("class")
		}
	}
	for _, e := range selector.elements {
		switch position := (sourcePosition{c.path, e.line}); {
		case isJobElement(e):
			c.convertJobElement(e, config, beanClasses)
		case e.name.Local == "zookeeper":
			c.addNote(position, "<zookeeper> is omitted: %s", clusterSettingAdvice["regcenter"])
		case elasticJobNamespacePattern.MatchString(e.name.Space):
			c.addNote(position, "<%s> is omitted: see the history package and shardcron describe", textfmt.Abbreviate(e.name.Local))
		case e.name.Local == "import":
			c.addNote(position, "<import> is not followed; import %q too if it has jobs", textfmt.Abbreviate(e.getAttribute("resource")))
		case e.name.Local == "scheduled-tasks" || schedulingClassPattern.MatchString(e.getAttribute("class")):
			c.addOmission(position, "omitted: this <%s> schedules work, but only ElasticJob's own elements are imported", e.name.Local)
		}
	}
	return nil
}

// beanSelector collects the children of the <beans> elements whose profile is active.
type beanSelector struct {
	*converter
	active   []string
	elements []*xmlElement
}

// getProfileCondition returns the profile attribute of <beans> as the condition of a document.
func (s *beanSelector) getProfileCondition(beans *xmlElement) document {
	profiles := beans.getAttribute("profile")
	if !strings.ContainsAny(profiles, "&|(") { // in a list, semicolons and spaces separate names too
		profiles = strings.Join(strings.FieldsFunc(profiles, func(r rune) bool { return strings.ContainsRune(",; ", r) }), ",")
	}
	return document{onProfile: setting{value: profiles, position: sourcePosition{s.path, beans.line}}}
}

func (s *beanSelector) selectElements(beans *xmlElement) error {
	condition := s.getProfileCondition(beans)
	if matches, err := condition.matchesProfiles(s.active); err != nil {
		return err
	} else if !matches {
		s.addNote(condition.onProfile.position, "the beans for %q are not applied; --profile chooses profiles",
			textfmt.Abbreviate(condition.onProfile.value))
		return nil
	}
	for _, child := range beans.children {
		if child.name.Local != "beans" {
			s.elements = append(s.elements, child)
		} else if err := s.selectElements(child); err != nil {
			return err
		}
	}
	return nil
}

// checkProfiles rejects a requested profile that no <beans> names.
func (s *beanSelector) checkProfiles(root *xmlElement) error {
	conditions := []document{s.getProfileCondition(root)}
	for e := range root.walkDescendants() {
		if e.name.Local == "beans" {
			conditions = append(conditions, s.getProfileCondition(e))
		}
	}
	known := listKnownProfiles(conditions)
	for _, name := range s.active {
		if name != "default" && !slices.Contains(known, name) {
			return sourcePosition{file: s.path}.errorf("no <beans> is for the profile %q%s", name, formatKnownProfiles(known))
		}
	}
	return nil
}

// attributePaths has the path of each attribute whose setting has another name in YAML.
var attributePaths = map[string][]string{
	"id": {"jobName"}, "class": {"jobClass"},
	"scriptcommandline": {"props", "script.command.line"}, "streamingprocess": {"props", "streaming.process"},
}

// convertJobElement converts e by way of the settings that the same job has in YAML.
func (c *converter) convertJobElement(e *xmlElement, config *springConfig, beanClasses map[string]string) {
	position := sourcePosition{c.path, e.line}
	// The first setting gives the job its position, also if e has no attributes.
	settings := []setting{{[]string{"registryCenterRef"}, "", position}}
	var spec jobSpec
	for _, attribute := range e.attributes {
		s := setting{[]string{attribute.Name.Local}, attribute.Value, position}
		switch name := inputparse.NormalizeName(attribute.Name.Local); {
		case attribute.Name.Space != "" || name == "xmlns" || name == "registrycenterref" || name == "regcenter":
		case name == "jobref":
			// If its placeholder is undefined, the reference still identifies the bean.
			reference, _ := c.expandPlaceholders(config, s, false)
			spec.externalCode = &externalCode{"the bean " + reference, reference}
			if class, err := c.expandPlaceholders(config, setting{s.path, beanClasses[reference], position}, false); err == nil && class != "" {
				spec.externalCode = newClassCode(class)
			}
		case attributePaths[name] != nil:
			settings = append(settings, setting{attributePaths[name], s.value, position})
		default:
			settings = append(settings, s)
		}
	}
	if e.name.Local == "script" {
		settings = append(settings, setting{[]string{"jobType"}, "SCRIPT", position})
	}
	for _, child := range e.children {
		if child.name.Local != "props" {
			settings = append(settings, setting{[]string{child.name.Local}, "present", sourcePosition{c.path, child.line}})
			continue
		}
		for _, prop := range child.children {
			settings = append(settings, setting{[]string{"props", prop.getAttribute("key")}, prop.text, sourcePosition{c.path, prop.line}})
		}
	}
	c.convertJob(spec, settings, 0, config)
}
