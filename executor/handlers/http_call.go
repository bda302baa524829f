package handlers

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

var (
	errHTTPTimeout  = errors.New("the server did not respond within the timeout")
	errHTTPRedirect = errors.New("the server redirected to another origin or method, or too many times; use the final URL")
)

// httpCall is a validated [HTTP] with its Method, URL and Secrets normalized.
type httpCall struct {
	HTTP
	header http.Header
	client *http.Client
}

// resultWriter counts the bytes written to it, and keeps them while they fit in a result.
type resultWriter struct {
	value     []byte
	byteCount int64
}

func (w *resultWriter) Write(p []byte) (int, error) {
	if w.byteCount += int64(len(p)); w.byteCount <= job.MaxResultBytes {
		w.value = append(w.value, p...)
	}
	return len(p), nil
}

// send omits the URL and the response body from its errors, because errors are stored in etcd.
func (c *httpCall) send(ctx context.Context, run job.Run) error {
	if c.Body != "" && len(run.Payload) > 0 {
		return errors.New("the task's payload cannot be passed, since HTTP.Body is set")
	}
	if _, hasDeadline := ctx.Deadline(); c.Timeout > 0 || !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cmp.Or(c.Timeout, time.Minute), errHTTPTimeout)
		defer cancel()
	}
	output := newOutputWriter(run, c.Secrets)
	defer output.flush()

	var body resultWriter
	var destination io.Writer = output
	if c.Result {
		destination = io.MultiWriter(output, &body)
	}
	status, err := c.doRequest(ctx, run, destination)
	switch {
	case status >= http.StatusBadRequest:
		return errors.New(strings.TrimSpace(fmt.Sprintf("HTTP status %d %s", status, http.StatusText(status))))
	case err == nil && body.byteCount > job.MaxResultBytes:
		return fmt.Errorf("the response body has %d bytes; the limit of a result is %d", body.byteCount, job.MaxResultBytes)
	case err == nil && c.Result:
		return run.SetResult(body.value)
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("the request was stopped: %w", context.Cause(ctx))
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	fmt.Fprintln(output, err)
	return fmt.Errorf("the request failed: %s", describeNetworkError(err))
}

func (c *httpCall) doRequest(ctx context.Context, run job.Run, output io.Writer) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, c.Method, c.URL, strings.NewReader(cmp.Or(c.Body, string(run.Payload))))
	if err != nil {
		return 0, err
	}
	request.Header = c.header.Clone()
	request.Host = c.header.Get("Host")
	request.Header.Set(idempotencyHeader, run.Key)
	setTaskHeaders(request.Header, run)
	// Header.Set would canonicalize the name, whose case ElasticJob fixes.
	request.Header[shardingContextHeader] = []string{encodeShardingContext(run, isSafeInHeader)}
	response, err := c.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	// A server may send its status first and then work, so the run lasts until the body ends.
	_, err = io.Copy(output, response.Body)
	return response.StatusCode, err
}

func setTaskHeaders(header http.Header, run job.Run) {
	if run.TaskID != "" {
		header.Set(taskIDHeader, strings.ReplaceAll(url.QueryEscape(run.TaskID), "+", "%20")) // path and form decoders agree on %20
	}
	if len(run.Payload) > 0 && header.Get("Content-Type") == "" {
		header.Set("Content-Type", "application/octet-stream")
		if json.Valid(run.Payload) {
			header.Set("Content-Type", "application/json")
		}
	}
}

// checkRedirect rejects a change of origin, which would leak the headers, and a change of method, with which a POST
// redirected to a login page would count as a success.
func checkRedirect(next *http.Request, previous []*http.Request) error {
	first := previous[0]
	if len(previous) >= 10 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return errHTTPRedirect
	}
	return nil
}

func describeNetworkError(err error) string {
	_, isDNSError := errors.AsType[*net.DNSError](err)
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	netErr, isNetError := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, errHTTPRedirect):
		return errHTTPRedirect.Error()
	case isDNSError:
		return "the host name could not be resolved"
	case isCertificateError:
		return "the server's certificate is not trusted"
	case isNetError && netErr.Timeout():
		return "the connection timed out"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the server closed the connection before the end of the response"
	}
	return describeSystemError(err)
}
