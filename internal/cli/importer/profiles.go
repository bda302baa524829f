package importer

import (
	"fmt"
	"go/build/constraint"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// The ids of Spring's settings for profiles.
const (
	activeProfilesID   = "spring.profiles.active"
	defaultProfilesID  = "spring.profiles.default"
	includedProfilesID = "spring.profiles.include"
	profileGroupPrefix = "spring.profiles.group."
	legacyOnProfileID  = "spring.profiles" // before Spring Boot 2.4
)

// maxProfiles is far above any real service, and bounds the time that an import takes.
const maxProfiles = 1000

var (
	// operandPattern matches a profile in an expression such as "prod & !(eu | us)".
	operandPattern = regexp.MustCompile(`[^\s!&|(),]+`)
	// profileNamePattern rejects unexpanded build variables, such as Maven's @profile@.
	profileNamePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@-]*$`)
)

// resolveProfiles returns the active profiles in Spring Boot's order: included ones first, and the members of a group after
// its name. It has only the default profile if no other is active.
func (c *converter) resolveProfiles(documents []document, requestedProfiles []string) ([]string, error) {
	common := slices.DeleteFunc(slices.Clone(documents), document.isConditional)
	resolver := profileResolver{converter: c, config: mergeDocuments(common), known: listKnownProfiles(documents)}
	for _, d := range slices.Backward(common) {
		resolver.activateList(d.findSetting(includedProfilesID))
	}
	for _, name := range requestedProfiles {
		if !resolver.isDefined(name) && name != "default" {
			return nil, fmt.Errorf("%s: no document or file is for the profile %q%s", c.path, name, formatKnownProfiles(resolver.known))
		}
		resolver.activate(name)
	}
	if len(requestedProfiles) == 0 {
		resolver.activateList(resolver.config.settingsByID[activeProfilesID])
	}
	if len(resolver.active) == 0 {
		resolver.activateList(resolver.config.settingsByID[defaultProfilesID])
	}
	if len(resolver.active) == 0 {
		resolver.activate("default")
	}
	return resolver.active, resolver.err
}

type profileResolver struct {
	*converter
	config        *springConfig
	known, active []string
	err           error
}

func (r *profileResolver) findGroup(name string) setting {
	return r.config.settingsByID[profileGroupPrefix+inputparse.NormalizeName(name)]
}

func (r *profileResolver) isDefined(name string) bool {
	return slices.Contains(r.known, name) || r.findGroup(name).value != ""
}

func (r *profileResolver) activate(name string) {
	if !slices.Contains(r.active, name) {
		r.active = append(r.active, name)
		r.activateList(r.findGroup(name))
	}
}

func (r *profileResolver) activateList(list setting) {
	advice := "write the name here"
	if list.id() == activeProfilesID {
		advice = "choose with --profile"
	}
	value, err := r.expandPlaceholders(r.config, list, false)
	if err != nil {
		r.err = list.position.errorf("%v; %s", err, advice)
		return
	}
	for _, name := range splitList(value) {
		switch {
		case len(r.active) >= maxProfiles:
			r.err = list.position.errorf("more profiles are active than the limit of %d", maxProfiles)
			return
		case !profileNamePattern.MatchString(name):
			r.err = list.position.errorf("%q is not a valid profile name; %s", textfmt.Abbreviate(name), advice)
			return
		case !r.isDefined(name) && name != "default":
			r.addNote(list.position, "the profile %q is active, but no document or file for it was found%s", name, formatKnownProfiles(r.known))
		}
		r.activate(name)
	}
}

func splitList(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func listKnownProfiles(documents []document) (names []string) {
	for _, d := range documents {
		names = append(names, d.listProfileNames()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// formatKnownProfiles returns the suffix of a message about an unknown profile.
func formatKnownProfiles(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; the profiles are " + textfmt.Abbreviate(strings.Join(names, ", "))
}

func (d document) isConditional() bool {
	return d.fileProfile != "" || d.onProfile.value != "" || d.onPlatform.value != ""
}

// listProfileNames returns the profile names that occur in the document's conditions.
func (d document) listProfileNames() []string {
	names := operandPattern.FindAllString(d.onProfile.value, -1)
	if d.fileProfile != "" {
		names = append(names, d.fileProfile)
	}
	return names
}

func (d document) matchesProfiles(active []string) (bool, error) {
	if d.fileProfile != "" && !slices.Contains(active, d.fileProfile) {
		return false, nil
	}
	if d.onProfile.value == "" {
		return true, nil
	}
	// With its operators doubled, a list of Spring's expressions is a Go build constraint.
	booleanExpression := operandPattern.ReplaceAllStringFunc(d.onProfile.value, func(name string) string {
		if !profileNamePattern.MatchString(name) {
			return "?"
		}
		return strconv.FormatBool(slices.Contains(active, name))
	})
	operators := strings.NewReplacer("&", "&&", "|", "||", ",", "||", "\n", " ")
	expression, err := constraint.Parse("//go:build " + operators.Replace(booleanExpression))
	if err != nil {
		return false, d.onProfile.position.errorf("%q is not a list of profiles, or an expression of them with !, &, | and ( )",
			textfmt.Abbreviate(d.onProfile.value))
	}
	return expression.Eval(func(literal string) bool { return literal == "true" }), nil
}
