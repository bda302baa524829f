package console

import (
	"context"
	"errors"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func (c *contractChecker) testPipeline() {
	c.joinInvoiceNode("pipeline", func(_ context.Context, run shardcron.Run) error {
		if run.Shard == 1 {
			return errors.New("ledger closed")
		}
		return run.SetResult([]byte("12"))
	}, shardcron.Job{Name: "orders", Shards: 2, Pool: shardcron.Pool{Name: "database", Limit: 3}}, shardcron.Job{Name: "report", DependsOn: "orders"})
	c.callOperation("GET jobs/{name}/results", "orders", "", 404, "no stored result")
	ticket := decodeJSON[shardcron.Ticket](c.t, c.callOperation("POST jobs/{name}/trigger", "orders", "", 200, ""))
	testutil.WaitUntil(c.t, "the tick to be blocked", func() bool {
		return decodeJSON[shardcron.JobDetail](c.t, c.callOperation("GET jobs/{name}", "report", "", 200, "")).BlockedTicks == 1
	})
	c.callOperation("GET pipeline?job=report", "", "", 200, `"repair":"shardcron rerun orders `+ticket.Tick+` --failed"`)
	c.callOperation("GET pipeline?job=absent", "", "", 404, "absent")
	c.callOperation("GET pipeline?tick="+ticket.Tick, "", "", 400, "needs a job")
	c.callOperation("GET jobs/{name}/grid", "report", "", 200, `"counts":{"blocked":1}`)
	c.callOperation("GET jobs/{name}/results?tick="+ticket.Tick, "orders", "", 200, `[{"shard":0,"outcome":"succeeded","value":"MTI="}]`)
	c.callOperation("GET jobs/{name}/results?shard=1", "orders", "", 200, `"results":[],"total":0`)
	c.callOperation("GET jobs/{name}/results?limit=-1", "orders", "", 400, "limit (-1)")
	c.callOperation("GET pools", "", "", 200, `"name":"database","limit":3`)
}
