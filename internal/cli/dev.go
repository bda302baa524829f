package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/console"
	"github.com/shardcron/shardcron/embedded"
	"github.com/shardcron/shardcron/internal/cli/historydb"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// defaultDataDirectory is per user, so that other commands find it from any working directory.
func defaultDataDirectory() (string, error) {
	base, err := os.UserConfigDir()
	return filepath.Join(base, "shardcron", "dev"), err
}

func getHistoryPath(directory string) string { return filepath.Join(directory, "history.db") }

// devServer runs etcd, an agent and the console in one process.
type devServer struct {
	agent
	console       consoleFlags
	dataDirectory string
}

type devInfo struct {
	Console   string   `json:"console"`
	Endpoints []string `json:"endpoints"`
	Namespace string   `json:"namespace"`
	Data      string   `json:"data"`
}

func (a *app) newDevCommand() *cobra.Command {
	var d devServer
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run etcd, an agent and the console on this machine",
		Long: `Run an embedded etcd, an agent with a SQLite history, and the console. The data is kept
between starts, and the other commands find it with no flags.

Its etcd listens on the address of --endpoints, which must be a loopback one. SIGHUP
reloads the jobs file.`,
		Example: `  shardcron dev --file jobs.yaml
  shardcron dev --endpoints 127.0.0.1:23790 --listen 127.0.0.1:9000 --data-dir ./trial`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			defer d.subscribeToSIGHUP()()
			if err := d.configure(a); err != nil {
				return err
			}
			if d.dataDirectory == "" {
				if d.dataDirectory, err = defaultDataDirectory(); err != nil {
					return fmt.Errorf("%w; specify a directory with --data-dir", err)
				}
			}
			d.database = cmp.Or(d.database, getHistoryPath(d.dataDirectory))
			address := strings.TrimPrefix(a.cluster.endpoints, "http://")
			etcdConfig := embedded.Config{Dir: filepath.Join(d.dataDirectory, "etcd"), Listen: address}
			return withEtcd(etcdConfig, "--endpoints", func(endpoints []string) error {
				return d.runConsoleAndAgent(cmd.Context(), a, endpoints)
			})
		},
	}
	cmd.Flags().StringVar(&d.dataDirectory, "data-dir", "", "the data `directory` (default: shardcron/dev in the user config directory)")
	flags := newFlagSet() // --data-dir has no environment variable
	d.console.addFlags(flags)
	d.addFlags(flags)
	cmd.Flags().AddFlagSet(bindEnvironment(flags))
	return cmd
}

func (d *devServer) runConsoleAndAgent(ctx context.Context, a *app, endpoints []string) error {
	d.config.Endpoints = endpoints
	d.config.Namespace = a.cluster.namespace
	client, err := shardcron.NewClient(shardcron.Config{Endpoints: endpoints, Namespace: a.cluster.namespace})
	if err != nil {
		return newUsageError("%w", err)
	}
	defer client.Close()
	reader, db, err := a.openHistory(d.database, historydb.Open)
	if err != nil {
		return err
	}
	defer db.Close()
	link, stop, err := d.console.startServer(console.Config{Client: client, History: reader, Namespace: a.cluster.namespace, Logger: d.log})
	if err != nil {
		return err
	}
	defer stop()

	info := devInfo{Console: link, Endpoints: endpoints, Namespace: a.cluster.namespace, Data: d.dataDirectory}
	// A failed write to stdout must not stop the jobs.
	printBannerOnce := sync.OnceFunc(func() { _ = a.printResult(info, func() { d.printBanner(a, info) }) })
	listener := newRunLogger(d.log)
	if !a.jsonOutput {
		listener = newRunPrinter(a.stdout)
		d.log = slog.New(runLogFilter{d.log.Handler()})
	}
	return d.runScheduler(ctx, func(e job.Event) {
		if e.Kind == job.NodeJoined {
			printBannerOnce()
		}
		listener(e)
	})
}

func (d *devServer) printBanner(a *app, info devInfo) {
	jobs := "none; specify --file, or run a Go program against this etcd"
	if d.jobsFilePath != "" {
		jobs = fmt.Sprintf("%d from %s (to reload it: kill -HUP %d)", len(d.jobsFile.Jobs)+len(d.jobsFile.Queues), d.jobsFilePath, os.Getpid())
	}
	t := newTable()
	t.addField("Console", info.Console)
	t.addField("etcd", fmt.Sprintf("%s, namespace %q", info.Endpoints[0], info.Namespace))
	t.addField("Data", info.Data)
	t.addField("Jobs", jobs)
	a.stdout.printTable(t)
	a.stdout.printBlankLine()
	flags := includeIf(info.Endpoints[0] != defaultEndpoint, " --endpoints "+info.Endpoints[0]) +
		includeIf(info.Namespace != defaultNamespace, " --namespace "+textfmt.QuoteShellArg(info.Namespace))
	a.stdout.printLinef("Ready. Ctrl-C stops it. In another terminal, try: shardcron jobs%s", flags)
	a.stdout.printBlankLine()
}

func (a *app) newEtcdCommand() *cobra.Command {
	var config embedded.Config
	cmd := &cobra.Command{
		Use:   "etcd",
		Short: "Run only the embedded etcd, for examples and experiments",
		Long: `Run a one-member etcd until interrupted. It has no authentication, so it listens
on loopback only. Without --data-dir its data is deleted on exit.`,
		Example: "  shardcron etcd\n  shardcron etcd --listen 127.0.0.1:23790 --data-dir ./etcd-data",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withEtcd(config, "--listen", func(endpoints []string) error {
				err := a.printChange(map[string][]string{"endpoints": endpoints}, "etcd is listening on %s. Stop it with Ctrl-C.", endpoints[0])
				if config.Dir == "" && !a.jsonOutput {
					a.stderr.printLinef("Its data is deleted on exit; --data-dir keeps it.")
				}
				if err == nil {
					<-cmd.Context().Done()
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&config.Listen, "listen", defaultEndpoint, "the loopback `address` to listen on")
	cmd.Flags().StringVar(&config.Dir, "data-dir", "", "keep the data in this `directory`")
	return cmd
}

// withEtcd calls run while an embedded etcd is serving. A start error names the flag that resolves it.
func withEtcd(config embedded.Config, listenFlag string, run func(endpoints []string) error) error {
	server, err := embedded.Start(config)
	if errors.Is(err, embedded.ErrDirInUse) {
		return fmt.Errorf("%w\nStop the other one, or choose another directory with --data-dir.", err)
	} else if err != nil {
		return wrapListenError(err, listenFlag)
	}
	return errors.Join(run(server.Endpoints()), server.Close())
}
