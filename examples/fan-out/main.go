// Fan-out divides work that is known only at run time: Before lists the files as its result, each shard counts the words in
// its share of them, and After adds up the counts.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"strconv"
	"strings"
	"testing/fstest"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
	"github.com/shardcron/shardcron/job"
)

// uploads stands for storage that every node can read.
var uploads fs.FS = fstest.MapFS{
	"a.txt": {Data: []byte("one")},
	"b.txt": {Data: []byte("one two")},
	"c.txt": {Data: []byte("one two three")},
	"d.txt": {Data: []byte("one two three four")},
	"e.txt": {Data: []byte("one two three four five")},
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
	s, err := shardcron.New(shardcron.Config{Endpoints: etcd.Endpoints(), Namespace: "example"})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	countJob := shardcron.Job{
		Name: "count-words", Shards: 3, Triggers: []shardcron.Trigger{{Name: "once", Every: time.Second, Count: 1}},
		Before: listFiles,
		After: func(ctx context.Context, run shardcron.Run, shards []shardcron.Result) error {
			defer stop()
			return printTotal(ctx, run, shards)
		},
	}
	if err := s.Register(countJob, countWords); err != nil {
		return err
	}
	return s.Run(ctx)
}

// listFiles fixes the list for the tick, so that all shards divide the same one even if a file arrives meanwhile.
func listFiles(_ context.Context, run shardcron.Run) error {
	names, err := fs.Glob(uploads, "*.txt")
	if err != nil {
		return err
	}
	fmt.Println("found", len(names), "files")
	list, err := json.Marshal(names)
	if err != nil {
		return err
	}
	return run.SetResult(list)
}

func countWords(ctx context.Context, run shardcron.Run) error {
	results, err := run.GetUpstreamResults(ctx, run.Job) // the result of Before
	if err != nil {
		return err
	}
	var names []string
	if err := json.Unmarshal(results[0].Value, &names); err != nil {
		return err
	}
	wordCount := 0
	for i := run.Shard; i < len(names); i += run.Shards {
		content, err := fs.ReadFile(uploads, names[i])
		if err != nil {
			return err
		}
		wordCount += len(strings.Fields(string(content)))
	}
	fmt.Printf("shard %d: %d words\n", run.Shard, wordCount)
	return run.SetResult([]byte(strconv.Itoa(wordCount)))
}

func printTotal(ctx context.Context, run shardcron.Run, shards []shardcron.Result) error {
	for _, shard := range shards { // After also runs when a shard has failed, and the total would then be too low
		if shard.Outcome != job.Succeeded {
			return fmt.Errorf("shard %d: %s", shard.Shard, shard.Outcome)
		}
	}
	results, err := run.GetUpstreamResults(ctx, run.Job) // the results of the shards
	if err != nil {
		return err
	}
	total := 0
	for _, result := range results {
		wordCount, err := strconv.Atoi(string(result.Value))
		if err != nil {
			return err
		}
		total += wordCount
	}
	fmt.Println("total:", total, "words")
	return nil
}
