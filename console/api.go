package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
)

// apiServer holds the dependencies of the route handlers.
type apiServer struct {
	client        *shardcron.Client
	history       *history.Reader // nil without a history database
	namespace     string
	authenticator authenticator
	logger        *slog.Logger
	viewCache     cache[*clusterView]
	skipsCache    cache[skipsResponse]
	pipelineCache cache[shardcron.Pipeline]
	poolsCache    cache[[]shardcron.PoolStatus]
	queuesCache   cache[[]shardcron.QueueStatus]
}

// newMux registers each route, and fallbacks that give 404 and 405 responses the JSON error body.
func (s *apiServer) newMux() *http.ServeMux {
	mux, methodsByPath := http.NewServeMux(), map[string][]string{}
	for _, rt := range s.listRoutes() {
		mux.Handle(rt.method+" "+rt.path, s.wrapAuthenticated(func(_ http.ResponseWriter, r *http.Request, user User) (any, error) {
			return s.serveRoute(rt, r, user)
		}))
		methodsByPath[rt.path] = append(methodsByPath[rt.path], rt.method)
	}
	for path, methods := range methodsByPath {
		mux.Handle(path, s.wrapAuthenticated(func(w http.ResponseWriter, r *http.Request, _ User) (any, error) {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			return nil, newHTTPError(http.StatusMethodNotAllowed, "method %.20s is not allowed; use %s", r.Method, strings.Join(methods, " or "))
		}))
	}
	mux.Handle("/", s.wrapAuthenticated(func(http.ResponseWriter, *http.Request, User) (any, error) {
		return nil, newHTTPError(http.StatusNotFound, "no such operation; api/v1/openapi.json lists them")
	}))
	return mux
}

// wrapAuthenticated calls handle only for an authenticated request, and writes the result or the error as JSON.
func (s *apiServer) wrapAuthenticated(handle func(http.ResponseWriter, *http.Request, User) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result any
		user, err := s.authenticator.authenticateRequest(r)
		if err == nil {
			result, err = handle(w, r, user)
		}
		var body []byte
		if err == nil {
			body, err = json.Marshal(result)
		}
		statusCode := http.StatusOK
		if err != nil {
			statusCode = getStatusCode(err)
			outageErr, _ := errors.AsType[outageError](err)
			response := errorResponse{formatError(err), outageErr.summary, errors.Is(err, shardcron.ErrResharded)}
			body, _ = json.Marshal(response) // strings and a bool always encode
		}
		if statusCode == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="shardcron"`)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(statusCode)
		_, _ = w.Write(append(body, '\n')) // fails only if the client has disconnected
	}
}

func (s *apiServer) serveRoute(rt route, r *http.Request, user User) (any, error) {
	if rt.isWrite && user.ReadOnly {
		return nil, newHTTPError(http.StatusForbidden, "your access is read-only")
	}
	ctx, cancel := context.WithTimeout(r.Context(), rt.timeout)
	defer cancel()
	r = r.WithContext(ctx)
	req := &request{ctx: ctx, user: user}
	result, err := rt.handle(r, rt.bodyLimits, req)
	if rt.isWrite {
		s.updateCaches(rt, req)
		s.writeAuditLog(rt, req, r.RemoteAddr, err)
	}
	if err != nil && getStatusCode(err) == http.StatusServiceUnavailable && !errors.Is(err, shardcron.ErrUnconfirmed) {
		err = outageError{err, rt.outageSummary + req.partialResult}
	}
	return result, err
}

func (s *apiServer) writeAuditLog(rt route, req *request, remoteAddr string, err error) {
	attrs := []slog.Attr{slog.String("action", rt.operationID), slog.String("user", req.user.Name), slog.String("from", remoteAddr)}
	if req.name != "" {
		resourceKind, _, _ := strings.Cut(strings.TrimPrefix(rt.path, apiRoot), "s/") // "job" for jobs/{name}
		attrs = append(attrs, newTruncatedAttr(resourceKind, req.name))
	}
	attrs = append(attrs, req.auditAttrs...)
	if err != nil {
		// The error message is not logged, because it may quote a secret job parameter.
		s.logger.LogAttrs(req.ctx, slog.LevelWarn, "console change failed", append(attrs, slog.Int("status", getStatusCode(err)))...)
		return
	}
	s.logger.LogAttrs(req.ctx, slog.LevelInfo, "console change", attrs...)
}

// formatError truncates the message, since validation reports each of up to thousands of invalid list entries.
func formatError(err error) string { return fmt.Sprintf("%.16000s", err) }

// errorResponse is the body of every response whose status is not 200.
type errorResponse struct {
	Error     string `json:"error"`
	Summary   string `json:"summary,omitempty" jsonschema:"Set if a data source failed: what that means, without the driver's text."`
	Resharded bool   `json:"resharded,omitempty" jsonschema:"A rerun or backfill was rejected only because present_shards was not set."`
}

// outageError is a failure of etcd or the history database.
type outageError struct {
	error
	summary string
}

// httpError is an error that the console detected itself, with the status code of its response.
type httpError struct {
	error
	statusCode int
}

func newHTTPError(statusCode int, format string, args ...any) error {
	return httpError{fmt.Errorf(format, args...), statusCode}
}

func newBadRequestError(format string, args ...any) error {
	return newHTTPError(http.StatusBadRequest, format, args...)
}

func getStatusCode(err error) int {
	switch httpErr, isHTTPError := errors.AsType[httpError](err); {
	case isHTTPError:
		return httpErr.statusCode
	case errors.Is(err, shardcron.ErrInvalid), errors.Is(err, history.ErrBadQuery):
		return http.StatusBadRequest
	case errors.Is(err, shardcron.ErrNotFound), errors.Is(err, history.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, shardcron.ErrConflict), errors.Is(err, shardcron.ErrExists), errors.Is(err, shardcron.ErrDeclared):
		return http.StatusConflict
	case errors.Is(err, shardcron.ErrResultGone):
		return http.StatusGone
	case errors.Is(err, shardcron.ErrQueueFull):
		return http.StatusTooManyRequests
	default: // any other error comes from etcd or the history database
		return http.StatusServiceUnavailable
	}
}
