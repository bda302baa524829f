package historydb

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// ignoredOptions are JDBC options that cannot affect history, which stores times as integers and text as bytes.
var ignoredOptions = []string{
	"allowmultiqueries", "allowpublickeyretrieval", "autoreconnect", "characterencoding", "charactersetresults", "connectiontimezone",
	"rewritebatchedstatements", "servertimezone", "uselegacydatetimecode", "useunicode", "zerodatetimebehavior",
}

// systemVariablePattern matches names such as time_zone. The driver sends each option that it does not know as a SET statement.
var systemVariablePattern = regexp.MustCompile(`^(?i:autocommit|[a-z]\w*_\w+)$`)

func openMySQL(target string) (*sql.DB, error) {
	u, err := parseURL(target)
	if err != nil {
		return nil, err
	}
	name := strings.Trim(u.Path, "/")
	if name == "" {
		return nil, errors.New("the MySQL URL names no database, as in mysql://user:password@host/database")
	}
	config, err := newMySQLConfig(u, name)
	if err != nil {
		return nil, fmt.Errorf("the MySQL URL has a bad setting: %w", err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func newMySQLConfig(u *url.URL, databaseName string) (*mysql.Config, error) {
	host := u.Host
	if u.Port() == "" {
		host = strings.TrimSuffix(cmp.Or(host, "127.0.0.1"), ":") + ":3306"
	}
	options, err := url.ParseQuery(u.RawQuery) // u.Query would drop a malformed option, which may be the one that requires TLS
	if err != nil {
		return nil, errors.New("its options are malformed; separate them with & and write % as %25")
	}
	foreignOptions, err := extractForeignOptions(options)
	if err != nil {
		return nil, err
	}
	config, err := mysql.ParseDSN("tcp(" + host + ")/" + url.PathEscape(databaseName) + "?" + options.Encode())
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(config.Params)) {
		if normalized := normalizeName(name); !systemVariablePattern.MatchString(name) ||
			strings.Contains(normalized, "ssl") || strings.Contains(normalized, "tls") {
			return nil, fmt.Errorf("the option %q is not known; use ssl-mode, ssl-ca, ssl-cert, ssl-key or an option of go-sql-driver", name)
		}
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	config.Logger = &mysql.NopLogger{} // errors are returned as well
	return config, applyTLSOptions(config, foreignOptions)
}

// normalizeName makes ssl-mode, ssl_mode and sslMode equal.
func normalizeName(name string) string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
}

// extractForeignOptions removes from options those of the mysql command and of JDBC, and returns them by normalized name.
func extractForeignOptions(options url.Values) (map[string]string, error) {
	extracted := map[string]string{}
	for name, values := range options {
		normalized := normalizeName(name)
		if _, isRepeated := extracted[normalized]; isRepeated || len(values) > 1 {
			return nil, fmt.Errorf("the option %q is given twice", name)
		}
		if slices.Contains(tlsOptions, normalized) || slices.Contains(ignoredOptions, normalized) {
			if extracted[normalized] = values[0]; values[0] == "" {
				return nil, fmt.Errorf("the option %q is empty", name)
			}
			delete(options, name)
		}
	}
	return extracted, nil
}
