package shardcron

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding"
)

// Config says how to reach a namespace and how this node behaves in it. Namespace and one of
// Endpoints and Etcd are required; other zero values are the defaults.
type Config struct {
	// Endpoints are etcd's members, as "host:port" or URLs.
	Endpoints []string
	// TLS secures the connection to Endpoints.
	TLS *tls.Config
	// Username and Password log in to Endpoints.
	Username, Password string
	// Etcd is a client to use instead of Endpoints. It is not closed.
	Etcd *clientv3.Client
	// Namespace separates clusters that share an etcd.
	Namespace string

	// NodeName is shown to operators and need not be unique. The default is the host's name.
	NodeName string
	// Labels are matched by Job.Selector.
	Labels map[string]string
	// Weight is the node's share of shards relative to other nodes', from 1 (the default) to 1000.
	Weight int
	// MaxConcurrent caps the runs on this node, of all jobs together. The default is no limit.
	MaxConcurrent int
	// StartDelay keeps the node on standby for a time after Run is called.
	StartDelay time.Duration

	// LeaseTTL is how long a dead node keeps its shards. It is rounded up to whole seconds. The
	// default is 10 s, and the minimum 2 s.
	LeaseTTL time.Duration
	// DrainTimeout is how long Run may take to return after its context ends. The default is 25 s.
	DrainTimeout time.Duration
	// MaxClockSkew is how far apart the nodes' clocks may be. The default is 2 s.
	MaxClockSkew time.Duration
	// NoCompaction keeps the leader from compacting etcd's history when it is three quarters full.
	// An etcd that holds other applications' keys is never compacted.
	NoCompaction bool

	// Strategies are custom placement functions, by the name in Job.Strategy.
	Strategies map[string]Strategy
	// Middleware wraps every handler, outside the job's own. The first is outermost.
	Middleware []Middleware
	// Listeners receive events about runs, shards and the node's lifecycle.
	Listeners []Listener
	// Logger defaults to slog.Default. Nothing is logged in normal operation.
	Logger *slog.Logger
}

const (
	maxNodeNameBytes = 63
	maxWeight        = 1000
	maxLabelBytes    = 16 << 10
	maxLeaseTTL      = 24 * time.Hour
)

// normalizeConfig returns a copy of c with defaults applied, and all of its validation errors.
func normalizeConfig(c Config) (Config, error) {
	if c.NodeName == "" {
		host, _ := os.Hostname() // on failure the fallback below applies
		c.NodeName = cmp.Or(textfmt.Truncate(host, maxNodeNameBytes, ""), "node")
	}
	c.Weight = cmp.Or(c.Weight, 1)
	c.LeaseTTL = cmp.Or(c.LeaseTTL, 10*time.Second)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 25*time.Second)
	c.MaxClockSkew = cmp.Or(c.MaxClockSkew, 2*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Labels = maps.Clone(c.Labels)
	c.Strategies = maps.Clone(c.Strategies)
	c.Middleware = slices.Clone(c.Middleware)
	c.Listeners = slices.Clone(c.Listeners)
	c.Endpoints = slices.Clone(c.Endpoints)
	for i, endpoint := range c.Endpoints {
		c.Endpoints[i] = strings.TrimSpace(endpoint)
	}
	return c, c.validate()
}

func (c Config) validate() error {
	var errs []error
	rejectIf := func(isInvalid bool, field, value, rule string) {
		if isInvalid {
			errs = append(errs, fmt.Errorf("config: %s %.80q: %s", field, value, rule))
		}
	}
	checkName := func(field, value string, maxBytes int) {
		err := job.CheckName(value, maxBytes)
		rejectIf(err != nil, field, value, fmt.Sprint(err))
	}
	endpoints := strings.Join(c.Endpoints, " ")
	rejectIf(c.Etcd == nil && len(c.Endpoints) == 0, "Endpoints", endpoints, "is required, unless Etcd is set")
	rejectIf(c.Etcd != nil && (len(c.Endpoints) > 0 || c.TLS != nil || c.Username != ""), "Endpoints", endpoints,
		"Endpoints, TLS and Username cannot be used together with Etcd")
	for _, endpoint := range c.Endpoints {
		rejectIf(endpoint == "" || strings.ContainsAny(endpoint, ", "), "Endpoints", endpoint, "each must be one address, such as 127.0.0.1:2379")
		rejectIf(c.TLS != nil && strings.HasPrefix(endpoint, "http://"), "Endpoints", endpoint,
			"would not be encrypted although TLS is set; use https://")
	}
	rejectIf((c.Username == "") != (c.Password == ""), "Username", c.Username, "Username and Password are needed together")
	checkName("Namespace", c.Namespace, job.MaxNameBytes)
	checkName("NodeName", c.NodeName, maxNodeNameBytes)
	labels := fmt.Sprint(c.Labels)
	rejectIf(len(labels) > maxLabelBytes, "Labels", labels, fmt.Sprintf("may take %d bytes", maxLabelBytes))
	rejectIf(c.Weight < 1 || c.Weight > maxWeight, "Weight", fmt.Sprint(c.Weight), fmt.Sprintf("must be from 1 to %d", maxWeight))
	rejectIf(c.MaxConcurrent < 0, "MaxConcurrent", fmt.Sprint(c.MaxConcurrent), "must not be negative")
	rejectIf(c.StartDelay < 0, "StartDelay", c.StartDelay.String(), "must not be negative")
	rejectIf(c.LeaseTTL < 2*time.Second || c.LeaseTTL > maxLeaseTTL, "LeaseTTL", c.LeaseTTL.String(), "must be from 2s to 24h")
	rejectIf(c.DrainTimeout < time.Millisecond, "DrainTimeout", c.DrainTimeout.String(), "must be at least 1ms")
	rejectIf(c.MaxClockSkew < 10*time.Millisecond, "MaxClockSkew", c.MaxClockSkew.String(), "must be at least 10ms")
	for name, strategy := range c.Strategies {
		rejectIf(name == "" || strategy == nil || sharding.FindBuiltinStrategy(name) != nil, "Strategies", name,
			"needs a name of its own and a function")
	}
	rejectIf(slices.ContainsFunc(c.Middleware, func(m Middleware) bool { return m == nil }), "Middleware", "nil", "must be a function")
	rejectIf(slices.ContainsFunc(c.Listeners, func(l Listener) bool { return l == nil }), "Listeners", "nil", "must be a function")
	return errors.Join(errs...)
}

func (c Config) newRegistry() *registry.Registry {
	return registry.New(registry.Config{
		Namespace: c.Namespace, Client: c.Etcd,
		Endpoints: c.Endpoints, TLS: c.TLS, Username: c.Username, Password: c.Password, Logger: c.Logger,
	})
}
