package console

import (
	"context"
	"sync"
	"time"

	"github.com/shardcron/shardcron/history"
)

type healthResponse struct {
	EtcdError    string `json:"etcd_error,omitempty"`
	HistoryError string `json:"history_error,omitempty"`
}

// checkHealth makes one small read of each data source, since a cached response does not show that its source is down.
func (s *apiServer) checkHealth(req *request, _ empty) (response healthResponse, _ error) {
	const probeTimeout = 3 * time.Second
	ctx, cancel := context.WithTimeout(req.ctx, probeTimeout)
	defer cancel()
	var probes sync.WaitGroup
	if s.history != nil {
		probes.Go(func() {
			if _, err := s.history.Runs(ctx, history.Filter{Limit: 1}); err != nil {
				response.HistoryError = formatError(err)
			}
		})
	}
	if _, err := s.client.Exists(ctx, "-"); err != nil {
		response.EtcdError = formatError(err)
	}
	probes.Wait()
	return response, nil
}
