package console

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func repeatJSON(entry string, count int) string { return strings.Repeat(entry+",", count-1) + entry }

func TestRoutes_RejectExpensiveBodyBeforeDecoding(t *testing.T) {
	c := newTestConsole(t, Config{Token: "write"})
	for expectedText, body := range map[string]string{
		"more than 25000 entries, at \\\"/jobs/25000": `{"jobs":[` + repeatJSON("{}", 300_000) + "]}",
		"more than 25000 entries, at \\\"/data/":      `{"data":{` + repeatJSON(`"":""`, 100_000) + "}}",
		"array elements in total":                     `{"jobs":[` + repeatJSON(`{"triggers":[`+repeatJSON("0", 20_000)+"]}", 20) + "]}",
	} {
		for _, rt := range new(apiServer).listRoutes() {
			if !rt.hasBody() {
				continue
			}
			var before, after runtime.MemStats
			requestLine := rt.method + " " + strings.Replace(rt.path, "{name}", "x", 1)
			runtime.ReadMemStats(&before)
			response := sendRequest(c, requestLine, strings.NewReader(body), "Authorization", "Bearer write")
			runtime.ReadMemStats(&after)
			require.Equal(t, http.StatusRequestEntityTooLarge, response.Code, requestLine)
			require.Contains(t, response.Body.String(), expectedText, requestLine)
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2*len(body)), "bytes allocated by %s", requestLine)
		}
	}
}

func TestReadBody_LimitsBodyOfUnknownLength(t *testing.T) {
	body := io.MultiReader(strings.NewReader(strings.Repeat(" ", 2<<20)))
	response := sendRequest(newTestConsole(t, Config{Token: "write"}), "POST /api/v1/preview", body, "Authorization", "Bearer write")
	require.Equal(t, http.StatusRequestEntityTooLarge, response.Code)
}

func TestCheckComplexity_AcceptsBodyAtLimits(t *testing.T) {
	limits := bodyLimits{maxElementCount: 2, maxValueCount: 6}
	require.NoError(t, limits.checkComplexity([]byte(`[{"dates":["a","b"]},1]`)))
	require.ErrorContains(t, limits.checkComplexity([]byte(`[{"dates":["a","b","c"]},1]`)), "more than 6 JSON values")
	require.ErrorContains(t, limits.checkComplexity([]byte(`[{"dates":[],"x":["a"]},1]`)), "more than 2 array elements")
	require.NoError(t, jobsBodyLimits.checkComplexity([]byte("["+repeatJSON("0", maxContainerLength)+"]")))
	require.NoError(t, jobsBodyLimits.checkComplexity([]byte("{"+repeatJSON(`"":0`, maxContainerLength)+"}")))
}
