package alert

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Feishu returns a channel that posts to a group's custom bot in Feishu (飞书) or Lark. secret is the bot's signing secret, or empty
// if the bot is secured by keyword or IP address.
func Feishu(address, secret string) (Channel, error) {
	type body struct {
		Timestamp string            `json:"timestamp,omitempty"`
		Signature string            `json:"sign,omitempty"`
		Type      string            `json:"msg_type"`
		Content   map[string]string `json:"content"`
	}
	const maxBytes = 4000 // the request limit is 20 KB after JSON escaping
	// <at user_id="all"> mentions the whole group, and a text message has no escape sequence for it.
	escape := strings.NewReplacer("<at", "< at").Replace
	secret = strings.TrimSpace(secret)
	return newHTTPChannel(address, httpService[body]{name: "Feishu", checkResponse: checkFeishuResponse, buildBody: func(m Message) body {
		b := body{Type: "text", Content: map[string]string{"text": m.formatText(maxBytes, escape)}}
		if secret != "" {
			b.Timestamp = strconv.FormatInt(time.Now().Unix(), 10)
			b.Signature = signFeishuRequest(secret, b.Timestamp)
		}
		return b
	}})
}

// signFeishuRequest returns the HMAC of an empty message. Unlike DingTalk's, its key includes the timestamp, which is in seconds.
func signFeishuRequest(secret, timestamp string) string {
	return base64.StdEncoding.EncodeToString(hmac.New(sha256.New, []byte(timestamp+"\n"+secret)).Sum(nil))
}

// checkFeishuResponse checks a bot's response, which has status 200 even if the message is rejected.
func checkFeishuResponse(response []byte) error {
	var result struct {
		Code    json.Number `json:"code"`
		Message string      `json:"msg"`
	}
	if json.Unmarshal(response, &result) != nil || result.Code == "" {
		return fmt.Errorf("the response has no code: %s", response)
	}
	err := fmt.Errorf("code %s: %s", result.Code, result.Message)
	switch result.Code {
	case "0":
		return nil
	case "11232": // the limit is 100 messages a minute
		return throttledError{err, time.Minute}
	}
	return err
}
