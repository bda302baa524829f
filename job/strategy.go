package job

import (
	"fmt"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// The names of ElasticJob's strategies, which assign shards exactly as they do in ElasticJob.
const (
	AvgAllocation = "AVG_ALLOCATION"
	Odevity       = "ODEVITY"
	RoundRobin    = "ROUND_ROBIN"
)

// CheckStrategy rejects a misspelled built-in strategy name. Any other name may be a custom strategy, and is accepted.
func CheckStrategy(name string) error {
	name = textfmt.Abbreviate(name)
	builtins := []string{AvgAllocation, Odevity, RoundRobin}
	if nearest := inputparse.FindNearest(name, builtins, 1); nearest != "" && nearest != name {
		return fmt.Errorf("unknown strategy %q%s", name, inputparse.FormatSuggestion(nearest, builtins))
	}
	return nil
}
