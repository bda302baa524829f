package history

import (
	"context"
	"slices"
	"time"
)

// Move is a change of one shard's owner.
type Move struct {
	ID    string    `json:"id"`
	Time  time.Time `json:"time"`
	Job   string    `json:"job"`
	Shard int       `json:"shard"`
	// From is empty if the shard had no owner, and To if it has none now.
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Fence  int64  `json:"fence"`
	Reason string `json:"reason,omitempty"`
}

// Moves returns a page of changes of owner, newest first.
func (r *Reader) Moves(ctx context.Context, filter Filter) (Page[Move], error) {
	where, limit, err := filter.buildCondition(r.matchRecords())
	if err != nil {
		return Page[Move]{}, err
	}
	if filter.Node != "" {
		from, to := newNodeCondition("from_node", filter.Node), newNodeCondition("to_node", filter.Node)
		where = where.and("("+from.sql+" OR "+to.sql+")", slices.Concat(from.args, to.args)...)
	}
	index := ""
	if filter.Job != "" {
		index = "job"
	}
	var moves []Move
	err = r.withReadSession(ctx, func(s session) error {
		var m moveRow
		query := "SELECT " + moveColumns + " FROM " + s.formatTableWithIndex("shardcron_moves", index) + where.formatPageQuery(limit)
		return s.forEachRow(ctx, query, where.args, m.getScanTargets(), func() {
			moves = append(moves, Move{
				ID: m.String(), Time: fromMicros(m.at), Job: m.job, Shard: int(m.shard),
				From: m.from, To: m.to, Fence: m.fence, Reason: m.reason,
			})
		})
	})
	return newPage(moves, limit, func(m Move) string { return m.ID }), err
}
