package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"
)

// route is one API operation, with everything that the OpenAPI document needs.
type route struct {
	method, path, operationID, summary string
	isWrite                            bool // forbidden to read-only users, and written to the audit log
	bodyLimits                         bodyLimits
	timeout                            time.Duration
	outageSummary                      string // see errorResponse.Summary
	inputType, outputType              reflect.Type
	handle                             func(*http.Request, bodyLimits, *request) (any, error)
}

// request is what a handler receives besides its decoded input.
type request struct {
	ctx        context.Context
	user       User
	name       string // the {name} path parameter: a job, group, node or run
	auditAttrs []slog.Attr
	// partialResult follows route.outageSummary, and says what a failed write is known to have changed.
	partialResult string
}

// addAuditAttrs adds attrs to the audit log entry. Never pass job parameters or data, which may be secret.
func (r *request) addAuditAttrs(attrs ...slog.Attr) { r.auditAttrs = append(r.auditAttrs, attrs...) }

// newTruncatedAttr bounds the size that a value of the request has in the audit log.
func newTruncatedAttr(key, value string) slog.Attr { return slog.String(key, truncateForAudit(value)) }

func truncateForAudit(value string) string { return fmt.Sprintf("%.300s", value) }

// newTruncatedListAttr is like newTruncatedAttr, for the first 100 of values.
func newTruncatedListAttr(key string, values []string) slog.Attr {
	values = takeFirst(values, 100)
	for i, value := range values {
		values[i] = truncateForAudit(value)
	}
	return slog.Any(key, values)
}

// empty is the input or output type of an operation that has none.
type empty struct{}

// handlerFunc implements a route. In is decoded from the body of a POST or PUT, and otherwise from the query.
type handlerFunc[In, Out any] = func(*request, In) (Out, error)

// newReadRoute returns a route that read-only users may call. pattern is a method and a path relative to apiRoot.
func newReadRoute[In, Out any](pattern, operationID string, handler handlerFunc[In, Out], summary string) route {
	method, path, _ := strings.Cut(pattern, " ")
	rt := route{
		method: method, path: apiRoot + path, operationID: operationID, summary: summary, bodyLimits: defaultBodyLimits, timeout: 30 * time.Second,
		inputType: reflect.TypeFor[In](), outputType: reflect.TypeFor[Out](), outageSummary: "etcd cannot be read.",
	}
	rt.handle = func(r *http.Request, limits bodyLimits, req *request) (any, error) {
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return nil, newBadRequestError("invalid query: %v", err)
		}
		req.name = r.PathValue("name")
		if req.name == "-" && query.Has("name") {
			req.name = query.Get("name")
			query.Del("name")
		}
		var input In
		if rt.hasBody() {
			err = errors.Join(decodeQuery(query, &empty{}), decodeBody(r, limits, &input))
		} else {
			err = decodeQuery(query, &input)
		}
		if err != nil {
			return nil, err
		}
		return handler(req, input)
	}
	return rt
}

// newWriteRoute is like newReadRoute, for an operation that modifies the cluster.
func newWriteRoute[In, Out any](pattern, operationID string, handler handlerFunc[In, Out], summary string) route {
	rt := newReadRoute(pattern, operationID, handler, summary)
	rt.isWrite, rt.outageSummary = true, "etcd did not confirm the change, so it may or may not have been made."
	return rt
}

// withBulkLimits sets bodyLimits and raises timeout, so that one request can carry a whole namespace.
func (rt route) withBulkLimits(limits bodyLimits) route {
	rt.bodyLimits, rt.timeout = limits, 5*time.Minute
	return rt
}

func (rt route) hasBody() bool { return rt.method == http.MethodPost || rt.method == http.MethodPut }

// wrapGetter adapts a client method that takes no argument.
func wrapGetter[Out any](get func(context.Context) (Out, error)) handlerFunc[empty, Out] {
	return func(req *request, _ empty) (Out, error) { return get(req.ctx) }
}

// wrapGetterByName adapts a client method whose only argument is the {name} path parameter.
func wrapGetterByName[Out any](get func(context.Context, string) (Out, error)) handlerFunc[empty, Out] {
	return func(req *request, _ empty) (Out, error) { return get(req.ctx, req.name) }
}
