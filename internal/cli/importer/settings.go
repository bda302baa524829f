package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/util/inputparse"
)

// setting is one value of a file with its full path. Spring treats a.b: c and a: {b: c} as equal, so keys are split at dots.
// A list item has a path segment such as [0].
type setting struct {
	path     []string
	value    string
	position sourcePosition
}

// maxDepth limits the number of segments in a path, and the nesting of placeholders.
const maxDepth = 16

var (
	segmentPattern      = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)
	indexSegmentPattern = regexp.MustCompile(`^\[\d+\]$`)
)

func isIndex(segment string) bool {
	return strings.HasPrefix(segment, "[") && indexSegmentPattern.MatchString(segment)
}

// splitKey splits key at dots, except inside brackets, which is how Spring escapes a key that contains dots.
func splitKey(key string) []string {
	segments := segmentPattern.FindAllString(key, maxDepth+1)
	for i, segment := range segments {
		if strings.HasPrefix(segment, "[") && !isIndex(segment) {
			segments[i] = segment[1 : len(segment)-1]
		}
	}
	return segments
}

// joinLists replaces each list of scalars by one comma-separated setting, which Spring treats as equal.
func joinLists(settings []setting) (joined []setting) {
	getList := func(item setting) setting { return setting{item.path[:len(item.path)-1], "", item.position} }
	groups := groupBy(settings, func(s setting) string {
		if isIndex(s.getLastSegment()) {
			return "list " + getList(s).id()
		}
		return "value " + s.id()
	})
	for _, items := range groups {
		if !isIndex(items[0].getLastSegment()) {
			joined = append(joined, items...)
			continue
		}
		listSetting := getList(items[0])
		slices.SortStableFunc(items, func(a, b setting) int {
			return cmp.Or(cmp.Compare(len(a.getLastSegment()), len(b.getLastSegment())), cmp.Compare(a.getLastSegment(), b.getLastSegment()))
		})
		values := make([]string, len(items))
		for i, item := range items {
			values[i] = item.value
		}
		listSetting.value = strings.Join(values, ",")
		joined = append(joined, listSetting)
	}
	return joined
}

// getSegment returns the normalized path segment at index i, or "" if i is out of range.
func (s setting) getSegment(i int) string {
	if i < 0 || i >= len(s.path) {
		return ""
	}
	return inputparse.NormalizeName(s.path[i])
}

func (s setting) getLastSegment() string { return s.getSegment(len(s.path) - 1) }

func (s setting) key() string { return strings.Join(s.path, ".") }

// id is the same for the camel, kebab and snake case spellings of a key. A job's name is not normalized.
func (s setting) id() string {
	if s.isSpringJobSetting() {
		return "elasticjob.jobs." + s.path[2] + "." + inputparse.NormalizeName(s.trimPath(3).key())
	}
	return inputparse.NormalizeName(s.key())
}

func (s setting) isSpringJobSetting() bool {
	return len(s.path) > 3 && s.getSegment(0) == "elasticjob" && s.getSegment(1) == "jobs"
}

func (s setting) trimPath(depth int) setting { return setting{s.path[depth:], s.value, s.position} }

// groupBy returns the groups in the order of their first settings.
func groupBy(settings []setting, key func(setting) string) (groups [][]setting) {
	groupIndexes := map[string]int{}
	for _, s := range settings {
		name := key(s)
		if _, seen := groupIndexes[name]; !seen {
			groupIndexes[name] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupIndexes[name]] = append(groups[groupIndexes[name]], s)
	}
	return groups
}
