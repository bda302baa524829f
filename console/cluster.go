package console

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"

	"github.com/shardcron/shardcron"
)

type sessionResponse struct {
	Namespace  string `json:"namespace,omitempty"`
	User       User   `json:"user"`
	HasHistory bool   `json:"history" jsonschema:"Whether there is a history database."`
}

func (s *apiServer) getSession(req *request, _ empty) (sessionResponse, error) {
	return sessionResponse{s.namespace, req.user, s.history != nil}, nil
}

type drainResponse struct {
	NodeID string `json:"id"`
}

// wrapDrain adapts Client.Drain or Client.Undrain.
func wrapDrain(setDrained func(context.Context, string) (string, error)) handlerFunc[empty, drainResponse] {
	return func(req *request, _ empty) (drainResponse, error) {
		nodeID, err := setDrained(req.ctx, req.name)
		return drainResponse{nodeID}, err
	}
}

func (s *apiServer) upgradeFormat(req *request, _ empty) (shardcron.Upgrade, error) {
	upgrade, err := s.client.UpgradeFormat(req.ctx)
	req.addAuditAttrs(slog.Int("previous_format", upgrade.PreviousFormat), slog.Int("format", upgrade.Format))
	return upgrade, err
}

func (s *apiServer) dumpNamespace(req *request, _ empty) (json.RawMessage, error) {
	var dump bytes.Buffer
	_, err := s.client.Dump(req.ctx, &dump)
	return dump.Bytes(), err
}

func (s *apiServer) restoreNamespace(req *request, dump json.RawMessage) (shardcron.DumpSummary, error) {
	return s.client.Restore(req.ctx, bytes.NewReader(dump))
}
