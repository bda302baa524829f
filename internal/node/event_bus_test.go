package node

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestEventBus_CountsDroppedEvents(t *testing.T) {
	var receivedCount, reportedDropCount int64
	bus := newEventBus([]job.Listener{func(e job.Event) {
		if e.Kind == job.EventsDropped {
			reportedDropCount += e.Count
		} else if receivedCount++; receivedCount == 1 {
			panic("a listener's panic is contained")
		}
	}})
	for range maxQueuedEvents + 7 {
		bus.Emit(&job.Event{Kind: job.RunStarted, Run: job.Run{Job: "j"}})
	}
	bus.Start(slog.New(slog.DiscardHandler))
	bus.Close(t.Context())
	require.EqualValues(t, maxQueuedEvents, receivedCount)
	require.EqualValues(t, 7, reportedDropCount)
	require.EqualValues(t, 7, bus.Dropped())
}
