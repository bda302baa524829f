package importer

import (
	"cmp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// shardParamsSpec is text such as 0=a,1=b, or a list with one parameter for each shard.
type shardParamsSpec struct {
	Pairs string
	List  []string
}

func (s shardParamsSpec) MarshalYAML() (any, error) {
	if s.List == nil {
		return literalString(s.Pairs).MarshalYAML()
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, param := range s.List {
		list.Content = append(list.Content, newScalarNode(escapeVariables(param), 0))
	}
	return list, nil
}

// shardParam is an entry such as 0=a, in which a may have commas.
type shardParam struct {
	shard int
	// fragments are the entry's parts between commas. The first has the shard number.
	fragments []string
}

// splitShardParams returns nil unless text starts with a shard number and an equals sign.
func splitShardParams(text string) (params []shardParam) {
	for fragment := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		key, _, hasValue := strings.Cut(fragment, "=")
		switch shard, err := strconv.Atoi(strings.TrimSpace(key)); {
		case hasValue && err == nil && shard >= 0:
			params = append(params, shardParam{shard, []string{fragment}})
		case params == nil:
			return nil
		case strings.TrimSpace(fragment) != "":
			last := &params[len(params)-1]
			last.fragments = append(last.fragments, fragment)
		}
	}
	return params
}

// convertShardParams drops the parameters of shards that do not exist, which ElasticJob ignores, and uses the list form if a
// parameter has a comma. It leaves anything invalid for validateItem to report.
func (p *jobParser) convertShardParams() {
	shardCount, err := strconv.Atoi(strings.TrimSpace(string(cmp.Or(p.Shards, "1"))))
	params := splitShardParams(p.ShardParams.Pairs)
	if err != nil || shardCount < 1 || shardCount > job.MaxShards || params == nil {
		return
	}
	var entries, unusedShards []string
	values, hasComma := map[int]string{}, false
	for _, param := range params {
		if param.shard >= shardCount {
			unusedShards = append(unusedShards, strconv.Itoa(param.shard))
			continue
		}
		entry := strings.Join(param.fragments, ",")
		_, values[param.shard], _ = strings.Cut(entry, "=")
		entries, hasComma = append(entries, entry), hasComma || len(param.fragments) > 1
	}
	if len(unusedShards) > 0 {
		p.ShardParams.Pairs = strings.Join(entries, ",")
		p.addNote(p.position, "job %q has %s, so the parameter of shard %s was never used and is omitted",
			p.Name, textfmt.FormatCount(shardCount, "shard"), textfmt.Abbreviate(strings.Join(unusedShards, ", ")))
	}
	// With a shard missing or repeated, the comma is more likely a mistake, as in 0=a,1:b.
	if hasComma && len(values) == shardCount && len(entries) == shardCount {
		for shard := range shardCount {
			p.ShardParams.List = append(p.ShardParams.List, strings.TrimSpace(values[shard]))
		}
		p.addNote(p.position, "job %q: a comma that no shard number follows is kept in its parameter, so shard_params is a list", p.Name)
	}
}
