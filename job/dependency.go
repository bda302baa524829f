package job

import (
	"fmt"
	"slices"
	"strings"
)

// ListUpstreams returns DependsOn and WaitFor, or nil if the job has no DependsOn.
func (j *Job) ListUpstreams() []string {
	if j.DependsOn == "" {
		return nil
	}
	return append([]string{j.DependsOn}, j.WaitFor...)
}

// CheckDependencyCycle returns a [*FieldError] that lists the chain by which the named job depends on
// itself, or nil. listUpstreams returns a job's [Job.ListUpstreams].
func CheckDependencyCycle(name string, listUpstreams func(name string) []string) error {
	chain, isVisited := []string{name}, map[string]bool{}
	var findCycle func(current string) bool
	findCycle = func(current string) bool {
		for _, upstream := range listUpstreams(current) {
			if isVisited[upstream] {
				continue
			}
			chain, isVisited[upstream] = append(chain, upstream), true
			if upstream == name || findCycle(upstream) {
				return true
			}
			chain = chain[:len(chain)-1]
		}
		return false
	}
	if !findCycle(name) {
		return nil
	}
	return NewUpstreamError(name, listUpstreams(name), chain[1], fmt.Sprintf("forms a cycle: %.1000s", strings.Join(chain, " → ")))
}

// NewUpstreamError returns the error for one of a job's upstreams, under the field that names it.
func NewUpstreamError(name string, upstreams []string, upstream, rule string) *FieldError {
	field := "WaitFor"
	if upstream == upstreams[0] {
		field = "DependsOn"
	}
	return &FieldError{Job: name, Field: field, Value: upstream, Rule: rule}
}

// SortByDependency returns names with each job after its upstreams, in linear time. isOnCycle holds at least one job of
// each cycle; the order breaks the cycle at that job.
func SortByDependency(names []string, listUpstreams func(name string) []string) (ordered []string, isOnCycle map[string]bool) {
	const unvisited, open, closed = 1, 2, 3
	marks := make(map[string]int, len(names))
	for _, name := range names {
		marks[name] = unvisited
	}
	isOnCycle = map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		marks[name] = open
		for _, upstream := range listUpstreams(name) {
			switch marks[upstream] {
			case unvisited:
				visit(upstream)
			case open:
				isOnCycle[name] = true
			}
		}
		marks[name], ordered = closed, append(ordered, name)
	}
	for _, name := range names {
		if marks[name] == unvisited {
			visit(name)
		}
	}
	return ordered, isOnCycle
}

// CheckDependentCount returns an error if parent, which has dependentCount dependents, cannot take another.
func CheckDependentCount(parent string, dependentCount int) error {
	if dependentCount >= MaxDependents {
		return fmt.Errorf("%d jobs depend on %q already, which is the limit", MaxDependents, parent)
	}
	return nil
}

func (v *validator) checkDependencies(j *Job) {
	if j.DependsOn != "" && j.DependsOn == j.Name {
		v.addError("DependsOn", j.DependsOn, "a job cannot depend on itself")
	}
	switch list := strings.Join(j.WaitFor, ", "); {
	case len(j.WaitFor) > MaxWaitFor:
		v.addError("WaitFor", list, fmt.Sprintf("names %d jobs; the limit is %d", len(j.WaitFor), MaxWaitFor))
		return
	case len(j.WaitFor) > 0 && j.DependsOn == "":
		v.addError("WaitFor", list, "requires DependsOn, which supplies the ticks")
	}
	for i, upstream := range j.WaitFor {
		v.checkName("WaitFor", upstream, MaxNameBytes)
		switch {
		case upstream == j.Name:
			v.addError("WaitFor", upstream, "a job cannot wait for itself")
		case upstream != "" && (upstream == j.DependsOn || slices.Contains(j.WaitFor[:i], upstream)):
			v.addError("WaitFor", upstream, "is named twice, in DependsOn or WaitFor")
		}
	}
}
