package history

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// A node has up to two marker rows in shardcron_nodes, whose keys are its ID with a suffix. They use the columns of format 1, so
// that nodes of older releases can share the tables. Their dropped column is 0.
const (
	// watermarkSuffix marks a row that only the node itself writes, at the end of each batch. Its events up to dropped_us are
	// stored, and with gone = 1 all of them.
	watermarkSuffix = "#watermark"
	// firstDropSuffix marks a row whose dropped_us is the time of the node's first drop.
	firstDropSuffix = "#firstdrop"
)

const (
	// watermarkTimeout is the age at which the watermark of a node that is not known to be gone starts a missing range.
	watermarkTimeout = 2 * heartbeatInterval
	// rangeMargin widens a missing range, since concurrent runs emit events slightly out of order, and seen_s is in whole seconds.
	rangeMargin = time.Second
)

func formatMarkerName(node, suffix string) string {
	return sanitizeText(node, maxNameBytes-len(suffix)) + suffix
}

// MissingRange is a time range in which records of one node may be missing: attempts that started or ended in it, spans and moves.
type MissingRange struct {
	Node string `json:"node"`
	// From is zero if it is not known.
	From time.Time `json:"from,omitzero"`
	// To is zero while the node is neither writing nor known to be gone.
	To time.Time `json:"to,omitzero"`
	// Count is the number of records and events that the node dropped, or zero if the number of missing ones is not known.
	Count  int64  `json:"count,omitempty"`
	Reason string `json:"reason"`
}

// Overlaps reports whether g overlaps the range from since to until. A zero bound is open.
func (g MissingRange) Overlaps(since, until time.Time) bool {
	return (g.To.IsZero() || !g.To.Before(since)) && (until.IsZero() || g.From.Before(until))
}

// storedNode is a row of shardcron_nodes as it is read. seenSeconds is by the database's clock.
type storedNode struct {
	nodeRow
	seenSeconds int64
}

// MissingRanges returns the ranges in which records may be missing, open ones first and then the latest first. It never returns nil.
func (r *Reader) MissingRanges(ctx context.Context) ([]MissingRange, error) {
	ranges := []MissingRange{}
	err := r.withReadSession(ctx, func(s session) error {
		nodes := map[string]storedNode{}
		var name string
		var row storedNode
		var nowSeconds int64
		query := "SELECT node, gone, dropped, dropped_us, seen_s, " + s.nowExpression + " FROM shardcron_nodes WHERE namespace = ?"
		targets := []any{&name, &row.gone, &row.droppedCount, &row.lastDropMicros, &row.seenSeconds, &nowSeconds}
		if err := s.forEachRow(ctx, query, []any{r.namespace}, targets, func() { nodes[name] = row }); err != nil {
			return err
		}
		for name, node := range nodes {
			if strings.HasSuffix(name, watermarkSuffix) || strings.HasSuffix(name, firstDropSuffix) {
				continue
			}
			if node.droppedCount > 0 {
				ranges = append(ranges, MissingRange{
					Node: name, From: fromMicros(nodes[formatMarkerName(name, firstDropSuffix)].lastDropMicros),
					To: fromMicros(node.lastDropMicros), Count: node.droppedCount, Reason: "its buffer was full",
				})
			}
			if missing, found, err := r.findFinalMissingRange(ctx, s, name, nodes, nowSeconds); err != nil {
				return err
			} else if found {
				ranges = append(ranges, missing)
			}
		}
		return nil
	})
	getEnd := func(g MissingRange) time.Time { return cmp.Or(g.To, time.UnixMicro(1<<62)) }
	slices.SortFunc(ranges, func(a, b MissingRange) int { return cmp.Or(getEnd(b).Compare(getEnd(a)), cmp.Compare(a.Node, b.Node)) })
	return ranges, err
}

// findFinalMissingRange returns the missing range after the last confirmed write of the named node, unless it is writing or has stored all its events.
func (r *Reader) findFinalMissingRange(ctx context.Context, s session, name string, nodes map[string]storedNode, nowSeconds int64) (MissingRange, bool, error) {
	node := nodes[name]
	watermark, hasWatermark := nodes[formatMarkerName(name, watermarkSuffix)]
	missing := MissingRange{Node: name, Reason: "it was killed, or stopped while the database was unreachable"}
	switch {
	case watermark.gone != 0:
		return MissingRange{}, false, nil
	case node.gone != 0:
		missing.To = time.Unix(node.seenSeconds, 0).Add(rangeMargin).UTC()
	case time.Duration(nowSeconds-cmp.Or(watermark.seenSeconds, node.seenSeconds))*time.Second <= watermarkTimeout:
		return MissingRange{}, false, nil
	default:
		missing.Reason = "it has stopped writing history"
	}
	fromMicroseconds := watermark.lastDropMicros
	if !hasWatermark {
		missing.Reason = "it never confirmed a write: it did not reach the database, has no recorder or runs an older release"
		var err error
		fromMicroseconds, err = s.queryInt(ctx, "SELECT COALESCE(MAX(at_us), 0) FROM "+s.formatTableWithIndex("shardcron_runs", "node")+
			" WHERE namespace = ? AND node = ?", r.namespace, name)
		if err != nil {
			return MissingRange{}, false, err
		}
	}
	if fromMicroseconds != 0 {
		missing.From = fromMicros(fromMicroseconds).Add(-rangeMargin)
	}
	if !missing.To.IsZero() && missing.To.Before(missing.From) { // the node's clock was ahead of the database's
		missing.To = missing.From.Add(2 * rangeMargin)
	}
	return missing, true, nil
}

// Drops summarizes the missing ranges of the history. It is zero only if there are none.
type Drops struct {
	// Count is the number of records and events that nodes dropped and counted, within the retention.
	Count int64 `json:"count"`
	// Last is when a node last dropped one.
	Last time.Time `json:"last,omitzero"`
	// Uncounted means that an unknown number of further records may be missing. [Reader.MissingRanges] says where.
	Uncounted bool `json:"uncounted,omitempty"`
}

// Dropped returns the [SumMissingRanges] of [Reader.MissingRanges]. A node's count is stored by its next successful write.
func (r *Reader) Dropped(ctx context.Context) (Drops, error) {
	ranges, err := r.MissingRanges(ctx)
	return SumMissingRanges(ranges), err
}

// SumMissingRanges summarizes missing ranges.
func SumMissingRanges(ranges []MissingRange) (drops Drops) {
	for _, missing := range ranges {
		drops.Count += missing.Count
		if missing.Count == 0 {
			drops.Uncounted = true
		} else if missing.To.After(drops.Last) {
			drops.Last = missing.To
		}
	}
	return drops
}
