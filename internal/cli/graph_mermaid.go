package cli

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/shardcron/shardcron"
)

// formatMermaid returns a flowchart with a solid edge for DependsOn and a dotted one for WaitFor.
func formatMermaid(pipeline shardcron.Pipeline) string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	indexes := map[string]int{}
	for i, j := range pipeline.Jobs {
		indexes[j.Name] = i
		label := escapeMermaid(j.Name) + "<br>" + string(j.Outcome)
		if len(j.AffectedShards) > 0 && len(j.AffectedShards) < j.Shards {
			label += fmt.Sprintf(" on %d of %d shards", len(j.AffectedShards), j.Shards)
		}
		class := map[string]string{green: "succeeded", red: "failed", yellow: "incomplete"}[getStateStyle(string(j.Outcome))]
		fmt.Fprintf(&b, "  job%d[\"%s\"]:::%s\n", i, label, cmp.Or(class, "pending"))
	}
	for i, j := range pipeline.Jobs {
		if j.DependsOn != "" {
			fmt.Fprintf(&b, "  job%d --> job%d\n", indexes[j.DependsOn], i)
		}
		for _, upstream := range j.WaitFor {
			fmt.Fprintf(&b, "  job%d -.-> job%d\n", indexes[upstream], i)
		}
	}
	b.WriteString(`  classDef succeeded fill:#d8f3dc,stroke:#2d6a4f,color:#000
  classDef failed fill:#ffd9d9,stroke:#b00020,color:#000
  classDef incomplete fill:#fff0c2,stroke:#946200,color:#000
  classDef pending fill:#eee,stroke:#666,color:#000
`)
	return b.String()
}

// escapeMermaid writes punctuation as entity codes, so that text is read neither as Mermaid syntax nor as HTML or Markdown.
func escapeMermaid(text string) string {
	needsEscape := func(r rune) bool {
		return r <= unicode.MaxASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != ' ' && r != '-'
	}
	return replaceRunes(text, needsEscape, func(r rune) string { return fmt.Sprintf("#%d;", r) })
}
