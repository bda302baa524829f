package textfmt

import "strings"

// minSecretBytes prevents a value such as "1" or "yes" from being redacted throughout unrelated text.
const minSecretBytes = 4

// Redact replaces each occurrence of a secret in text with ***. Overlapping and adjacent occurrences become one.
// White space around a secret is ignored, and so is a secret shorter than 4 bytes.
func Redact(text string, secrets []string) string { return RedactRange(text, secrets, 0, len(text)) }

// MeasurePartialSecret returns the length of the longest suffix of text that more text could complete to a secret.
func MeasurePartialSecret(text string, secrets []string) (length int) {
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		for n := len(secret) - 1; n > length && len(secret) >= minSecretBytes; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				length = n
			}
		}
	}
	return length
}

// RedactRange is like [Redact] for text[from:to]. It also redacts a secret that is only partly within that range.
func RedactRange(text string, secrets []string, from, to int) string {
	if len(secrets) == 0 {
		return text[from:to]
	}
	isSecret := make([]bool, len(text))
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		for start := 0; len(secret) >= minSecretBytes; start++ {
			offset := strings.Index(text[start:], secret)
			if offset < 0 {
				break
			}
			start += offset
			for i := range len(secret) {
				isSecret[start+i] = true
			}
		}
	}
	var redacted strings.Builder
	for i := from; i < to; i++ {
		switch {
		case !isSecret[i]:
			redacted.WriteByte(text[i])
		case i == from || !isSecret[i-1]:
			redacted.WriteString("***")
		}
	}
	return redacted.String()
}
