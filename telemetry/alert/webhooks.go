package alert

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// chatBotPaths maps the path prefix of a chat bot's address to its channel. Hosts vary with the region and with proxies.
var chatBotPaths = map[string]string{"/open-apis/bot/": "Feishu", "/robot/send/": "DingTalk", "/cgi-bin/webhook/send/": "WeCom"}

// Webhook returns a channel that posts each [Message] as JSON, with its title. header may be nil. Any 2xx status is success.
// It rejects the address of a chat bot, which would refuse the message with status 200.
func Webhook(address string, header http.Header) (Channel, error) {
	for path, service := range chatBotPaths {
		if target, err := url.Parse(strings.TrimSpace(address)); err == nil && strings.HasPrefix(target.Path+"/", path) {
			return nil, fmt.Errorf("alert: the webhook address is that of a %s bot; use alert.%[1]s or --alert-%s", service, strings.ToLower(service))
		}
	}
	type body struct {
		Title string `json:"title"`
		Message
	}
	return newHTTPChannel(address, httpService[body]{
		name: "webhook", header: header,
		buildBody: func(m Message) body { return body{m.Title(), m} },
	})
}

// Slack returns a channel that posts to an incoming webhook.
func Slack(address string) (Channel, error) {
	type body struct {
		Text        string `json:"text"`
		Markdown    bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}
	const maxBytes = 4000 // Slack splits longer texts into several messages
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	return newHTTPChannel(address, httpService[body]{
		name: "Slack", checkResponse: checkSlackResponse,
		buildBody: func(m Message) body { return body{Text: m.formatText(maxBytes, escape)} },
	})
}

func checkSlackResponse(body []byte) error {
	if strings.TrimSpace(string(body)) != "ok" {
		return fmt.Errorf("the response is not Slack's \"ok\": %s", body)
	}
	return nil
}

// DingTalk returns a channel that posts to a group's custom robot. secret is the robot's signing secret, or empty if the robot is
// secured by keyword or IP address.
func DingTalk(address, secret string) (Channel, error) {
	service := newRobotService("DingTalk", 4000, escapeNothing) // the request limit is 20,000 bytes after JSON escaping
	if secret = strings.TrimSpace(secret); secret != "" {
		service.signRequest = func() url.Values { return signDingTalkRequest(secret, time.Now()) }
	}
	return newHTTPChannel(address, service)
}

func signDingTalkRequest(secret string, now time.Time) url.Values {
	timestamp := strconv.FormatInt(now.UnixMilli(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "\n" + secret))
	return url.Values{"timestamp": {timestamp}, "sign": {base64.StdEncoding.EncodeToString(mac.Sum(nil))}}
}

// WeCom returns a channel that posts to a group robot of WeCom (企业微信).
func WeCom(address string) (Channel, error) {
	// <@name> mentions a member, and WeCom has no escape sequence for it.
	return newHTTPChannel(address, newRobotService("WeCom", 2048, strings.NewReplacer("<@", "< @").Replace))
}

// newRobotService describes DingTalk and WeCom, which share a format for plain text messages.
func newRobotService(name string, maxBytes int, escape func(string) string) httpService[map[string]any] {
	return httpService[map[string]any]{name: name, checkResponse: checkErrcode, buildBody: func(m Message) map[string]any {
		return map[string]any{"msgtype": "text", "text": map[string]string{"content": m.formatText(maxBytes, escape)}}
	}}
}

// checkErrcode checks a robot's response, which has status 200 even if the message is rejected.
func checkErrcode(response []byte) error {
	var result struct {
		Code    json.Number `json:"errcode"`
		Message string      `json:"errmsg"`
	}
	if json.Unmarshal(response, &result) != nil || result.Code == "" {
		return fmt.Errorf("the response has no errcode: %s", response)
	}
	err := fmt.Errorf("errcode %s: %s", result.Code, result.Message)
	switch result.Code {
	case "0":
		return nil
	case "410100", "130101": // DingTalk blocks a robot for 10 minutes after more than 20 messages in a minute
		return throttledError{err, 10 * time.Minute}
	}
	return err
}
