package console

import (
	"context"
	"errors"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func (c *contractChecker) testTasks() {
	const queue, enqueue, later = "mail/eu", "POST queues/{name}/tasks", `"run_at":"2999-01-01T00:00:00Z"`
	node := c.NewNode("tasks")
	require.NoError(c.t, node.RegisterQueue(shardcron.Queue{Name: queue, Shards: 2}, func(_ context.Context, run shardcron.Run) error {
		return errors.New("cannot send " + string(run.Payload))
	}))
	node.Start().WaitUntilReady()
	c.callOperation(enqueue, queue, `{"tasks":[{"id":"a/1","payload":"abcd"},{"id":"b","payload_base64":"/w==",`+later+`},{"id":"c","cron":"x"}]}`,
		200, `{"id":"b","status":"enqueued"},{"id":"c","status":"rejected","error":"task \"c\": `)
	c.callOperation(enqueue, queue, `{"tasks":[{"id":"b"}]}`, 200, `{"results":[{"id":"b","status":"exists"}],"error_count":0}`)
	c.callOperation(enqueue, queue, `{"tasks":[{"id":"d","payload":"`+strings.Repeat("x", 65537)+`"}]}`, 400, "the limit is 65536")
	c.callOperation(enqueue, queue, `{"tasks":[{"id":"d","payload":"x","payload_base64":"/w=="}]}`, 400, "tasks[0]: payload and payload_base64")
	c.callOperation(enqueue, queue, `{"tasks":[{}`+strings.Repeat(",{}", 25_000)+`]}`, 413, "25000")
	c.callOperation(enqueue, queue, `{}`, 400, "at least one")
	c.callOperation(enqueue, "absent", `{"tasks":[{"id":"a"}]}`, 404, "absent")

	testutil.WaitUntil(c.t, "the task to fail", func() bool { return c.describeJob(queue).Unresolved == 1 })
	c.callOperation("GET queues", "", "", 200, `"depth":1,"failed":1`)
	c.callOperation("GET queues/{name}/tasks?state=failed", queue, "", 200, `"reason":"cannot send abcd","count":1},"payload":"abcd"}]}`)
	c.callOperation("GET queues/{name}/tasks?limit=1", queue, "", 200, `"next":"`)
	c.callOperation("GET queues/{name}/tasks?state=done", queue, "", 400, "pending or failed")
	c.callOperation("GET queues/{name}/task?id=b", queue, "", 200, `"payload_base64":"/w=="`)
	c.callOperation("POST queues/{name}/tasks/retry", queue, `{"ids":["a/1","b"]}`, 200, `"status":"retried"`)
	c.callOperation("POST queues/{name}/tasks/cancel", queue, `{"ids":["b","z"]}`, 200, `"cancelled"},{"id":"z","status":"not_found"}`)
	c.callOperation("GET queues/{name}/task?id=b", queue, "", 404, "no pending or failed task")
}
