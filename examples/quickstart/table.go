package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron"
)

const waitTimeout = 30 * time.Second

// table prints one row per tick, showing the node that ran each shard.
type table struct {
	out        io.Writer
	cells      chan cell
	rowsByTick map[int64]row
	lastRow    row
}

type cell struct {
	node string
	run  shardcron.Run
}

type row [shardCount]cell

// printUntilSpread prints rows until three of them have their shards on nodeCount nodes.
func (t *table) printUntilSpread(ctx context.Context, nodeCount int) error {
	timeout := time.After(waitTimeout)
	for matchCount := 0; matchCount < 3; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout:
			return fmt.Errorf("the shards did not spread over %d nodes within %v", nodeCount, waitTimeout)
		case c := <-t.cells:
			tick := c.run.Scheduled.Unix()
			r := t.rowsByTick[tick]
			r[c.run.Shard] = c
			t.rowsByTick[tick] = r
			if !slices.ContainsFunc(r[:], func(c cell) bool { return c.node == "" }) {
				t.printRow(r)
				if r.countNodes() == nodeCount {
					matchCount++
				}
			}
		}
	}
	return nil
}

func (t *table) printRow(r row) {
	line := r[0].run.Scheduled.Local().Format(time.TimeOnly)
	var moves string
	for shard, c := range r {
		line += fmt.Sprintf("   %s on %s", c.run.ShardParam, c.node)
		if previousNode := t.lastRow[shard].node; previousNode != "" && previousNode != c.node {
			moves += fmt.Sprintf("%s^ %s moved from %s to %s\n", strings.Repeat(" ", len(line)-len(c.node)), c.run.ShardParam, previousNode, c.node)
		}
	}
	fmt.Fprint(t.out, line, "\n", moves)
	t.lastRow = r
}

func (r row) countNodes() int {
	distinct := map[string]bool{}
	for _, c := range r {
		distinct[c.node] = true
	}
	return len(distinct)
}
