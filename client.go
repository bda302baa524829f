package shardcron

import (
	"cmp"
	"context"
	"io"

	"github.com/shardcron/shardcron/internal/admin"
	"github.com/shardcron/shardcron/internal/clientstore"
	"github.com/shardcron/shardcron/registry"
)

// Client inspects and operates a namespace from any process, without joining it. It is safe for
// concurrent use. Each call connects if necessary, and fails within seconds if etcd is unreachable.
type Client struct {
	store *registry.AdminStore
	admin *admin.Admin
	// ownedRegistry is nil if the connection belongs to a Scheduler.
	ownedRegistry *registry.Registry
}

func init() { //nolint:gochecknoinits // package alert needs Client.store, which is not public API
	clientstore.GetStore = func(client any) *registry.AdminStore { return client.(*Client).store }
}

// NewClient validates config and does no I/O. Of the fields that describe a node, it uses only MaxClockSkew.
func NewClient(config Config) (*Client, error) {
	config, err := normalizeConfig(config)
	if err != nil {
		return nil, err
	}
	r := config.newRegistry()
	store := registry.NewAdminStore(r, config.MaxClockSkew)
	return &Client{store: store, admin: admin.New(store), ownedRegistry: r}, nil
}

// Client returns a client that shares the scheduler's connection, which [Scheduler.Run] closes
// as it returns. Its own Close does nothing, so use [NewClient] for one that outlives Run.
func (s *Scheduler) Client() *Client {
	store := registry.NewAdminStore(s.registry, s.config.MaxClockSkew)
	client := &Client{store: store, admin: admin.New(store)}
	client.admin.IsLocalQueue = s.catalog.HasQueue
	return client
}

// Close closes the connection, unless that is a scheduler's or [Config.Etcd]. It returns nil.
func (c *Client) Close() error {
	if c.ownedRegistry != nil {
		c.ownedRegistry.Close()
	}
	return nil
}

// Overview returns every job, node and run in flight, at one revision. It costs the same as
// any one of [Client.Jobs], [Client.Nodes] and [Client.Running].
func (c *Client) Overview(ctx context.Context) (Overview, error) { return c.admin.GetOverview(ctx) }

// Jobs lists all jobs, sorted by name. [Client.ListJobs] reads a page.
func (c *Client) Jobs(ctx context.Context) ([]JobStatus, error) {
	overview, err := c.Overview(ctx)
	return overview.Jobs, err
}

// ListJobs returns a page of jobs in the order of their names, in which "/" sorts as "%2F". With no filter or only Prefix it reads
// just that page; with another filter it reads on until the page is full. Each job is as of one revision, but a page may not be.
func (c *Client) ListJobs(ctx context.Context, options ListJobsOptions) (JobPage, error) {
	return c.admin.ListJobs(ctx, options)
}

// Nodes lists the live nodes with their shards, sorted by id.
func (c *Client) Nodes(ctx context.Context) ([]NodeStatus, error) {
	overview, err := c.Overview(ctx)
	return overview.Nodes, err
}

// Running lists the runs in flight. A run appears about 250 ms after it starts.
func (c *Client) Running(ctx context.Context) ([]RunStatus, error) {
	overview, err := c.Overview(ctx)
	return overview.Running, err
}

// Describe returns one job's definition, triggers, shards and requests.
func (c *Client) Describe(ctx context.Context, name string) (*JobDetail, error) {
	return c.admin.DescribeJob(ctx, name)
}

// Exists reports whether there is a job of that name, even one that is being deleted.
func (c *Client) Exists(ctx context.Context, name string) (bool, error) {
	snapshot, err := c.store.ReadDefinitions(ctx, []string{name})
	return err == nil && snapshot.Jobs[name] != nil, err
}

// RecentTicks returns each shard's outcome for a job's latest ticks and requests, newest first.
// It needs no history database, but covers only the time since the last change of each trigger or of
// the shards. A limit below 1 means 20, and one above 500 means 500.
func (c *Client) RecentTicks(ctx context.Context, name string, limit int) ([]TickStatus, error) {
	return c.admin.ListRecentTicks(ctx, name, min(cmp.Or(max(0, limit), 20), 500))
}

// ListTicks is like [Client.RecentTicks] for any time since the job was created, also under former triggers and shards. It
// orders ticks by their scheduled time, and sets [TickStatus.Shards] and [TickStatus.Data].
func (c *Client) ListTicks(ctx context.Context, name string, options ListTicksOptions) ([]TickStatus, error) {
	return c.admin.ListTicks(ctx, name, options)
}

// Why explains why a job is or is not running, and recommends an action.
func (c *Client) Why(ctx context.Context, name string) (*Explanation, error) {
	return c.admin.ExplainJob(ctx, name, true)
}

// WhyBrief is [Client.Why] without the search for a failing node, which reads every job. [NodeStatus.Failing] has that result too.
func (c *Client) WhyBrief(ctx context.Context, name string) (*Explanation, error) {
	return c.admin.ExplainJob(ctx, name, false)
}

// Doctor checks etcd's members, space, alarms and compaction, the nodes and their clocks, the states of jobs, and damaged records.
// An error means that the check could not run.
func (c *Client) Doctor(ctx context.Context) (*Checkup, error) { return c.admin.CheckHealth(ctx) }

// Space returns the storage usage of one etcd member. It is cheap enough for metrics.
func (c *Client) Space(ctx context.Context) (EtcdSpace, error) { return c.store.GetSpace(ctx) }

// Dump writes the namespace as JSON, at one revision: jobs, overrides, pauses, each shard's
// progress, checkpoints and pending requests. Nodes may be running.
func (c *Client) Dump(ctx context.Context, w io.Writer) (DumpSummary, error) {
	return c.store.Dump(ctx, w)
}

// Restore writes a dump into the client's namespace, on any etcd. That must be empty
// ([ErrExists]) and have no node. Shards that had an owner count as crashed, so what they may
// have run since the dump is run as Recovered. If it is interrupted, call it again with the same dump.
func (c *Client) Restore(ctx context.Context, r io.Reader) (DumpSummary, error) {
	return c.store.Restore(ctx, r, admin.ValidateStoredJob)
}
