package telemetry_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/telemetry"
)

// A node that has not joined yet is healthy, and not ready.
func Example() {
	metrics, err := telemetry.NewMetrics(telemetry.Config{})
	if err != nil {
		log.Fatal(err)
	}
	s, err := shardcron.New(shardcron.Config{
		Endpoints: []string{"127.0.0.1:2379"}, Namespace: "billing", Listeners: []shardcron.Listener{metrics.Listen},
	})
	if err != nil {
		log.Fatal(err)
	}
	metrics.Observe(s)
	prometheus.NewRegistry().MustRegister(metrics)

	for _, probe := range []http.Handler{telemetry.Health(s), telemetry.Readiness(s)} {
		response := httptest.NewRecorder()
		probe.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Print(response.Code, " ", response.Body)
	}
	// Output:
	// 200 {"state":"joining","leader":false}
	// 503 {"state":"joining","leader":false}
}
