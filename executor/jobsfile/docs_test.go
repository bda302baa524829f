package jobsfile_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/jobsfile"
)

func TestCheckText_AcceptsManualExamples(t *testing.T) {
	var page []byte
	for _, name := range []string{"jobs-file", "pipelines", "tasks"} {
		content, err := os.ReadFile("../../docs/" + name + ".md")
		require.NoError(t, err)
		page = append(page, content...)
	}
	blocks := regexp.MustCompile("(?s)```yaml(.*?)```").FindAllSubmatch(page, -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		_, err := jobsfile.CheckText("jobs-file.md", block[1])
		require.NoError(t, err, "%s", block[1])
	}
}
