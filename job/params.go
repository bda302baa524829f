package job

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/shardcron/shardcron/internal/util/jsontext"
)

// FormatShardParams returns the list form of [Job.ShardParams], which gives params[i] to shard i unchanged.
func FormatShardParams(params ...string) string {
	if text := strings.Join(params, ","); !utf8.ValidString(text) {
		return "[" + text + "]" // for Validate to reject; JSON would replace the invalid bytes
	}
	return string(jsontext.Encode(append([]string{}, params...)))
}

// HasShardParamList reports whether ShardParams has the list form.
func (j *Job) HasShardParamList() bool { return isParamList(j.ShardParams) }

// isParamList is unambiguous, since the other form starts with a shard number or a comma.
func isParamList(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "[") }

// parseShardParams reads either form of [Job.ShardParams] into one parameter per shard, or nil if there are none.
func parseShardParams(text string, shards int) ([]string, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil, nil
	case isParamList(text):
		return parseParamList(text, shards)
	}
	return parseParamPairs(text, shards)
}

// parseParamList reads ["Beijing","Shanghai"].
func parseParamList(text string, shards int) ([]string, error) {
	var entries []*string // a pointer distinguishes null from ""
	if err := json.Unmarshal([]byte(strings.TrimSpace(text)), &entries); err != nil || slices.Contains(entries, nil) {
		return nil, errors.New(`a list must be a JSON array of strings, as in ["a,b","c"]`)
	}
	if len(entries) != shards {
		return nil, fmt.Errorf("the list needs one parameter for each shard (it has %d, and Shards is %d)", len(entries), shards)
	}
	params := make([]string, shards)
	for i, entry := range entries {
		params[i] = *entry
	}
	return params, nil
}

// parseParamPairs reads 0=Beijing,1=Shanghai.
func parseParamPairs(text string, shards int) ([]string, error) {
	params := make([]string, shards)
	seen := make([]bool, shards)
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		key, value, found := strings.Cut(entry, "=")
		shard, err := strconv.Atoi(strings.TrimSpace(key))
		switch {
		case !found || err != nil:
			return nil, fmt.Errorf(`%.60q is not a shard number, '=' and a parameter, as in 0=Beijing; for parameters with commas, use a list such as ["a,b","c"]`, entry)
		case shard < 0 || shard >= shards:
			return nil, fmt.Errorf("shard %d does not exist (Shards is %d, so 0 to %d)", shard, shards, shards-1)
		case seen[shard]:
			return nil, fmt.Errorf("shard %d is given twice", shard)
		case hasWrongSeparator(value):
			return nil, errors.New("entries must be separated by a plain comma (,)")
		}
		params[shard] = strings.TrimSpace(value)
		seen[shard] = true
	}
	return params, nil
}

// hasWrongSeparator reports whether a value such as "a，1=b" looks like two entries joined by something other
// than a comma.
func hasWrongSeparator(value string) bool {
	parts := strings.FieldsFunc("."+value, func(r rune) bool { return strings.ContainsRune("，；;、\n ", r) })
	for _, part := range parts[1:] {
		if key, _, found := strings.Cut(part, "="); found {
			if _, err := strconv.Atoi(key); err == nil {
				return true
			}
		}
	}
	return false
}
