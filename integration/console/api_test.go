package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

type openAPIBody struct {
	Content map[string]struct{ Schema json.RawMessage }
}

type openAPIDocument struct {
	Paths map[string]map[string]struct {
		RequestBody openAPIBody
		Responses   map[string]openAPIBody
	}
	Components struct{ Schemas json.RawMessage }
}

// contractChecker validates requests and responses against the OpenAPI document, and records which operations succeeded.
type contractChecker struct {
	*fixture
	openAPIDocument
	calledOperations map[string]bool
}

// callOperation sends a requestLine such as "GET jobs/{name}/why", and returns the response body.
func (c *contractChecker) callOperation(requestLine, name, body string, expectedStatus int, expectedText string) []byte {
	c.t.Helper()
	actualStatus, response := c.sendRequest(c.t, strings.Replace(requestLine, "{name}", url.PathEscape(name), 1), body)
	require.Equal(c.t, expectedStatus, actualStatus, "%s %s: %.2000s", requestLine, name, response)
	require.Contains(c.t, string(response), expectedText, "%s %s", requestLine, name)
	if expectedStatus != http.StatusOK {
		return response
	}
	pattern, _, _ := strings.Cut(requestLine, "?")
	method, path, _ := strings.Cut(pattern, " ")
	operation := c.Paths["/"+path][strings.ToLower(method)]
	c.requireSchemaMatch(requestLine, operation.Responses["200"], response)
	if body != "" {
		c.requireSchemaMatch(requestLine, operation.RequestBody, []byte(body))
	}
	c.calledOperations[strings.ToLower(method)+" /"+path] = true
	return response
}

func (c *contractChecker) requireSchemaMatch(requestLine string, expected openAPIBody, actual []byte) {
	c.t.Helper()
	schemaJSON := fmt.Sprintf(`{"allOf":[%s],"$defs":%s}`, expected.Content["application/json"].Schema, c.Components.Schemas)
	schema := decodeJSON[*jsonschema.Schema](c.t, []byte(strings.ReplaceAll(schemaJSON, "#/components/schemas/", "#/$defs/")))
	require.NotEmpty(c.t, schema.AllOf, "%s is not in the OpenAPI document", requestLine)
	resolved, err := schema.Resolve(nil)
	require.NoError(c.t, err)
	require.NoError(c.t, resolved.Validate(decodeJSON[any](c.t, actual)), requestLine)
}

func (c *contractChecker) getVersion(name string) int64 { return c.describeJob(name).Version }

func TestAPI_EveryOperationMatchesOpenAPIDocument(t *testing.T) {
	c := &contractChecker{fixture: newFixture(t).withHistory(), calledOperations: map[string]bool{}}
	_, body := c.sendRequest(t, "GET openapi.json", "")
	c.openAPIDocument = decodeJSON[openAPIDocument](t, body)
	c.joinInvoiceNode("alpha", func(ctx context.Context, run shardcron.Run) error {
		if run.Job == "slow" {
			return blockUntilCanceled(ctx, run)
		}
		run.SetOutput("the output")
		if run.Shard == 1 && !run.Recovered {
			return errors.New("ledger closed")
		}
		return nil
	}, shardcron.Job{Name: "settle", Group: "pay", Cron: leapDayCron, Shards: 2}, shardcron.Job{Name: "slow"})

	c.testTriggerAndRerun()
	c.testFailures()
	c.testInterruptAndPause()
	c.testDeclaredJobEdits()
	c.testStoredJobEdits()
	c.testPipeline()
	c.testTasks()
	c.testInspectionAndRestore() // last, since it changes the namespace

	for path, operations := range c.Paths {
		for method := range operations {
			require.Contains(t, c.calledOperations, method+" "+path, "a documented operation was not called")
		}
	}
	auditLog := c.auditLog.String()
	for _, expected := range []string{
		"action=trigger user=token", "job=settle", "settings=[cron]", "group=pay", "status=409",
		"action=rerunFailures", "shards=[1] skipped=false runs=1", `note="paid by hand" runs=1`, "action=upgradeFormat", "only_incomplete=true",
	} {
		require.Contains(t, auditLog, expected)
	}
	require.NotContains(t, auditLog, token)
	require.NotContains(t, auditLog, "s3cret")
}

func (c *contractChecker) testTriggerAndRerun() {
	requireReply := func(ticket shardcron.Ticket, expectedText string) {
		request := fmt.Sprintf("GET jobs/{name}/replies?id=%d", ticket.ID)
		c.callOperation(request, "settle", "", 200, expectedText)
		require.NoError(c.t, c.recorder.Flush(c.t.Context()))
	}
	ticket := decodeJSON[shardcron.Ticket](c.t, c.callOperation("POST jobs/{name}/trigger", "settle", `{"data":{"key":"s3cret"}}`, 200, `"manual"`))
	requireReply(ticket, `{"shard":1,"outcome":"failed","reason":"ledger closed"}`)
	c.callOperation("GET jobs?state=failing", "", "", 200, `"total":1`)
	c.callOperation("GET overview", "", "", 200, `"attention":[{"name":"settle"`)
	c.callOperation("GET jobs/{name}/why", "settle", "", 200, "ledger closed")
	c.callOperation("GET jobs/{name}/ticks", "settle", "", 200, "ledger closed")
	c.callOperation("GET jobs/{name}/grid?troubled_first=true&limit=1", "settle", "", 200, `"rows":[{"shard":1`)
	c.callOperation("GET jobs/{name}/tick?tick=settle/"+ticket.Tick+"/1", "settle", "", 200, `"data":{"key":"s3cret"}`)
	c.callOperation("GET jobs/{name}/tick?tick=request-absent", "settle", "", 404, "no record")
	c.callOperation("GET jobs/{name}/tick?tick=other/tick/1", "settle", "", 400, "not the key")
	c.callOperation("GET jobs/{name}/grid?until=2020-01-01T00:00:00Z", "settle", "", 200, `"ticks":[]`)
	c.callOperation("GET jobs?unresolved=true", "", "", 200, `"total":1`)
	c.callOperation("GET skipped", "", "", 200, `"count":0`)
	c.callOperation("GET health", "", "", 200, "{}")
	var failed struct{ Items []struct{ ID string } }
	testutil.WaitUntil(c.t, "the failure to be recorded", func() bool {
		require.NoError(c.t, json.Unmarshal(c.callOperation("GET history/runs?outcome=failed&shard=1", "", "", 200, ""), &failed))
		return len(failed.Items) == 1
	})
	c.callOperation("GET history/runs/{name}", failed.Items[0].ID, "", 200, "the output")
	c.callOperation("GET history/runs?since=yesterday", "", "", 400, "must be a time")
	c.callOperation("GET history/moves?job=settle", "", "", 200, `"to":"alpha`)
	c.callOperation("GET history/dropped", "", "", 200, `"count":0`)
	c.callOperation("GET jobs/{name}/durations", "settle", "", 200, `"mean"`)

	rerunResponse := c.callOperation("POST jobs/{name}/rerun", "settle", fmt.Sprintf(`{"tick":%q,"shards":[1]}`, ticket.Tick), 200, "s3cret")
	requireReply(decodeJSON[shardcron.Ticket](c.t, rerunResponse), `"results":[{"shard":1,"outcome":"succeeded"}]`)
	c.callOperation("GET jobs/{name}/grid", "settle", "", 200, `"counts":{"succeeded":2}`)
	c.callOperation("POST jobs/{name}/backfill", "settle", `{"from":"2020-01-01T00:00:00Z","to":"2021-01-01T00:00:00Z"}`, 200, "2020-02-29")
	c.callOperation("POST jobs/{name}/trigger", "settle", `{"shards":[2]}`, 404, "shard")
	c.callOperation("POST jobs/{name}/trigger", "absent", "", 404, "absent")
}

func (c *contractChecker) testFailures() {
	first := c.triggerJob("settle")
	c.waitForReply(first)
	c.waitForReply(c.triggerJob("settle"))
	page := decodeJSON[shardcron.FailurePage](c.t, c.callOperation("GET failures?job=settle&shards=1&limit=1", "", "", 200, `"unresolved":2`))
	c.callOperation("GET failures?job=settle&shards=1&cursor="+url.QueryEscape(page.Next), "", "", 200, "ledger closed")
	c.callOperation("GET failures?job=settle&shards=0", "", "", 200, `"failures":[]`)
	c.callOperation("GET failures?job=absent", "", "", 404, "absent")
	c.callOperation("GET failures?from=2021-01-01T00:00:00Z&to=2020-01-01T00:00:00Z", "", "", 400, "is before")
	acknowledgement := fmt.Sprintf(`{"tick":%q,"note":"paid by hand"}`, first.Tick)
	c.callOperation("POST jobs/{name}/failures/acknowledge", "settle", acknowledgement, 200, `"acknowledged":1`)
	c.callOperation("GET failures?skipped=true", "", "", 200, "paid by hand")
	c.callOperation("POST jobs/{name}/failures/rerun", "settle", `{"shards":[1]}`, 200, `"queued":1`)
	testutil.WaitUntil(c.t, "the rerun to resolve the failure", func() bool { return c.describeJob("settle").Unresolved == 0 })

	// Only the tick of 2020 has been backfilled.
	c.callOperation("GET jobs/{name}/verify?from=2020-01-01T00:00:00Z&to=2025-01-01T00:00:00Z", "settle", "", 200, `"complete":false`)
	backfill := `{"from":"2020-01-01T00:00:00Z","to":"2025-01-01T00:00:00Z","only_incomplete":true}`
	tickets := decodeJSON[struct{ Items []shardcron.Ticket }](c.t, c.callOperation("POST jobs/{name}/backfill", "settle", backfill, 200, "2024-02-29"))
	require.Len(c.t, tickets.Items, 1)
	c.waitForReply(tickets.Items[0])
	c.callOperation("GET jobs/{name}/verify?from=2020-01-01T00:00:00Z&to=2025-01-01T00:00:00Z", "settle", "", 200, `"complete":true`)
	c.callOperation("GET jobs/{name}/verify", "settle", "", 400, "From")
	c.callOperation("POST upgrade", "", "", 200, `"format":2`)
}

func (c *contractChecker) testInterruptAndPause() {
	first := decodeJSON[shardcron.Ticket](c.t, c.callOperation("POST jobs/{name}/trigger", "slow", "", 200, ""))
	second := decodeJSON[shardcron.Ticket](c.t, c.callOperation("POST jobs/{name}/trigger", "slow", "", 200, ""))
	testutil.WaitUntil(c.t, "the run to be listed", func() bool {
		return strings.Contains(string(c.callOperation("GET running", "", "", 200, "")), first.Tick)
	})
	c.callOperation(fmt.Sprintf("GET jobs/{name}/replies?id=%d&seconds=1", first.ID), "slow", "", 200, fmt.Sprintf(`"pending":[%d]`, first.ID))
	c.callOperation("POST jobs/{name}/withdraw", "slow", fmt.Sprintf(`{"ids":[%d]}`, second.ID), 200, second.Tick)
	c.callOperation("POST jobs/{name}/interrupt", "slow", "", 200, first.Tick)

	// Each list is requested within the overview cache's TTL, so it reflects the write only if the cache was invalidated.
	c.callOperation("POST groups/{name}/pause", "pay", "", 200, `["settle"]`)
	c.callOperation("GET jobs?state=paused&search=PAY+sett", "", "", 200, `"total":1`)
	c.callOperation("POST groups/{name}/resume", "pay", "", 200, `["settle"]`)
	c.callOperation("GET jobs?state=paused", "", "", 200, `"total":0`)
	c.callOperation("POST jobs/{name}/pause", "settle", `{"shard":0}`, 200, `["settle"]`)
	c.callOperation("POST jobs/{name}/resume", "settle", "", 200, `"changed":[]`)
	c.callOperation("POST jobs/{name}/resume", "settle", `{"shard":0}`, 200, `["settle"]`)
	c.callOperation("POST nodes/{name}/drain", "alpha", "", 200, `"id":"alpha`)
	c.callOperation("GET nodes", "", "", 200, `"state":"drained"`)
	c.callOperation("POST nodes/{name}/undrain", "alpha", "", 200, `"id":"alpha`)
}

func (c *contractChecker) testDeclaredJobEdits() {
	edit := fmt.Sprintf(`{"override":{"cron":"0 1 29 2 *"},"version":%d}`, c.getVersion("settle"))
	c.callOperation("PUT jobs/{name}/override", "settle", edit, 200, "")
	c.callOperation("PUT jobs/{name}/override", "settle", edit, 409, "")
	c.callOperation("GET jobs/{name}", "settle", "", 200, `"override":"0 1 29 2 *"`)
	c.callOperation("PUT jobs/{name}/triggers", "settle", `{"trigger":{"name":"extra","cron":"0 2 29 2 *"},"version":-1}`, 200, "")
	c.callOperation("GET jobs/{name}?brief=true", "settle", "", 200, `"name":"extra"`)
	c.callOperation("DELETE jobs/{name}/triggers?trigger=extra&version=-1", "settle", "", 200, "")
	c.callOperation("DELETE jobs/{name}/triggers?trigger=extra&version=-1", "settle", "", 404, "extra")
	c.callOperation(fmt.Sprintf("DELETE jobs/{name}/override?version=%d", c.getVersion("settle")), "settle", "", 200, "")
	c.callOperation("GET jobs/{name}", "settle", "", 200, `"overridden":false`)
	c.callOperation("DELETE jobs/{name}", "settle", "", 409, "declare")
}

func (c *contractChecker) testStoredJobEdits() {
	batch := `{"jobs":[{"name":"a","handler":"invoice"},{"name":"b","handler":"invoice","misfire":"skip"}]}`
	c.callOperation("POST jobs", "", batch, 200, "")
	c.callOperation("POST jobs", "", batch, 409, "")
	c.callOperation("POST jobs", "", `{"jobs":[{"name":"c","handler":"invoice","cron":"61 * * * *"}]}`, 400, "61")
	c.callOperation("PUT jobs", "", `{"jobs":[{"name":"b","handler":"invoice","param":"put"},{"name":"c","handler":"invoice"}]}`, 200, "")
	c.callOperation("GET jobs/{name}", "b", "", 200, `"param":"put"`)
	edit := fmt.Sprintf(`{"job":{"name":"a","handler":"invoice","param":"new"},"version":%d}`, c.getVersion("a"))
	c.callOperation("PUT jobs/{name}", "a", edit, 200, "")
	c.callOperation("PUT jobs/{name}", "a", edit, 409, "")
	c.callOperation("GET jobs?offset=1&limit=1", "", "", 200, `"items":[{"name":"b"`)
	c.callOperation("GET jobs?prefix=b", "", "", 200, `"items":[{"name":"b"`)
	first := decodeJSON[shardcron.JobPage](c.t, c.callOperation("GET jobs?cursor=&limit=1", "", "", 200, `"items":[{"name":"a"`))
	c.callOperation("GET jobs?limit=1&cursor="+first.Next, "", "", 200, `"items":[{"name":"b"`)
	c.callOperation("GET jobs?cursor=&offset=1", "", "", 400, "cannot be combined")
	c.callOperation("DELETE jobs?name=absent&skip_missing=true", "", "", 200, `{"deleted":[]}`)
	c.callOperation("DELETE jobs/{name}", "a", "", 200, "")
	c.callOperation("DELETE jobs?name=b&name=c", "", "", 200, "")
	testutil.WaitUntil(c.t, "the jobs to be deleted", func() bool {
		jobs, err := c.client.Jobs(c.t.Context())
		require.NoError(c.t, err)
		return len(jobs) == 2
	})
}

func (c *contractChecker) testInspectionAndRestore() {
	c.callOperation("GET session", "", "", 200, `"namespace":"billing"`)
	c.callOperation("GET openapi.json", "", "", 200, `"openapi":"3.1.0"`)
	c.callOperation("POST preview", "", `{"name":"x","cron":"0 0 29 2 *","time_zone":"Asia/Shanghai"}`, 200, "-02-29T00:00:00+08:00")
	c.callOperation("GET doctor", "", "", 200, `"findings":[{`)
	c.callOperation("GET space", "", "", 200, `"quota"`)
	dump := string(c.callOperation("GET dump", "", "", 200, "settle"))
	c.callOperation("POST restore", "", dump, 409, "")
	c.Config.Namespace = "copy"
	c.startConsole(c.NewClient())
	c.callOperation("POST restore", "", dump, 200, `"jobs":5`)
	c.callOperation("GET jobs", "", "", 200, `"name":"settle"`)
	c.Config.Namespace = namespace
	c.startConsole(c.client)
}

// listSpecialNames returns job names that break a URL or a page unless they are escaped.
func listSpecialNames() []string {
	return []string{
		`<img src=x onerror="window.broken=1">`, "a/b//c/../d/", "100% +&=?x#y", "结算 🧾", "-", "%2F", "assets/main.js", "api/v1/session", "__proto__",
	}
}

func TestAPI_AddressesJobsWithSpecialNames(t *testing.T) {
	f := newFixture(t)
	for _, name := range append(listSpecialNames(), "/") {
		require.NoError(t, f.client.CreateJobs(t.Context(), shardcron.Job{Name: name, Handler: "invoice"}))
		for _, requestLine := range []string{"GET jobs/" + url.PathEscape(name), "GET jobs/-?name=" + url.QueryEscape(name)} {
			statusCode, body := f.sendRequest(t, requestLine, "")
			require.Equal(t, http.StatusOK, statusCode, "%s: %.200s", requestLine, body)
			require.Equal(t, name, decodeJSON[shardcron.JobDetail](t, body).Name, requestLine)
		}
	}
}
