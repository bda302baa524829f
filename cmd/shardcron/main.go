// Command shardcron inspects and operates a shardcron cluster, and runs script and HTTP jobs from
// a jobs file. Start with "shardcron help".
package main

import (
	"os"

	"github.com/shardcron/shardcron/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
