package console_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/console"
)

// The console can be mounted under any path of a service's own mux. Its API requires a token.
func Example() {
	client, err := shardcron.NewClient(shardcron.Config{Endpoints: []string{"127.0.0.1:2379"}, Namespace: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	c, err := console.New(console.Config{Client: client, Namespace: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/cron/", c)

	for _, token := range []string{"invalid-token", c.Token()} {
		request, response := httptest.NewRequest(http.MethodGet, "/cron/api/v1/session", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		mux.ServeHTTP(response, request)
		fmt.Print(response.Code, " ", response.Body)
	}
	// Output:
	// 401 {"error":"a valid token is required: send the header Authorization: Bearer TOKEN"}
	// 200 {"namespace":"billing","user":{"name":"token","read_only":false},"history":false}
}
