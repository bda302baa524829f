package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron/registry"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Format is the newest storage format version that this build supports.
	Format int `json:"format"`
}

// readBuildInfo uses the version that the go command stamps from the module or its git tag.
func readBuildInfo() buildInfo {
	b := buildInfo{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Format: registry.Format}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(info.Main.Version, b.Version)
	}
	return b
}

func (a *app) newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  shardcron version --json",
		RunE: func(*cobra.Command, []string) error {
			b := readBuildInfo()
			return a.printResult(b, func() { a.stdout.printLinef("shardcron %s (%s, %s, format %d)", b.Version, b.Go, b.Platform, b.Format) })
		},
	}
}
