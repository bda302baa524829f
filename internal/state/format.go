package state

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// The versions of a namespace's stored format.
const (
	// Format1 is that of the first release.
	Format1 = 1
	// Format2 adds ledgers, and the settings for which [Definition.RequiredFormat] returns it.
	Format2 = 2
	// LatestFormat is the newest format that this release reads, and that of a new namespace.
	LatestFormat = Format2
)

// numericWeekdaysPattern matches a cron of six or more fields with numeric weekdays and no "?". Format 1 rejects even 1-7 there.
var numericWeekdaysPattern = regexp.MustCompile(`^\s*(\S+=\S+\s+)?([^\s?=]+\s+){5}(\S*,)?[^\s,/#]*\d`)

// RequiredFormat returns the lowest format whose nodes all understand the definition. An older node
// would drop its unknown fields and run the job without them, or reject a value as invalid.
func (d *Definition) RequiredFormat() int {
	if d.Deadline != 0 || d.TTLAfterFinished != 0 ||
		d.ResolveOnSuccess || d.TakeoverDelay != 0 || len(d.WaitFor) > 0 || d.Pool.Name != "" || d.Broadcast || d.Queue != nil || d.HasShardParamList() ||
		slices.ContainsFunc(d.AllTriggers(), func(t job.Trigger) bool { return numericWeekdaysPattern.MatchString(t.Cron) }) {
		return Format2
	}
	return Format1
}

// ListOutdatedNodes returns the sorted IDs of the nodes that do not know format.
func ListOutdatedNodes(nodes map[string]*Node, format int) (ids []string) {
	for id, node := range nodes {
		if max(node.MaxFormat, Format1) < format {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// DescribeFormatWait explains why a job that requires format is not in force.
func DescribeFormatWait(nodes map[string]*Node, format int) string {
	const maxListedCount = 10
	ids := ListOutdatedNodes(nodes, format)
	if len(ids) == 0 {
		return fmt.Sprintf("its definition waits for the leader to raise the namespace to format %d", format)
	}
	return fmt.Sprintf("its definition requires format %d, and waits for %s to be upgraded or stopped: %s",
		format, textfmt.FormatCount(len(ids), "older node"), strings.Join(ids[:min(len(ids), maxListedCount)], ", "))
}
