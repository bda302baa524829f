package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
)

// User is the authenticated sender of a request.
type User struct {
	// Name is logged with each change.
	Name string `json:"name"`
	// ReadOnly makes the API reject every post by this user with 403.
	ReadOnly bool `json:"read_only"`
}

type authenticator struct {
	token, readOnlyToken string
	authorize            func(*http.Request) (User, error)
}

func validateToken(field, token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("console: %s must be printable ASCII without spaces, since it is sent in an HTTP header", field)
	}
	return nil
}

// authenticateRequest returns the sender of r, or an error with status 401 or 403.
func (a authenticator) authenticateRequest(r *http.Request) (User, error) {
	if isCrossOrigin(r) {
		return User{}, newHTTPError(http.StatusForbidden, "cross-origin requests are not allowed")
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		switch token = strings.TrimSpace(token); {
		case isTokenMatch(token, a.token):
			return User{Name: "token"}, nil
		case isTokenMatch(token, a.readOnlyToken):
			return User{Name: "read-only token", ReadOnly: true}, nil
		}
	}
	if a.authorize == nil {
		return User{}, newHTTPError(http.StatusUnauthorized, "a valid token is required: send the header Authorization: Bearer TOKEN")
	}
	user, err := a.authorize(r)
	if err != nil {
		return User{}, newHTTPError(http.StatusUnauthorized, "log in to the application that hosts this console, or send a valid token")
	}
	return user, nil
}

// isCrossOrigin reports whether a browser sent r for another origin's page, with cookies that Authorize may trust.
// CrossOriginProtection exempts GET, so r is checked as a POST.
func isCrossOrigin(r *http.Request) bool {
	post := *r
	post.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&post) != nil
}

// isTokenMatch compares hashes in constant time, so that timing reveals neither the content nor the length of expected.
func isTokenMatch(actual, expected string) bool {
	actualHash, expectedHash := sha256.Sum256([]byte(actual)), sha256.Sum256([]byte(expected))
	return expected != "" && subtle.ConstantTimeCompare(actualHash[:], expectedHash[:]) == 1
}
