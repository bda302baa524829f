package history_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

func ExampleReader_Runs() {
	db, err := sql.Open("sqlite", "history.db") // with an import of modernc.org/sqlite
	if err != nil {
		log.Fatal(err)
	}
	reader, err := history.NewReader(db, history.SQLite, "billing")
	if err != nil {
		log.Fatal(err)
	}
	page, err := reader.Runs(context.Background(), history.Filter{Job: "settle", Outcomes: []job.Outcome{job.Failed, history.Lost}})
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range page.Items {
		fmt.Println(run.Tick, job.FormatShard(run.Shard), run.Outcome, run.Reason)
	}
}
