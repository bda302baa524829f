// Package clock computes the cluster's time on one node.
//
// That is the wall clock for as long as it agrees with the time projected from the monotonic clock. After a
// jump, the projected time is used until peers' clocks are sampled; their median then decides whether the jump
// was a correction or a fault.
package clock

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// Clock is safe for concurrent use.
type Clock struct {
	tolerance time.Duration
	shift     func() time.Duration
	anchor    atomic.Pointer[anchor]
}

// anchor pairs a monotonic clock reading with the cluster's time at that instant.
type anchor struct{ monotonic, cluster time.Time }

type shiftKey struct{}

// WithShift returns a context under which a node's wall clock is off by what shift returns. It
// lets fault tests give nodes in one process different clocks.
func WithShift(ctx context.Context, shift func() time.Duration) context.Context {
	return context.WithValue(ctx, shiftKey{}, shift)
}

// New returns a clock that follows the wall clock through changes up to the tolerance.
func New(ctx context.Context, tolerance time.Duration) *Clock {
	c := &Clock{tolerance: tolerance}
	c.shift, _ = ctx.Value(shiftKey{}).(func() time.Duration)
	monotonic, wall := c.Read()
	c.anchor.Store(&anchor{monotonic, wall})
	return c
}

// Read returns the node's own clocks: a monotonic reading, and the wall time without one.
func (c *Clock) Read() (monotonic, wall time.Time) {
	monotonic = time.Now()
	wall = monotonic.Round(0)
	if c.shift != nil {
		wall = wall.Add(c.shift())
	}
	return monotonic, wall
}

func (c *Clock) readWithProjection() (monotonic, wall, projected time.Time) {
	monotonic, wall = c.Read()
	a := c.anchor.Load()
	return monotonic, wall, a.cluster.Add(monotonic.Sub(a.monotonic))
}

// Now returns the cluster's time.
func (c *Clock) Now() time.Time {
	_, wall, projected := c.readWithProjection()
	if wall.Sub(projected).Abs() <= c.tolerance {
		return wall
	}
	return projected
}

// Offset returns how far the wall clock is ahead of the cluster's time. It is zero while they agree.
func (c *Clock) Offset() time.Duration {
	_, wall, projected := c.readWithProjection()
	if offset := wall.Sub(projected); offset.Abs() > c.tolerance {
		return offset
	}
	return 0
}

// FollowWallClock adopts a change of the wall clock that is within the tolerance, and returns its size.
func (c *Clock) FollowWallClock() time.Duration {
	monotonic, wall, projected := c.readWithProjection()
	change := wall.Sub(projected)
	if change.Abs() > c.tolerance {
		return 0
	}
	c.anchor.Store(&anchor{monotonic, wall})
	return change
}

// AdoptMedian sets the time to the median of this node's wall clock and its peers', given as offsets from it.
// The projected time breaks a tie. It returns the size of the adjustment.
func (c *Clock) AdoptMedian(peerOffsets []time.Duration) time.Duration {
	monotonic, wall, projected := c.readWithProjection()
	offsets := append(slices.Clone(peerOffsets), 0)
	if len(offsets)%2 == 0 {
		offsets = append(offsets, projected.Sub(wall))
	}
	slices.Sort(offsets)
	adopted := wall
	if median := offsets[len(offsets)/2]; median.Abs() > c.tolerance {
		adopted = wall.Add(median)
	}
	c.anchor.Store(&anchor{monotonic, adopted})
	return adopted.Sub(projected)
}
