package job

import (
	"errors"

	"github.com/shardcron/shardcron/internal/util/errutil"
)

// The classes of error that a shardcron.Client returns. The root package documents each.
var (
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already exists")
	ErrConflict    = errors.New("conflict")
	ErrQueueFull   = errors.New("the queue is full")
	ErrDeclared    = errors.New("still declared in code")
	ErrInvalid     = errors.New("invalid input")
	ErrResharded   = errutil.Errorf(ErrInvalid, "the tick is older than the job's present shards")
	ErrUnavailable = errors.New("etcd is unavailable")
	ErrUnconfirmed = errors.New("not confirmed")
)
