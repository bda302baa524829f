package alert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// httpService describes the API of a service that receives messages as JSON in a POST request.
type httpService[Body any] struct {
	name      string
	header    http.Header
	buildBody func(Message) Body
	// signRequest returns query parameters to add to each request. It may be nil.
	signRequest func() url.Values
	// checkResponse validates the body of a 2xx response. It may be nil.
	checkResponse func(body []byte) error
}

// throttledError is a rate-limit response, with the delay that the service requires before the next request.
type throttledError struct {
	error
	retryDelay time.Duration
}

// newHTTPChannel returns a channel that posts to address. The path and query of address and the values of service.header are
// credentials, which are redacted from every error.
func newHTTPChannel[Body any](address string, service httpService[Body]) (Channel, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("alert: the %s address must be an absolute URL that starts with https:// or http://", service.name)
	}
	header := http.Header{}
	var headerSecrets []string
	for name, values := range service.header {
		for _, value := range values {
			header.Add(name, value)
			headerSecrets = append(headerSecrets, strings.Fields(value)...)
		}
	}
	header.Set("Content-Type", "application/json; charset=utf-8")
	service.header = header
	return ChannelFunc(func(ctx context.Context, m Message) error {
		target := *base
		if service.signRequest != nil {
			target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+service.signRequest().Encode(), "&")
		}
		err := service.postMessage(ctx, target.String(), m)
		if err == nil {
			return nil
		}
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // the text of a url.Error includes the URL
		}
		text := textfmt.Redact(err.Error(), append(listURLSecrets(&target), headerSecrets...))
		redacted := fmt.Errorf("%s at %s: %s", service.name, target.Host, toSingleLine(text, 300))
		if throttled, ok := errors.AsType[throttledError](err); ok {
			return throttledError{redacted, throttled.retryDelay}
		}
		return redacted
	}), nil
}

// listURLSecrets returns the user info, path segments and query values of target, both escaped and unescaped.
func listURLSecrets(target *url.URL) []string {
	password, _ := target.User.Password()
	secrets := strings.Split(target.Path+"/"+target.EscapedPath(), "/")
	for pair := range strings.SplitSeq(target.RawQuery, "&") {
		escaped := pair[strings.Index(pair, "=")+1:]
		unescaped, _ := url.QueryUnescape(escaped)
		secrets = append(secrets, escaped, unescaped)
	}
	return append(secrets, password, target.User.Username())
}

func (s *httpService[Body]) postMessage(ctx context.Context, target string, m Message) error {
	requestBody, err := jsontext.Marshal(s.buildBody(m))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(requestBody))
	if err != nil {
		return err
	}
	request.Header = s.header.Clone()
	// Following a redirect would turn the POST into a GET, which can succeed without delivering m.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10)) // checkResponse rejects a truncated body
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("status %d: %s", response.StatusCode, body)
		if delay := parseRetryAfter(response.Header, time.Now()); delay > 0 {
			return throttledError{err, delay}
		}
	} else if s.checkResponse != nil {
		return s.checkResponse(body)
	}
	return err
}

// parseRetryAfter returns the delay of a Retry-After header, up to an hour, or 0 if there is none. A date is relative to the
// response's Date if it has one, since the server's clock may differ from now.
func parseRetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	retryTime, err := http.ParseTime(value)
	if err != nil {
		seconds, _ := strconv.Atoi(value)
		return time.Duration(min(max(seconds, 0), 3600)) * time.Second
	}
	if serverTime, err := http.ParseTime(header.Get("Date")); err == nil {
		now = serverTime
	}
	return min(max(retryTime.Sub(now), 0), time.Hour)
}
