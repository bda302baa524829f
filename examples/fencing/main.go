// Fencing shows a SQL table rejecting a late write from a shard's former owner.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
)

const schema = `
CREATE TABLE fences (job TEXT, shard INTEGER, fence INTEGER NOT NULL, PRIMARY KEY (job, shard));
CREATE TABLE charges (run_key TEXT PRIMARY KEY, cents INTEGER NOT NULL);`

// insertCharge commits only if no later owner has written, and only once for a run that is repeated.
func insertCharge(ctx context.Context, db *sql.DB, run shardcron.Run) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	err = tx.QueryRowContext(ctx, `
		INSERT INTO fences VALUES (?, ?, ?)
		ON CONFLICT (job, shard) DO UPDATE SET fence = excluded.fence WHERE fences.fence <= excluded.fence
		RETURNING fence`, run.Job, run.Shard, run.Fence).Scan(new(int64))
	if errors.Is(err, sql.ErrNoRows) {
		return shardcron.ErrShardLost
	} else if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES (?, 499) ON CONFLICT DO NOTHING`, run.Key); err != nil {
		return err
	}
	return tx.Commit()
}

func main() {
	if err := runDemo(); err != nil {
		log.Fatal(err)
	}
}

func runDemo() error {
	etcd, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer etcd.Close()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would open a separate database
	if _, err := db.Exec(schema); err != nil {
		return err
	}

	var formerRun shardcron.Run
	for i, node := range []string{"first", "second"} {
		err := runUntilFirstTick(etcd.Endpoints(), node, func(ctx context.Context, run shardcron.Run) error {
			err := insertCharge(ctx, db, run)
			fmt.Printf("the %s owner writes under fence %d: %s\n", node, run.Fence, formatResult(err))
			if i == 0 {
				formerRun = run
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// This simulates a process that was suspended during its run and then resumes.
	fmt.Printf("the first owner writes late under fence %d: %s\n", formerRun.Fence, formatResult(insertCharge(context.Background(), db, formerRun)))
	return nil
}

// runUntilFirstTick runs a node until it has handled one tick.
func runUntilFirstTick(endpoints []string, name string, handler shardcron.Handler) error {
	s, err := shardcron.New(shardcron.Config{Endpoints: endpoints, Namespace: "example", NodeName: name})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err = s.Register(shardcron.Job{Name: "charge", Cron: "@every 1s"}, func(ctx context.Context, run shardcron.Run) error {
		defer stop()
		return handler(ctx, run)
	})
	if err != nil {
		return err
	}
	return s.Run(ctx)
}

func formatResult(err error) string {
	if err != nil {
		return "rejected, " + err.Error()
	}
	return "committed"
}
