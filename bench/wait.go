package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

const pollInterval = 50 * time.Millisecond

func sleepUntil(ctx context.Context, t time.Time) error {
	retryutil.Sleep(ctx, time.Until(t))
	return context.Cause(ctx)
}

// waitUntil polls until check returns "". A timeout error includes the last text that check returned.
func waitUntil(ctx context.Context, timeout time.Duration, check func(context.Context) (string, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v", timeout.Round(time.Second)))
	defer cancel()
	lastPending := "no response"
	for {
		pending, err := check(ctx)
		if err == nil {
			if pending == "" {
				return nil
			}
			lastPending = pending
			err = sleepUntil(ctx, time.Now().Add(pollInterval))
		}
		if err != nil {
			return fmt.Errorf("%w (%s)", err, lastPending)
		}
	}
}

func runConcurrently(n int, task func(i int) error) error {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return task(i) })
	}
	return group.Wait()
}

func getNextSecond() time.Time { return time.Now().Truncate(time.Second).Add(time.Second) }

func toMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// readHealth aggregates the Health of all nodes.
func (c *cluster) readHealth(ctx context.Context) (total Health, err error) {
	replies, err := callAll[Health](ctx, c.nodes, "Node.ReadHealth", Empty{})
	for _, h := range replies {
		total.Statuses = append(total.Statuses, h.Statuses...)
		total.MaxLag = max(total.MaxLag, h.MaxLag)
		total.LostLeaseCount += h.LostLeaseCount
		total.DroppedCount += h.DroppedCount
		total.BufferedCount += h.BufferedCount
	}
	return total, err
}

// waitForBalance waits until every shard is owned, and the nodes' shard counts differ by at most 1 or 1%.
func (c *cluster) waitForBalance(timeout time.Duration) error {
	return waitUntil(c.ctx, timeout, func(ctx context.Context) (string, error) {
		health, err := c.readHealth(ctx)
		if err != nil {
			return "", err
		}
		var shardCounts []int
		ownedCount, readyCount := 0, 0
		for _, status := range health.Statuses {
			shardCounts = append(shardCounts, status.Shards)
			ownedCount += status.Shards
			if status.Ready {
				readyCount++
			}
		}
		minCount, maxCount := slices.Min(shardCounts), slices.Max(shardCounts)
		expectedCount := c.config.countShards()
		isBalanced := ownedCount == expectedCount && maxCount-minCount <= max(1, maxCount/100)
		if c.config.Feature == featureHooks || c.config.Feature == featureDependencies {
			// Hooks and dependent jobs also count in Status.Shards, so ownedCount exceeds expectedCount.
			isBalanced = minCount >= expectedCount/len(shardCounts)
		}
		if readyCount == len(shardCounts) && isBalanced {
			return "", nil
		}
		return fmt.Sprintf("%d of %d nodes ready, %d of %d shards owned, %d to %d a node, %d leases lost",
			readyCount, len(shardCounts), ownedCount, expectedCount, minCount, maxCount, health.LostLeaseCount), nil
	})
}

// waitForRuns waits until shardCount shards have run since Node.Start or Node.ResetSeen.
func (c *cluster) waitForRuns(timeout time.Duration, shardCount int) error {
	return waitUntil(c.ctx, timeout, func(ctx context.Context) (string, error) {
		replies, err := callAll[Bitset](ctx, c.nodes, "Node.ReadSeen", Empty{})
		var seen Bitset
		for _, set := range replies {
			seen = seen.union(set)
		}
		if seen.size() >= shardCount {
			return "", err
		}
		return fmt.Sprintf("%d of %d shards have run", seen.size(), shardCount), err
	})
}

// warmUp starts the nodes, waits until each shard has run, and starts the profiles.
func (c *cluster) warmUp(profileName string) error {
	deadline := time.Now().Add(c.options.timeout)
	if err := c.startNodes(); err != nil {
		return err
	}
	if err := c.waitForSteadyState(deadline); err != nil {
		return err
	}
	return c.startProfiles(profileName)
}

func (c *cluster) waitForSteadyState(deadline time.Time) error {
	if c.config.System != systemShardcron {
		// An overloaded peer never runs every job, so wait for only one.
		if err := c.waitForRuns(time.Until(deadline), 1); err != nil {
			return err
		}
		return c.sleep(time.Second)
	}
	if err := c.waitForBalance(time.Until(deadline)); err != nil {
		return err
	}
	if c.config.Feature == featureRequests {
		if err := c.startRequests(); err != nil {
			return err
		}
	}
	return c.waitForRuns(time.Until(deadline), c.config.rate())
}
