package alert

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// Config sets the destinations and the rate of alerts. A zero field selects its default.
type Config struct {
	// Namespace names the cluster in messages. It is required.
	Namespace string
	// Channels each receive every alert. At least one is required.
	Channels []Channel
	// Link is appended to each message. It is typically the console's URL.
	Link string
	// Name identifies the watcher's state in etcd: "leader" for [New], and "client" for [NewForClient]. Watchers of one cluster
	// that have different Channels need different names.
	Name string
	// EtcdQuota is etcd's --quota-backend-bytes, for an etcd that does not report it (before 3.6): 2 GiB, as in etcd.
	EtcdQuota int64

	// Poll is the interval between reads of the cluster's state: 15 seconds.
	Poll time.Duration
	// Gap is the minimum interval between two messages to one channel: 1 minute.
	Gap time.Duration
	// Grace is how long a job may be overdue, or etcd unreachable, before an alert is sent: 1 minute, which is longer than a
	// failover.
	Grace time.Duration
	// Settle is how long a job must stay healthy before it is reported as recovered, which suppresses flapping: 5 minutes.
	Settle time.Duration
	// Repeat is the interval between reminders of an alert that is still active: 4 hours.
	Repeat time.Duration

	// Logger receives errors of channels and of the stored state. The default is slog.Default().
	Logger *slog.Logger
}

func (c Config) normalize() (*Config, error) {
	const maxLinkBytes = 200
	var errs []error
	if c.Namespace == "" {
		errs = append(errs, errors.New("alert: Namespace is required"))
	}
	if len(c.Channels) == 0 || slices.ContainsFunc(c.Channels, func(channel Channel) bool { return channel == nil }) {
		errs = append(errs, errors.New("alert: Channels must hold at least one channel, and no nil"))
	}
	if len(c.Link) > maxLinkBytes {
		errs = append(errs, fmt.Errorf("alert: Link is %d bytes long; the limit is %d", len(c.Link), maxLinkBytes))
	}
	if c.EtcdQuota < 0 {
		errs = append(errs, fmt.Errorf("alert: EtcdQuota %d: must not be negative", c.EtcdQuota))
	}
	applyDefault := func(name string, value *time.Duration, defaultValue time.Duration) {
		if *value < 0 {
			errs = append(errs, fmt.Errorf("alert: %s %v: must not be negative", name, *value))
		}
		*value = cmp.Or(*value, defaultValue)
	}
	applyDefault("Poll", &c.Poll, 15*time.Second)
	applyDefault("Gap", &c.Gap, time.Minute)
	applyDefault("Grace", &c.Grace, time.Minute)
	applyDefault("Settle", &c.Settle, 5*time.Minute)
	applyDefault("Repeat", &c.Repeat, 4*time.Hour)
	c.Channels = slices.Clone(c.Channels)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return &c, errors.Join(errs...)
}
