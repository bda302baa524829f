package handlers

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/shardcron/shardcron/job"
)

// HTTP is a job that makes one request.
//
// The request has ElasticJob's context JSON in its shardingContext header, and Run.Key in
// Idempotency-Key. A status of 400 or more fails the run, and so does a redirect to another
// origin or method. The end of the response becomes the run's output.
//
// As the handler of a queue, the request has the task's ID, percent-encoded, in Shardcron-Task-Id, and its payload as the body.
type HTTP struct {
	// URL starts with http:// or https://.
	URL string
	// Method is POST by default.
	Method string
	// Headers are added to the request.
	Headers map[string]string
	// Body is sent as application/json if it is JSON and otherwise as a form, unless Headers
	// has a Content-Type. If it is set, a task with a payload fails.
	Body string
	// Result makes the response body the run's result, which is stored in etcd without redaction. A body of more than
	// [job.MaxResultBytes] then fails the run.
	Result bool
	// ConnectTimeout limits connection setup. The default is 10 s.
	ConnectTimeout time.Duration
	// Timeout limits the whole request. The default is the job's Timeout or, without one, 1 min.
	Timeout time.Duration
	// TLS configures a private certificate authority or a client certificate.
	TLS *tls.Config
	// Secrets are shown as *** in the run's output, as are the values of Headers and the
	// password and query of URL.
	Secrets []string
}

const (
	shardingContextHeader = "shardingContext"
	idempotencyHeader     = "Idempotency-Key"
	taskIDHeader          = "Shardcron-Task-Id"
)

// Handler returns the job's handler, or a joined error with a [KindError] for each invalid field. The errors contain no
// value that could be a secret.
func (h HTTP) Handler() (job.Handler, error) {
	var errs fieldErrors
	parsedURL, err := url.Parse(strings.TrimSpace(h.URL))
	if err != nil || parsedURL.Scheme != "http" && parsedURL.Scheme != "https" ||
		parsedURL.Hostname() == "" || strings.Contains(parsedURL.RawQuery, " ") {
		errs.add("URL", "must be a URL such as https://billing.example/settle, with special characters %-encoded")
	}
	method := strings.ToUpper(cmp.Or(h.Method, http.MethodPost))
	if methods := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}; !slices.Contains(methods, method) {
		errs.add("Method", "must be one of "+strings.Join(methods, ", "))
	}
	if h.ConnectTimeout < 0 {
		errs.add("ConnectTimeout", "must not be negative")
	}
	if h.Timeout < 0 {
		errs.add("Timeout", "must not be negative")
	}
	header := h.buildHeader(&errs)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	h.Method, h.URL, h.Secrets = method, parsedURL.String(), h.listSecrets(parsedURL)
	call := &httpCall{HTTP: h, header: header, client: h.newClient()}
	return call.send, nil
}

func (h HTTP) buildHeader(errs *fieldErrors) http.Header {
	header := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		switch value := strings.TrimSpace(h.Headers[name]); {
		case !httpguts.ValidHeaderFieldName(name):
			errs.add("Headers", "a header name may contain only letters, digits and hyphens")
		case !httpguts.ValidHeaderFieldValue(value):
			errs.add("Headers", fmt.Sprintf("the value of %s has a line break or another control character", name))
		case strings.EqualFold(name, shardingContextHeader) || strings.EqualFold(name, idempotencyHeader) || strings.EqualFold(name, taskIDHeader):
			errs.add("Headers", name+" is set for each run and cannot be replaced")
		default:
			header.Add(name, value)
		}
	}
	header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "shardcron"))
	if h.Body != "" && header.Get("Content-Type") == "" {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
		if json.Valid([]byte(h.Body)) {
			header.Set("Content-Type", "application/json")
		}
	}
	return header
}

// listSecrets returns the values to redact from the output, in case the server echoes the request.
func (h HTTP) listSecrets(parsedURL *url.URL) []string {
	secrets := append(slices.Clone(h.Secrets), parsedURL.RawQuery)
	for name, value := range h.Headers {
		switch http.CanonicalHeaderKey(name) {
		case "Accept", "Content-Type", "Host", "User-Agent":
		case "Authorization":
			_, credentials, _ := strings.Cut(value, " ")
			secrets = append(secrets, value, credentials)
		default:
			secrets = append(secrets, value)
		}
	}
	if parsedURL.User != nil {
		password, _ := parsedURL.User.Password()
		secrets = append(secrets, password, base64.StdEncoding.EncodeToString([]byte(parsedURL.User.Username()+":"+password)))
	}
	return secrets
}

func (h HTTP) newClient() *http.Client {
	connectTimeout := cmp.Or(h.ConnectTimeout, 10*time.Second)
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			TLSClientConfig:     h.TLS.Clone(),
			// When a reused connection breaks, net/http silently resends a request that has an
			// Idempotency-Key. That would be an unrecorded duplicate request.
			DisableKeepAlives: true,
		},
	}
}
