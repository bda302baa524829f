package console

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

// newTestConsole returns a console whose client must not be called.
func newTestConsole(t *testing.T, config Config) *Console {
	t.Helper()
	config.Client = new(shardcron.Client)
	c, err := New(config)
	require.NoError(t, err)
	return c
}

// sendRequest serves a requestLine such as "GET /". headers alternates names and values.
func sendRequest(handler http.Handler, requestLine string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(requestLine, " ")
	r, response := httptest.NewRequest(method, target, body), httptest.NewRecorder()
	for header := range slices.Chunk(headers, 2) {
		r.Header.Set(header[0], header[1])
	}
	handler.ServeHTTP(response, r)
	return response
}

func TestRoutes_RejectUnauthorizedRequests(t *testing.T) {
	c := newTestConsole(t, Config{Token: "write", ReadOnlyToken: "read"})
	for _, rt := range new(apiServer).listRoutes() {
		requestLine := rt.method + " " + strings.Replace(rt.path, "{name}", "x", 1)
		requireStatus := func(expected int, headers ...string) {
			require.Equal(t, expected, sendRequest(c, requestLine, nil, headers...).Code, "%s with %q", requestLine, headers)
		}
		for _, invalidHeader := range []string{"", "Bearer", "Bearer ", "Bearer writ", "Bearer write2", "Basic write", "write"} {
			requireStatus(http.StatusUnauthorized, "Authorization", invalidHeader)
		}
		requireStatus(http.StatusForbidden, "Authorization", "Bearer write", "Sec-Fetch-Site", "cross-site")
		requireStatus(http.StatusForbidden, "Authorization", "Bearer write", "Sec-Fetch-Site", "same-site")
		requireStatus(http.StatusForbidden, "Authorization", "Bearer write", "Origin", "http://example.com:8080")
		if rt.method != http.MethodGet && rt.operationID != "preview" || rt.operationID == "dump" {
			requireStatus(http.StatusForbidden, "Authorization", "Bearer read")
		}
	}
}

func TestNew_GeneratesMissingToken(t *testing.T) {
	first, second := newTestConsole(t, Config{}), newTestConsole(t, Config{Token: " \r\n"})
	require.GreaterOrEqual(t, len(first.Token()), 26)
	require.GreaterOrEqual(t, len(second.Token()), 26)
	require.NotEqual(t, first.Token(), second.Token())
	require.Equal(t, http.StatusOK, sendRequest(first, "GET /api/v1/session", nil, "Authorization", "bearer "+first.Token()).Code)
}

func TestNew_RejectsInvalidConfigWithoutQuotingTokens(t *testing.T) {
	for expected, config := range map[string]Config{
		"Client is required":              {},
		"must differ":                     {Token: "secret", ReadOnlyToken: "secret"},
		"ReadOnlyToken must be printable": {ReadOnlyToken: "secret 密码"},
	} {
		_, err := New(config)
		require.ErrorContains(t, err, expected)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestLoginLink_EscapesToken(t *testing.T) {
	actual := newTestConsole(t, Config{Token: "a+b&c\n"}).LoginLink("http://127.0.0.1/x/")
	require.Equal(t, "http://127.0.0.1/x/#token=a%2Bb%26c", actual)
}

func TestAuthorize_AuthenticatesRequestsWithoutToken(t *testing.T) {
	c := newTestConsole(t, Config{Authorize: func(r *http.Request) (User, error) {
		if name := r.Header.Get("X-User"); name != "" {
			return User{Name: name, ReadOnly: true}, nil
		}
		return User{}, errors.New("internal detail")
	}})
	require.Empty(t, c.Token(), "no token is generated if Authorize is set")
	anonymous := sendRequest(c, "GET /api/v1/session", nil, "Authorization", "Bearer ")
	require.Equal(t, http.StatusUnauthorized, anonymous.Code)
	require.NotContains(t, anonymous.Body.String(), "detail")
	require.Contains(t, sendRequest(c, "GET /api/v1/session", nil, "X-User", "auditor").Body.String(), `"name":"auditor"`)
	require.Equal(t, http.StatusForbidden, sendRequest(c, "POST /api/v1/jobs/x/pause", nil, "X-User", "auditor").Code)
}

func TestServeHTTP_WorksUnderAnyPrefix(t *testing.T) {
	c := newTestConsole(t, Config{Token: "write"})
	mediaTypeByPath := map[string]string{"/": "text/html", "/assets/main.js": "text/javascript", "/api/v1/session": "application/json"}
	for _, prefix := range []string{"", "/ops/cron", "/api/v1/cron", "/assets/cron", "/a%20b"} {
		unescaped := strings.Replace(prefix, "%20", " ", 1)
		for mountMode, handler := range map[string]http.Handler{
			"direct": c, "stripped": http.StripPrefix(unescaped, c), "stripped with slash": http.StripPrefix(unescaped+"/", c),
		} {
			t.Run(mountMode+" "+prefix, func(t *testing.T) {
				for path, expected := range mediaTypeByPath {
					response := sendRequest(handler, "GET "+prefix+path, nil, "Authorization", "Bearer write")
					require.Equal(t, http.StatusOK, response.Code, path)
					require.Regexp(t, "^"+expected, response.Header().Get("Content-Type"), path)
					require.NotEmpty(t, response.Header().Get("Content-Security-Policy"), path)
				}
				if prefix != "" && (mountMode == "stripped" || mountMode == "direct" && !strings.Contains(prefix, apiRoot)) {
					_, lastSegment, _ := strings.CutLast(prefix, "/")
					response := sendRequest(handler, "GET "+prefix, nil, "Accept", "text/html")
					require.Equal(t, "./"+lastSegment+"/", response.Header().Get("Location"))
				}
			})
		}
	}
	require.Equal(t, http.StatusNotFound, sendRequest(c, "GET /assets/absent.js", nil).Code)
}

func TestAPI_ReportsCauseOfInvalidRequest(t *testing.T) {
	c := newTestConsole(t, Config{Token: "write"})
	for _, test := range []struct {
		requestLine, body string
		expectedStatus    int
		expectedText      string
	}{
		{"GET jobs?serach=x", "", 400, "serach"},
		{"GET jobs?limit=many", "", 400, "integer"},
		{"GET jobs?LIMIT=1", "", 400, "unknown query parameter"},
		{"GET jobs?state=", "", 400, "unknown state"},
		{"GET jobs/x?brief=on", "", 400, "true or false"},
		{"GET jobs/x/grid?shard=", "", 400, "integer"},
		{"GET jobs/x/replies?id=1,2", "", 400, "integer"},
		{"DELETE jobs/x/override?version=", "", 400, "integer"},
		{"GET jobs?limit=1&limit=2", "", 400, "more than once"},
		{"GET jobs?state=broken", "", 400, "failing"},
		{"GET jobs?search=%zz", "", 400, "escape"},
		{"GET jobs/x/grid?ticks=201", "", 400, "200"},
		{"GET jobs/x/replies", "", 400, "id is required"},
		{"POST jobs/x/trigger?shards=1", "", 400, "shards"},
		{"POST jobs/x/trigger", `{"shard":[1]}`, 400, "unknown field"},
		{"POST jobs/x/trigger", `{"data":`, 400, "unexpected EOF"},
		{"POST jobs/x/trigger", `{}{}`, 400, "one JSON value"},
		{"POST jobs/x/trigger", "{\"data\":{\"a\":\"\xff\"}}", 400, "UTF-8"},
		{"POST jobs/x/trigger", strings.Repeat(" ", 1<<20+1), 413, "1 MiB"},
		{"POST jobs/x/trigger", strings.Repeat("[", 100), 413, "32 levels"},
		{"GET failures?from=yesterday", "", 400, "must be a time"},
		{"GET jobs/x/verify?shards=a", "", 400, "integer"},
		{"POST jobs", `{"jobs":[]}`, 400, "no job"},
		{"DELETE jobs", "", 400, "no job"},
		{"PUT jobs/x", `{"job":{"name":"y"},"version":1}`, 400, "renamed"},
		{"PUT jobs/x/override", `{"override":{}}`, 400, "version is required"},
		{"DELETE jobs/x/override", "", 400, "version is required"},
		{"GET jobs/x/trigger", "", 405, "POST"},
		{"GET nothing", "", 404, "openapi.json"},
		{"GET history/runs", "", 501, "no history database"},
		{"POST preview", "\uFEFF{\"name\":\"x\",\r\n\"cron\":\"61 * * * *\"}\r\n", 200, "61"},
	} {
		requestLine := strings.Replace(test.requestLine, " ", " "+apiRoot, 1)
		response := sendRequest(c, requestLine, strings.NewReader(test.body), "Authorization", "Bearer write")
		require.Equal(t, test.expectedStatus, response.Code, "%s: %s", requestLine, response.Body)
		require.Contains(t, response.Body.String(), test.expectedText, requestLine)
	}
}

// Schema names derive from Go type names, so renaming a type would break generated clients.
func TestOpenAPI_KeepsPublishedSchemaNames(t *testing.T) {
	response := sendRequest(newTestConsole(t, Config{Token: "write"}), "GET /api/v1/openapi.json", nil, "Authorization", "Bearer write")
	var document struct {
		Components struct{ Schemas map[string]any }
	}
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &document))
	expected := []string{"Calendar", "Counts", "Finding", "Job", "Record", "Reply", "Result", "Ticket"}
	require.Subset(t, slices.Collect(maps.Keys(document.Components.Schemas)), expected)
}

func TestAssets_UseNoRawHTMLOrExternalResources(t *testing.T) {
	forbidden := regexp.MustCompile(`(inner|outer|Adjacent)HTML|document\.write|\beval\(|\bstyle=|<style|` +
		`(src=|href=|from |url\(|@import )["']?(https?:|/)`)
	for name, file := range newTestConsole(t, Config{}).assets {
		require.Empty(t, forbidden.FindString(string(file.content)), name)
		require.NotEmpty(t, file.mediaType, name)
	}
}
