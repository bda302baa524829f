package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var sampleMessage = Message{
	Namespace: "billing", Time: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), Link: "https://console.example.com/",
	Alerts: []Alert{{Kind: Overdue, Job: "report", Detail: "no node has it"}, {Kind: Failing, Job: "结算", Detail: "<!channel> & <@all>\r\nBcc: x\x00"}},
}

const secretPath = "/hook/s3cretPath?access_token=s3cret%2BToken"

type recordedRequest struct {
	*http.Request
	body string
}

// startFakeService starts a server that gives one request a fixed response, in which ECHO is replaced by the request's credentials.
func startFakeService(t *testing.T, status int, response string) (address string, received <-chan recordedRequest) {
	requests := make(chan recordedRequest, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		requests <- recordedRequest{r, string(body)}
		w.Header().Set("Location", "/elsewhere")
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "90")
		}
		w.WriteHeader(status)
		echo := fmt.Sprint(r.RequestURI, " ", r.URL.Query(), " ", r.Header.Get("Authorization"))
		fmt.Fprint(w, strings.ReplaceAll(response, "ECHO", echo))
	}))
	t.Cleanup(server.Close)
	return server.URL + secretPath, requests
}

type testService struct {
	newChannel      func(address string) (Channel, error)
	successResponse string
	maxTextBytes    int
	expectedBody    string
}

func (s testService) openChannel(t *testing.T, address string) Channel {
	t.Helper()
	channel, err := s.newChannel(address)
	require.NoError(t, err)
	return channel
}

var services = map[string]testService{
	"webhook": {
		func(a string) (Channel, error) {
			return Webhook(a, http.Header{"authorization": {"Bearer s3cretBearer"}})
		}, "", 0,
		`{"title":"shardcron billing: report overdue, 结算 failing","namespace":"billing","time":"2025-01-01T00:00:00Z","alerts":[{"kind":"overdue","job":"report","detail":"no node has it"},{"kind":"failing","job":"结算","detail":"<!channel> & <@all>\r\nBcc: x\u0000"}],"link":"https://console.example.com/"}`,
	},
	"Slack": {
		Slack, "ok", 4000,
		`{"text":"shardcron billing: report overdue, 结算 failing\n[overdue] report: no node has it\n[failing] 结算: &lt;!channel&gt; &amp; &lt;@all&gt; Bcc: x\nhttps://console.example.com/","mrkdwn":false,"unfurl_links":false,"unfurl_media":false}`,
	},
	"DingTalk": {
		func(a string) (Channel, error) { return DingTalk(a, "SECs3cret") }, `{"errcode":0,"errmsg":"ok"}`, 4000,
		`{"msgtype":"text","text":{"content":"shardcron billing: report overdue, 结算 failing\n[overdue] report: no node has it\n[failing] 结算: <!channel> & <@all> Bcc: x\nhttps://console.example.com/"}}`,
	},
	"Feishu": {
		func(a string) (Channel, error) { return Feishu(a, "") }, `{"code":0,"data":{},"msg":"success"}`, 4000,
		`{"msg_type":"text","content":{"text":"shardcron billing: report overdue, 结算 failing\n[overdue] report: no node has it\n[failing] 结算: <!channel> & <@all> Bcc: x\nhttps://console.example.com/"}}`,
	},
	"WeCom": {
		WeCom, `{"errcode":0,"errmsg":"ok"}`, 2048,
		`{"msgtype":"text","text":{"content":"shardcron billing: report overdue, 结算 failing\n[overdue] report: no node has it\n[failing] 结算: <!channel> & < @all> Bcc: x\nhttps://console.example.com/"}}`,
	},
}

func TestHTTPChannel_PostsServiceFormat(t *testing.T) {
	for name, service := range services {
		t.Run(name, func(t *testing.T) {
			address, received := startFakeService(t, http.StatusOK, service.successResponse)
			require.NoError(t, service.openChannel(t, " "+address+"\n").Send(t.Context(), sampleMessage))
			request := <-received
			require.Equal(t, service.expectedBody, strings.TrimSpace(request.body))
			require.Equal(t, http.MethodPost, request.Method)
			require.Regexp(t, "^"+regexp.QuoteMeta(secretPath), request.RequestURI)
			require.Equal(t, "application/json; charset=utf-8", request.Header.Get("Content-Type"))
			require.Equal(t, name == "webhook", request.Header.Get("Authorization") != "")
		})
	}
}

func TestHTTPChannel_TruncatesLongMessages(t *testing.T) {
	longMessage := Message{Namespace: strings.Repeat("&", 200), Link: sampleMessage.Link}
	for i := range 10_000 {
		longMessage.Alerts = append(longMessage.Alerts, Alert{Kind: Failing, Job: fmt.Sprint("结算", i), Detail: strings.Repeat("错<@", 1+i%200)})
	}
	for name, service := range services {
		if service.maxTextBytes == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			address, received := startFakeService(t, http.StatusOK, service.successResponse)
			require.NoError(t, service.openChannel(t, address).Send(t.Context(), longMessage))
			body := []byte((<-received).body)
			var slackOrFeishu struct {
				Text    string
				Content struct{ Text string }
			}
			var robot struct {
				Type string `json:"msgtype"`
				Text struct {
					Content string `json:"content"`
				} `json:"text"`
			}
			if json.Unmarshal(body, &slackOrFeishu) != nil {
				require.NoError(t, json.Unmarshal(body, &robot))
			}
			text := slackOrFeishu.Text + slackOrFeishu.Content.Text + robot.Text.Content
			expectedSuffix := fmt.Sprintf("… and %d more\n%s", 10_000-strings.Count(text, "[failing]"), longMessage.Link)
			require.LessOrEqual(t, len(text), service.maxTextBytes)
			require.True(t, utf8.ValidString(text), text)
			require.Regexp(t, regexp.QuoteMeta(expectedSuffix)+"$", text)
			require.Contains(t, text, "结算3")
		})
	}
}

func TestDingTalk_SignsRequests(t *testing.T) {
	// printf '946684800000\nSECabc' | openssl dgst -sha256 -hmac SECabc -binary | base64
	const expected = "sign=82RD667rnaBWWWelq69qR4kSMAkepyRzlFOAQsXKBzg%3D&timestamp=946684800000"
	require.Equal(t, expected, signDingTalkRequest("SECabc", time.UnixMilli(946684800000)).Encode())

	address, received := startFakeService(t, http.StatusOK, `{"errcode":0}`)
	channel, err := DingTalk(address, "SECabc\n")
	require.NoError(t, err)
	require.NoError(t, channel.Send(t.Context(), sampleMessage))
	request := <-received
	timestamp, err := strconv.ParseInt(request.URL.Query().Get("timestamp"), 10, 64)
	require.NoError(t, err)
	require.Equal(t, secretPath+"&"+signDingTalkRequest("SECabc", time.UnixMilli(timestamp)).Encode(), request.RequestURI)
	require.WithinDuration(t, time.Now(), time.UnixMilli(timestamp), time.Hour)
}

func TestHTTPChannel_ReportsRejectionsWithoutSecrets(t *testing.T) {
	for _, test := range []struct {
		service                 string
		status                  int
		response, expectedError string
		expectedRetryDelay      time.Duration
	}{
		{"webhook", 404, "Cannot POST ECHO", "status 404: Cannot POST", 0},
		{"webhook", 302, "", "status 302", 0},
		{"Slack", 404, "no_service", "no_service", 0},
		{"Slack", 429, "rate_limited", "status 429", 90 * time.Second},
		{"Slack", 200, "<html>ECHO", "not Slack's", 0},
		{"DingTalk", 200, `{"errcode":310000,"errmsg":"sign not match ECHO"}`, "310000: sign not match", 0},
		{"DingTalk", 200, `{"errcode":130101,"errmsg":"send too fast"}`, "too fast", 10 * time.Minute},
		{"WeCom", 200, `{"errcode":93000,"errmsg":"invalid webhook url"}`, "93000", 0},
		{"DingTalk", 200, `{"errcode":410100,"errmsg":"throttled"}`, "410100", 10 * time.Minute},
		{"Feishu", 200, `{"code":19002,"msg":"params error ECHO"}`, "code 19002: params error", 0},
		{"Feishu", 200, `{"code":11232,"msg":"frequency limited"}`, "11232", time.Minute},
		{"Feishu", 200, `{}`, "no code", 0},
		{"WeCom", 200, `{}`, "no errcode", 0},
	} {
		address, _ := startFakeService(t, test.status, test.response)
		err := services[test.service].openChannel(t, address).Send(t.Context(), sampleMessage)
		require.ErrorContains(t, err, test.expectedError)
		require.NotContains(t, err.Error(), "s3cret")
		throttled, _ := errors.AsType[throttledError](err)
		require.Equal(t, test.expectedRetryDelay, throttled.retryDelay, err)
	}
}

func TestHTTPChannel_RedactsAddressAndTransportErrors(t *testing.T) {
	cancelledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	invalidAddresses := []string{"", "example.com" + secretPath, "ftp://example.com" + secretPath, "https://example.com/%zz" + secretPath}
	for name, service := range services {
		address, _ := startFakeService(t, http.StatusOK, service.successResponse)
		errs := []error{service.openChannel(t, address).Send(cancelledCtx, sampleMessage)}
		for _, invalidAddress := range invalidAddresses {
			_, err := service.newChannel(invalidAddress)
			errs = append(errs, err)
		}
		for _, err := range errs {
			require.ErrorContains(t, err, name)
			require.NotContains(t, err.Error(), "s3cret")
		}
	}
}

func TestFeishu_SignsBodyAndEscapesMentions(t *testing.T) {
	// openssl dgst -sha256 -hmac "$(printf '946684800\nabc')" -binary </dev/null | base64
	require.Equal(t, "PHC9B7wQHOzKZ8tJxVtWINQ4ALEkKjOl0Spvgd/9yJE=", signFeishuRequest("abc", "946684800"))

	address, received := startFakeService(t, http.StatusOK, `{"code":0}`)
	channel, err := Feishu(address, "abc\n")
	require.NoError(t, err)
	require.NoError(t, channel.Send(t.Context(), Message{Alerts: []Alert{{Kind: Failing, Job: "j", Detail: `<at user_id="all">`}}}))
	var body struct {
		Timestamp, Sign string
		Content         struct{ Text string }
	}
	require.NoError(t, json.Unmarshal([]byte((<-received).body), &body))
	require.Equal(t, signFeishuRequest("abc", body.Timestamp), body.Sign)
	seconds, err := strconv.ParseInt(body.Timestamp, 10, 64)
	require.NoError(t, err)
	require.WithinDuration(t, time.Now(), time.Unix(seconds, 0), time.Hour)
	require.Contains(t, body.Content.Text, `< at user_id="all">`)
}

func TestWebhook_RejectsChatBotAddress(t *testing.T) {
	for path, expected := range map[string]string{
		"/open-apis/bot/v2/hook/s3cret":    "use alert.Feishu or --alert-feishu",
		"/robot/send?access_token=s3cret":  "--alert-dingtalk",
		"/cgi-bin/webhook/send?key=s3cret": "--alert-wecom",
	} {
		_, err := Webhook("http://127.0.0.1"+path, nil)
		require.ErrorContains(t, err, expected)
		require.NotContains(t, err.Error(), "s3cret")
	}
}

func TestParseRetryAfter_AcceptsSecondsAndDates(t *testing.T) {
	now := time.Date(2027, 3, 1, 8, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		retryAfter, date string
		expected         time.Duration
	}{
		{"90", "", 90 * time.Second},
		{"99999999999999999999", "", time.Hour},
		{"soon", "", 0},
		{"Mon, 01 Mar 2027 08:02:00 GMT", "", 2 * time.Minute},
		{"Mon, 01 Mar 2027 07:02:00 GMT", "Mon, 01 Mar 2027 07:00:00 GMT", 2 * time.Minute},
		{"Mon, 01 Mar 2027 07:02:00 GMT", "", 0},
		{"Tue, 02 Mar 2027 08:00:00 GMT", "", time.Hour},
	} {
		actual := parseRetryAfter(http.Header{"Retry-After": {test.retryAfter}, "Date": {test.date}}, now)
		require.Equal(t, test.expected, actual, "%+v", test)
	}
}
