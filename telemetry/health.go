package telemetry

import (
	"encoding/json"
	"net/http"

	"github.com/shardcron/shardcron"
)

// Health returns a handler for liveness probes. It responds with 200 even while etcd is unavailable, since a restart would not
// help and would cancel runs.
func Health(scheduler *shardcron.Scheduler) http.Handler {
	return newProbeHandler(scheduler.Status, func(shardcron.Status) bool { return true })
}

// Readiness returns a handler that responds with 200 while [shardcron.Status.Ready] is true, and otherwise with 503.
func Readiness(scheduler *shardcron.Scheduler) http.Handler {
	return newProbeHandler(scheduler.Status, func(s shardcron.Status) bool { return s.Ready })
}

func newProbeHandler(getStatus func() shardcron.Status, isPassing func(shardcron.Status) bool) http.Handler {
	type probeResponse struct {
		State  string `json:"state"`
		Leader bool   `json:"leader"`
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s := getStatus()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		if !isPassing(s) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(probeResponse{formatNodeState(&s), s.Leader}) // fails only if the client has disconnected
	})
}

func formatNodeState(s *shardcron.Status) string {
	switch {
	case s.Draining:
		return "draining"
	case s.Ready && s.Standby:
		return "standby"
	case s.Ready:
		return "ready"
	case s.NodeID != "" && s.LeaseLeft == 0:
		return "lease in doubt"
	}
	return "joining"
}
