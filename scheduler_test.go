package shardcron_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

func TestNew_ReportsAllInvalidFields(t *testing.T) {
	_, err := shardcron.New(shardcron.Config{Endpoints: []string{"a:1,b:2"}, LeaseTTL: time.Second, Weight: -1, Username: "u"})
	for _, expected := range []string{
		`Endpoints "a:1,b:2"`, `Namespace "": is required`, `LeaseTTL "1s": must be from 2s`, `Weight "-1"`, "needed together",
	} {
		require.ErrorContains(t, err, expected)
	}
}

func TestScheduler_RejectsInvalidRegistrations(t *testing.T) {
	s, err := shardcron.New(shardcron.Config{Endpoints: []string{"127.0.0.1:1"}, Namespace: "n"})
	require.NoError(t, err)
	noopHandler := func(context.Context, shardcron.Run) error { return nil }
	require.NoError(t, s.Register(shardcron.Job{Name: "a", DependsOn: "b"}, noopHandler))
	for expected, err := range map[string]error{
		"is registered already":    s.Register(shardcron.Job{Name: "a"}, noopHandler),
		"forms a cycle: b → a → b": s.Register(shardcron.Job{Name: "b", DependsOn: "a"}, noopHandler),
		`handler "nil"`:            s.Register(shardcron.Job{Name: "c"}, nil),
		`Handler "x"`:              s.Register(shardcron.Job{Name: "c", Handler: "x"}, noopHandler),
		`Cron "* *"`:               s.Replace(shardcron.Job{Name: "a", Cron: "* *"}, noopHandler),
		`"c" is not registered`:    s.Unregister("c"),
		`handler name ""`:          s.Handle("", noopHandler),
	} {
		require.ErrorContains(t, err, expected)
	}
}
